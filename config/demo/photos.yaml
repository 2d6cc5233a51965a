# The demo's photos, which come inside two Python packages. labels.json is model-labelled.
photos:
  astronaut: {file: skimage/data/astronaut.png, credit: "NASA, public domain"}
  camera: {file: skimage/data/camera.png, credit: "Lav Varshney, CC0"}
  cat: {file: skimage/data/chelsea.png, credit: "Stefan van der Walt, CC0"}
  coffee: {file: skimage/data/coffee.png, credit: "Rachel Michetti, CC0"}
  rocket: {file: skimage/data/rocket.jpg, credit: "SpaceX, public domain"}
  pagoda: {file: sklearn/datasets/images/china.jpg, credit: "danielbuechele, CC BY 2.0"}
  flower: {file: sklearn/datasets/images/flower.jpg, credit: "vultilion, CC BY 2.0"}

# What is trained on: left, top, right and bottom, as shares of each photo.
crops:
  left: [0, 0, 0.7, 1]
  right: [0.3, 0, 1, 1]
  middle: [0.15, 0.15, 0.85, 0.85]
