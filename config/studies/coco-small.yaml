# The runs of docs/results.md, on 1,200 COCO photos: 700 to train on, 100 for choosing settings
# and 400 to test on. `iacl` and `checklist` take 300 of the 700, to end in hours on two cores.
model: smolvlm-256m

data:
  source: coco-small
  dev: 100
evaluate:
  benchmarks: [chair, pope-style]

runs:
  base:
    inject:
      rates: [0.2]
  iacl:
    data:
      limit: 300
    inject:
      rates: [0.6, 0.4, 0.2]
  checklist:
    recipe: checklist
    data:
      limit: 300
  # Nothing is trained: the self-check edits the untuned model's answers.
  checked:
    inject:
      rates: []
    evaluate:
      self_check: true
