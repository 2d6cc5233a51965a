# APASI-Base on 1,200 COCO photos: 700 to train on, 100 for choosing settings and 400 to test on.
model: smolvlm-256m

data:
  source: coco-small
  dev: 100
inject:
  grammar: true
evaluate:
  benchmarks: [chair, pope-style]

runs:
  base:
    inject:
      rates: [0.2]
