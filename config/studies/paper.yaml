# The APASI paper's main table: LLaVA-1.5-7B untuned, and after each of its three recipes.
model: llava-1.5-7b
precision: fp16
official: true

data:
  source: si-23k
evaluate:
  benchmarks: [chair, amber, pope, pope-describe, mmbench, mmbench-test, mmvet, llava-bench]
  chair:
    normaliser: apasi
# Without a judge, MM-Vet and LLaVA-Bench are answered and "not judged": see docs/judges.md.
execution:
  shards: 8
  store_features: false

runs:
  base:
    inject:
      rates: [0.2]
  iacl:
    inject:
      rates: [0.6, 0.4, 0.2]
  scaled:
    data:
      source: si-130k
    inject:
      rates: [0.2]
    execution:
      shards: 32
