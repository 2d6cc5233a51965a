# The APASI paper scores it untuned. To train it, the 7B's settings apply: the schema's defaults.
model: llava-hf/llava-1.5-13b-hf
revision: 5dda2880bda009266dda7c4baff660b95ca64540
precision: fp16
execution:
  store_features: false
