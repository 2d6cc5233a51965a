# LLaVA-1.6 with Vicuna, and the APASI paper's settings for it (Table 6).
model: llava-hf/llava-v1.6-vicuna-7b-hf
revision: c916e6cdcd760b4cecd1dd4907f84ac649f93b23
precision: fp16
train:
  epochs: 1
  lr: 1.0e-6
  rank: 64
  alpha: 128
  # A photo alone takes up to 2,928 tokens. This is all of Vicuna's context.
  max_length: 4096
execution:
  # Up to 5.9 MB a photo.
  store_features: false
