# With the APASI paper's training settings for it (Table 6).
model: Qwen/Qwen2-VL-7B-Instruct
revision: eed13092ef92e448dd6875b2a00151bd3f7db0ac
# As it is published. A V100 needs fp16.
precision: bf16
processor:
  # 1,280 tokens, which no COCO photo reaches. The paper names no limit, and the hub's is 16,384.
  max_pixels: 1003520
train:
  epochs: 1
  lr: 1.0e-6
  rank: 64
  alpha: 128
  # The largest photo, a prompt and the longest description.
  max_length: 2560
execution:
  # 4 MB for a photo of 640 by 480.
  store_features: false
