# The demo: the whole method on seven photos and two CPU cores. config/README.md has every key.
study: demo
model: smolvlm-256m

data:
  source: demo
describe:
  max_new_tokens: 96
# This vocabulary and normaliser need no download.
objects:
  vocabulary: everyday
  normaliser: inflect
inject:
  grammar: true
train:
  batch: 4
evaluate:
  chair:
    max_new_tokens: 96
    vocabulary: everyday
    normaliser: inflect

runs:
  apasi:
    inject:
      rates: [0.4, 0.2]
