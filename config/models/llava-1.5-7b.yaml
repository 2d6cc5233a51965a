# The APASI paper's main model. Its training settings are the schema's defaults.
model: llava-hf/llava-1.5-7b-hf
precision: fp16
execution:
  # 1.2 MB a photo, against a few milliseconds to compute it again on a GPU.
  store_features: false
