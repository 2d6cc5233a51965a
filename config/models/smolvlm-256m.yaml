# Small enough for two CPU cores. The papers did not use it, so these settings are ours.
model: HuggingFaceTB/SmolVLM-256M-Instruct
precision: fp32
# Asked for detail, it rarely ends an answer by itself.
describe:
  max_new_tokens: 128
train:
  epochs: 1
  batch: 8
  lr: 3.0e-5
  rank: 16
  alpha: 32
finetune:
  weights: lora
  lr: 3.0e-4
  projector_lr: 1.0e-4
  rank: 16
  alpha: 32
  dropout: 0
evaluate:
  chair:
    max_new_tokens: 128
