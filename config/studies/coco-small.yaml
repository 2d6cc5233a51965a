# The runs of docs/results.md, on COCO photos: 300 to train on, 100 for choosing settings and 400 to
# test on. Without `limit` it trains on 700, which takes twice as long.
model: smolvlm-256m

data:
  source: coco-small
  dev: 100
  limit: 300
evaluate:
  benchmarks: [chair, pope-style]

runs:
  base:
    inject:
      rates: [0.2]
  iacl:
    inject:
      rates: [0.6, 0.4, 0.2]
  checklist:
    recipe: checklist
  # Nothing is trained: the self-check edits the untuned model's answers.
  checked:
    inject:
      rates: []
    evaluate:
      self_check: true
