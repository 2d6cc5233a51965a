# The APASI paper scores it untuned. The training settings are the 7B's.
model: llava-hf/llava-v1.6-vicuna-13b-hf
revision: 745cfbdb14dfeff9bcc6eb731937102e88ea3024
precision: fp16
train:
  epochs: 1
  lr: 1.0e-6
  rank: 64
  alpha: 128
  max_length: 4096
execution:
  store_features: false
