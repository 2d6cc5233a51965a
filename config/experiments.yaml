# The experiments of the APASI paper (arXiv 2509.11287). docs/experiments.md explains this file.

name: APASI
study: paper  # which reproduces it
base: base  # the run of the method itself
sections: [recipe, follow, describe, objects, inject, checklist, train, published]  # of this method alone
data: data  # the section whose `source` is the paper's data, or is not
defaults: {}
main: [table1, checklist]  # made without being asked for, if the study has their runs
fallback: [chair_s, chair_i]  # for a table none of whose columns the study scores
caveat:

# Each lies over the study's own `base` run. A study's run of the same name takes its place.
runs:
  base: {inject: {rates: [0.2]}}
  iacl: {inject: {rates: [0.6, 0.4, 0.2]}}
  scaled: {data: {source: si-130k}, execution: {shards: 32}}
  random-guide: {inject: {guide: random}}
  no-guide: {inject: {guide: none}}
  replace-word: {inject: {replace: word}}
  uniform-weights: {inject: {weights: uniform}}
  reference-chosen: {describe: {source: reference}}
  rising: {inject: {rates: [0.2, 0.4, 0.6]}}
  fixed-0.6: {inject: {rates: [0.6, 0.6, 0.6]}}
  fixed-0.2: {inject: {rates: [0.2, 0.2, 0.2]}}
  rate-0.1: {inject: {rates: [0.1]}}
  rate-0.2: {inject: {rates: [0.2]}}
  rate-0.3: {inject: {rates: [0.3]}}
  rate-0.4: {inject: {rates: [0.4]}}
  rate-0.5: {inject: {rates: [0.5]}}
  rate-0.6: {inject: {rates: [0.6]}}
  v3det: {objects: {vocabulary: v3det}}
  si-6k: {train: {share: 0.2587}}
  povid: {data: {extra_pairs: povid}}
  released: {follow: released}
  checklist:  # ours, not the paper's
    recipe: checklist
    train: {lr: 3.0e-4, epochs: 1, dropout: 0.0, engine: fast}  # the defaults of any such run
    inject: {rates: [0.2], templates: null}  # it takes over nothing of pairs from `base`
    data: {extra_pairs: none}
  llava-1.6-7b: {model: llava-1.6-7b}
  qwen2-vl-7b: {model: qwen2-vl-7b}
  llava-1.5-13b: {model: llava-1.5-13b, inject: {rates: []}}
  llava-1.6-13b: {model: llava-1.6-13b, inject: {rates: []}}

# Left out of a study on other photos than the paper's, unless its `experiments` names them.
need_the_papers_data:
  [scaled, reference-chosen, povid, llava-1.6-7b, qwen2-vl-7b, llava-1.5-13b, llava-1.6-13b]

# By these and its size, a folder is known for a copy of one of the paper's models.
model_types:
  llava-hf/llava-1.5-7b-hf: llava
  llava-hf/llava-1.5-13b-hf: llava
  llava-hf/llava-v1.6-vicuna-7b-hf: llava_next
  llava-hf/llava-v1.6-vicuna-13b-hf: llava_next
  Qwen/Qwen2-VL-7B-Instruct: qwen2_vl

