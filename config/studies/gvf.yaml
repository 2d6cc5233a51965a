# The GVF paper: every weight of LLaVA-1.5-13B, trained on 80% of VHTest's open questions.
method: gvf
model: llava-1.5-13b
precision: bf16
official: true

evaluate:
  benchmarks: [vhtest, mme, pope]
# Open answers are judged by rules until you name a judge or hand back a sheet: see docs/vhtest.md.
execution:
  zero: 3
  # Training holds 208 GB. With `train_gpus` of 8 cards of 80 GB, turn this off.
  offload: true
  # A checkpoint would take 156 GB, and a run has under 200 steps.
  checkpoint_minutes: null

runs:
  gvf:
  plain:
    gvf: &plain {counterfactuals: false, instructions: false, lambda: 0}
  plain-same-steps:
    gvf: *plain
    finetune: {match_steps: true}
  no-loss:
    gvf: {lambda: 0}
  no-instructions:
    gvf: {instructions: false}
  lambda-0.5:
    gvf: {lambda: 0.5}
  lambda-1.5:
    gvf: {lambda: 1.5}
  lambda-2:
    gvf: {lambda: 2}