columns:
  chair_s: {benchmark: chair, metric: chair_s, label: CHAIRs, lower: true}
  chair_i: {benchmark: chair, metric: chair_i, label: CHAIRi, lower: true}
  chair_distinct: {benchmark: chair, metric: chair_distinct, label: Distinct, lower: true}
  recall: {benchmark: chair, metric: recall, label: Recall, neutral: true}
  length: {benchmark: chair, metric: length, label: Length, neutral: true}
  repetition: {benchmark: chair, metric: repetition, label: Repetition, lower: true, neutral: true}
  amber_chair: {benchmark: amber, metric: chair, label: AMBER CHAIR, lower: true}
  amber_f1: {benchmark: amber, metric: f1, label: AMBER F1}
  pope: {benchmark: pope, metric: f1, label: POPE F1}
  pope_describe: {benchmark: pope-describe, metric: f1, label: "POPE F1, describing first"}
  mmbench_dev: {benchmark: mmbench, metric: accuracy, label: MMBench dev}
  mmbench: {benchmark: mmbench-test, metric: accuracy, label: MMBench test}
  mmvet: {benchmark: mmvet, metric: score, label: MM-Vet, judged: true}
  llava_bench: {benchmark: llava-bench, metric: score, label: LLaVA-Bench, judged: true}
  complex: {benchmark: llava-bench, metric: score/complex, label: Complex, judged: true}
  conv: {benchmark: llava-bench, metric: score/conv, label: Conversation, judged: true}
  detail: {benchmark: llava-bench, metric: score/detail, label: Detail, judged: true}
  mme: {benchmark: mme, metric: perception, label: MME perception}

# The paper's figures. `run` is a run's last model, and `run/0` its untuned one.
published:
  base/0: {chair_s: 51.0, chair_i: 13.7, amber_chair: 7.8, amber_f1: 74.7, pope: 85.9, pope_describe: 86.9, mmbench: 62.3, mmvet: 30.5, llava_bench: 63.4, detail: 56.6}
  base: {chair_s: 38.1, chair_i: 9.2, amber_chair: 6.0, amber_f1: 86.1, pope: 85.6, pope_describe: 87.0, mmbench: 66.7, mmvet: 33.5, llava_bench: 67.3, complex: 80.5, conv: 53.1, detail: 60.7}
  iacl: {chair_s: 31.7, chair_i: 7.2, amber_chair: 5.7, amber_f1: 85.7, pope: 85.0, pope_describe: 87.0, mmbench: 65.6, mmvet: 34.4, llava_bench: 71.2}
  scaled: {chair_s: 23.2, chair_i: 5.1, amber_chair: 3.5, amber_f1: 86.7, pope: 85.0, pope_describe: 87.4, mmbench: 67.2, mmvet: 32.2, llava_bench: 70.1}
  random-guide: {chair_s: 44.4, chair_i: 12.2, amber_chair: 7.0}
  no-guide: {chair_s: 66.7, chair_i: 21.0, amber_chair: 11.3}
  replace-word: {chair_s: 49.6, chair_i: 13.5, amber_chair: 8.1}
  uniform-weights: {chair_s: 39.7, chair_i: 9.7, amber_chair: 6.0}
  reference-chosen: {chair_s: 38.1, chair_i: 9.7, amber_chair: 5.9}
  rate-0.1: {chair_s: 49.2, chair_i: 15.3, amber_chair: 8.7}
  rate-0.2: {chair_s: 38.1, chair_i: 9.2, amber_chair: 6.0}
  rate-0.3: {chair_s: 38.1, chair_i: 10.5, amber_chair: 6.1}
  rate-0.4: {chair_s: 42.4, chair_i: 11.2, amber_chair: 6.2}
  rate-0.5: {chair_s: 41.3, chair_i: 10.9, amber_chair: 6.2}
  rate-0.6: {chair_s: 46.4, chair_i: 12.3, amber_chair: 6.4}
  v3det: {chair_s: 31.7, chair_i: 8.7, mmvet: 33.8}
  si-6k: {chair_s: 46.0, chair_i: 12.9, mmvet: 31.7}
  povid: {chair_s: 34.9, chair_i: 8.3, mmvet: 34.1}
  released: {chair_s: 38.1, chair_i: 9.2, amber_chair: 6.0}
  llava-1.6-7b/0: {chair_s: 38.1, chair_i: 8.8, mmvet: 42.5, llava_bench: 75.6}
  llava-1.6-7b: {chair_s: 28.8, chair_i: 7.2, mmvet: 44.2, llava_bench: 80.4}
  qwen2-vl-7b/0: {chair_s: 44.4, chair_i: 9.5, mmvet: 62.0, llava_bench: 92.3}
  qwen2-vl-7b: {chair_s: 23.8, chair_i: 6.2, mmvet: 63.7, llava_bench: 93.5}
  llava-1.5-13b/0: {chair_s: 49.2, mmvet: 33.5}
  llava-1.6-13b/0: {chair_s: 30.2, mmvet: 43.9}

# A claim says that the first row of each pair is `better` than the second, or that they are `alike`.
targets:
  table1:
    title: Main results
    kind: scores
    rows: {Untuned: base/0, APASI-Base: base, APASI-IACL: iacl, APASI-Scaled: scaled}
    columns: [chair_s, chair_i, amber_chair, amber_f1, pope, pope_describe, mmbench_dev, mmbench, mmvet, llava_bench]
    notes: [A quoted row has the figures that the paper prints for another method. It was not rerun.]
    quoted:
      POVID: {chair_s: 33.6, chair_i: 9.0, amber_chair: 5.2, amber_f1: 86.5, pope: 86.9, mmbench: 64.9, mmvet: 31.8, llava_bench: 68.7}
      HA-DPO: {amber_chair: 3.7, amber_f1: 82.9, pope: 84.3, llava_bench: 67.2}
      RLAIF-V: {chair_s: 20.8, chair_i: 6.0, amber_chair: 2.8, amber_f1: 84.5, pope: 78.9, mmbench: 63.6, mmvet: 30.1, llava_bench: 64.9}
      CLIP-DPO: {amber_chair: 7.2, amber_f1: 80.5, pope: 85.8}
      CSR: {chair_s: 28.0, chair_i: 7.5, amber_chair: 4.4, amber_f1: 86.5, pope: 87.0, mmbench: 65.4, mmvet: 33.9, llava_bench: 71.1}
      STIC: {mmbench: 65.3, mmvet: 32.6, llava_bench: 68.9}
      SIMA: {chair_s: 41.6, chair_i: 13.0, amber_chair: 6.6, amber_f1: 86.9, pope: 85.8, mmbench: 64.9, mmvet: 31.6, llava_bench: 66.1}
      OPERA: {chair_s: 47.8, chair_i: 14.6, pope: 85.4, mmbench: 64.4, llava_bench: 60.3}
      VCD: {chair_s: 48.6, chair_i: 14.9, amber_f1: 74.9, pope: 84.5, llava_bench: 65.8}
      Less is more: {chair_s: 36.8, chair_i: 11.3, amber_f1: 75.8, pope: 86.0, llava_bench: 60.9}
    claims:
      - says: APASI-Base names fewer absent objects than the untuned model.
        better: [[APASI-Base, Untuned]]
        in: [chair_s, chair_i, amber_chair]
      - says: APASI-Base also does better on the general benchmarks.
        better: [[APASI-Base, Untuned]]
        in: [mmbench_dev, mmvet, llava_bench]
      - says: Three iterations at falling rates lower hallucination further.
        better: [[APASI-IACL, APASI-Base]]
        in: [chair_s, chair_i, amber_chair]
      - says: More data lowers hallucination further.
        better: [[APASI-Scaled, APASI-Base]]
        in: [chair_s, chair_i, amber_chair]
      - says: Asked to describe first, the tuned model does better on POPE than the untuned one.
        better: [[APASI-Base, Untuned]]
        in: [pope_describe]
  table2:
    title: Ways to inject
    kind: scores
    rows:
      Untuned: base/0
      APASI-Base: base
      Random guide: random-guide
      No guide: no-guide
      Replace words: replace-word
      Uniform weights: uniform-weights
      Reference as chosen: reference-chosen
    columns: [chair_s, chair_i, amber_chair]
    claims:
      - {says: A co-occurring guide beats a random one., better: [[APASI-Base, Random guide]]}
      - {says: "Without a guide, training does harm.", better: [[Untuned, No guide]]}
      - {says: Replacing sentences beats replacing words., better: [[APASI-Base, Replace words]]}
      - says: Favouring late sentences helps.
        better: [[APASI-Base, Uniform weights]]
        in: [chair_s, chair_i]
      - says: Reference answers in place of the model's own change nothing.
        alike: [[APASI-Base, Reference as chosen]]
  table3:
    title: Other families
    kind: scores
    rows:
      LLaVA-1.6-7B: llava-1.6-7b/0
      LLaVA-1.6-7B with APASI: llava-1.6-7b
      Qwen2-VL-7B: qwen2-vl-7b/0
      Qwen2-VL-7B with APASI: qwen2-vl-7b
    columns: [chair_s, chair_i, mmvet, llava_bench]
    claims:
      - says: APASI lowers hallucination in other families too.
        better: &families [[LLaVA-1.6-7B with APASI, LLaVA-1.6-7B], [Qwen2-VL-7B with APASI, Qwen2-VL-7B]]
        in: [chair_s, chair_i]
      - {says: It raises their general scores too., better: *families, in: [mmvet, llava_bench]}
  table4: {title: Guiding templates, kind: templates}
  table5: {title: Prompts for describing, kind: prompts, rows: {APASI-Base: base/0}}
  table6:
    title: Training settings
    kind: settings
    rows: {APASI-Base: base/0, LLaVA-1.6-7B: llava-1.6-7b/0, Qwen2-VL-7B: qwen2-vl-7b/0}
  table7:
    title: The untuned model's CHAIRs with one sentence removed
    kind: sentences
    rows: {Whole: base/0}
    columns: [chair_s]
    without: {1: 49.8, 2: 49.6, 3: 47.0, 4: 39.4, 5: 37.0}
    claims:
      - says: Late sentences hold more hallucinations than early ones.
        better: [[Without sentence 4, Without sentence 1], [Without sentence 5, Without sentence 2]]
  table8:
    title: Beside larger models
    kind: scores
    rows:
      Untuned: base/0
      LLaVA-1.5-13B: llava-1.5-13b/0
      APASI-Base: base
      LLaVA-1.6-7B: llava-1.6-7b/0
      LLaVA-1.6-13B: llava-1.6-13b/0
      LLaVA-1.6-7B with APASI: llava-1.6-7b
    columns: [chair_s, mmvet]
    claims:
      - says: A tuned 7B model hallucinates less than the untuned 13B of its family.
        better: [[APASI-Base, LLaVA-1.5-13B], [LLaVA-1.6-7B with APASI, LLaVA-1.6-13B]]
        in: [chair_s]
  table9:
    title: LLaVA-Bench by task
    kind: scores
    rows: {Untuned: base/0, APASI-Base: base}
    columns: [complex, conv, detail, llava_bench]
    notes:
      - The paper's untuned overall score is that of its Table 1. The gain printed in its Table 9 implies 65.5.
    claims:
      - says: APASI-Base does better on all three tasks of LLaVA-Bench.
        better: [[APASI-Base, Untuned]]
        in: [complex, conv, detail]
  table10:
    title: Vocabularies
    kind: scores
    rows: {Untuned: base/0, APASI-Base: base, V3Det: v3det}
    columns: [chair_s, chair_i, mmvet]
    claims:
      - {says: V3Det's larger vocabulary does better., better: [[V3Det, APASI-Base]]}
  table11:
    title: Injection rates
    kind: scores
    rows:
      Untuned: base/0
      Rate 0.1: rate-0.1
      Rate 0.2: rate-0.2
      Rate 0.3: rate-0.3
      Rate 0.4: rate-0.4
      Rate 0.5: rate-0.5
      Rate 0.6: rate-0.6
    columns: [chair_s, chair_i, amber_chair]
    claims:
      - says: A rate of 0.2 beats both 0.1 and 0.6.
        better: [[Rate 0.2, Rate 0.1], [Rate 0.2, Rate 0.6]]
  table12:
    title: Preference data
    kind: sizes
    rows: {APASI-Base: base/0, APASI-Scaled: scaled/0}
    sizes: {APASI-Base: 23196, APASI-Scaled: 130k}
    others: {POVID: 17k, HA-DPO: 6k, RLAIF-V: 83k, CLIP-DPO: 750k, CSR: 13k, STIC: 11k, SIMA: 17k}
  table13:
    title: Less data, and more
    kind: scores
    rows: {Untuned: base/0, APASI-Base: base, A quarter of the pairs: si-6k, With POVID's pairs: povid}
    columns: [chair_s, chair_i, mmvet]
    claims:
      - says: A quarter of the pairs still helps, but less than all of them.
        better: [[A quarter of the pairs, Untuned], [APASI-Base, A quarter of the pairs]]
      - {says: Adding POVID's pairs helps., better: [[With POVID's pairs, APASI-Base]]}
  cooccurrence:
    title: Hallucinated objects among the neighbours of correct ones (section B.1)
    kind: cooccurrence
    rows: {Untuned: base/0}
    columns: [chair_s]
    shares: {any: 98.0, top 1: 25.9, top 5: 67.9}
  cost:
    title: Cost of one iteration (section B.7)
    kind: cost
    rows: {APASI-Base: base}
    minutes: {describe: 80, graph: 3, inject: 80, train: 360}
  released:
    title: The paper's method beside the authors' code
    kind: scores
    rows: {Untuned: base/0, APASI-Base: base, As released: released}
    columns: [chair_s, chair_i, amber_chair]
  checklist:
    title: Checklist, which is not the paper's, beside its recipes
    kind: scores
    rows: {Untuned: base/0, APASI-Base: base, APASI-IACL: iacl, Checklist: checklist}
    against: {Checklist: [APASI-Base, APASI-IACL]}
    columns: [chair_distinct, chair_s, chair_i, recall, length, repetition, amber_chair, pope, mmbench_dev, mmvet]
  figure1: {title: Where preference pairs come from, kind: sources}
  figure2: {title: One pair and how it was made, kind: pipeline, rows: {APASI-Base: base/0}}
  figure3:
    title: Log-probabilities of chosen and rejected answers under the untuned model
    kind: logps
    rows: {Rate 0.6: rate-0.6/0, Rate 0.4: rate-0.4/0, Rate 0.2: rate-0.2/0}
    claims:
      - says: A lower rate leaves a smaller gap between chosen and rejected.
        better: [[Rate 0.4, Rate 0.6], [Rate 0.2, Rate 0.4]]
  figure4:
    title: Curricula
    kind: curricula
    rows: {"0.6, 0.4, 0.2": iacl, "0.2, 0.4, 0.6": rising, Always 0.6: fixed-0.6, Always 0.2: fixed-0.2}
    columns: [mmvet]
    claims:
      - says: Falling rates end best.
        better: [["0.6, 0.4, 0.2", "0.2, 0.4, 0.6"], ["0.6, 0.4, 0.2", Always 0.6], ["0.6, 0.4, 0.2", Always 0.2]]
  figure5:
    title: An answer before and after, and the neighbours of one of its objects
    kind: cloud
    rows: {APASI-Base: base}
    columns: [chair_s]
  figure6:
    title: How much each token depends on the image (PDM-H)
    kind: pdm
    rows: {Untuned: base/0, APASI-Base: base}
    claims:
      - {says: The tuned model leans more on the image., better: [[APASI-Base, Untuned]]}
  figure7:
    title: Scores by capability
    kind: capabilities
    rows: {Untuned: base/0, APASI-Base: base}
    columns: [mmbench_dev, mmvet, pope]
  figure8:
    title: One answer under three ways to inject
    kind: variants
    rows: {Guided: base/0, No guide: no-guide/0, Replace words: replace-word/0}
  figure9: {title: Answers before and after, kind: answers, rows: {APASI-Base: base}, columns: [chair_s], first: 1}
  figure10: {title: More answers before and after, kind: answers, rows: {APASI-Base: base}, columns: [chair_s], first: 4}
