# The experiments of the GVF paper, in the form of experiments.yaml. docs/gvf.md describes them.

name: GVF
study: gvf
base: gvf
sections: [gvf, finetune]
data: triples
defaults: {evaluate: {benchmarks: [vhtest]}}
main: [table1, table2, table3, table4, figure2, figure3, coverage]
fallback: []
# Shown with each of its figures, which therefore decide no claim.
caveat: The paper's introduction calls its results "fabricated". They are quoted, and are no targets.

runs:
  gvf: {}
  plain: {gvf: &plain {counterfactuals: false, instructions: false, lambda: 0}}
  plain-same-steps: {gvf: *plain, finetune: {match_steps: true}}
  no-loss: {gvf: {lambda: 0}}
  no-instructions: {gvf: {instructions: false}}
  lambda-0.5: {gvf: {lambda: 0.5}}
  lambda-1.5: {gvf: {lambda: 1.5}}
  lambda-2: {gvf: {lambda: 2}}

need_the_papers_data: []
model_types: {llava-hf/llava-1.5-13b-hf: llava}

columns:
  open: {benchmark: vhtest, metric: open, label: Open}
  yes_no: {benchmark: vhtest, metric: yes_no, label: Yes or no}
  yes_share: {benchmark: vhtest, metric: yes_share, label: Share of yes, neutral: true}
  open_tagged: {benchmark: vhtest-tagged, metric: open, label: "Open, with tags"}
  yes_no_tagged: {benchmark: vhtest-tagged, metric: yes_no, label: "Yes or no, with tags"}
  open/existence: {benchmark: vhtest, metric: open/existence, label: Existence}
  open/shape: {benchmark: vhtest, metric: open/shape, label: Shape}
  open/color: {benchmark: vhtest, metric: open/color, label: Colour}
  open/orientation: {benchmark: vhtest, metric: open/orientation, label: Orientation}
  open/ocr: {benchmark: vhtest, metric: open/ocr, label: OCR}
  open/size: {benchmark: vhtest, metric: open/size, label: Size}
  open/position: {benchmark: vhtest, metric: open/position, label: Position}
  open/counting: {benchmark: vhtest, metric: open/counting, label: Counting}
  yes_no/existence: {benchmark: vhtest, metric: yes_no/existence, label: Existence}
  yes_no/shape: {benchmark: vhtest, metric: yes_no/shape, label: Shape}
  yes_no/color: {benchmark: vhtest, metric: yes_no/color, label: Colour}
  yes_no/orientation: {benchmark: vhtest, metric: yes_no/orientation, label: Orientation}
  yes_no/ocr: {benchmark: vhtest, metric: yes_no/ocr, label: OCR}
  yes_no/size: {benchmark: vhtest, metric: yes_no/size, label: Size}
  yes_no/position: {benchmark: vhtest, metric: yes_no/position, label: Position}
  yes_no/counting: {benchmark: vhtest, metric: yes_no/counting, label: Counting}
  perception: {benchmark: mme, metric: perception, label: MME perception}
  cognition: {benchmark: mme, metric: cognition, label: MME cognition}
  pope: {benchmark: pope, metric: f1, label: POPE F1}

# VHTest's in per cent, where the paper has fractions.
published:
  gvf/0: {open: 22.9, yes_no: 55.7, perception: 1531.3, cognition: 295.4, pope: 85.9,
    open/existence: 23.3, open/shape: 16.7, open/color: 26.7, open/orientation: 13.3, open/ocr: 13.3, open/size: 36.7, open/position: 33.3, open/counting: 20.0,
    yes_no/existence: 63.3, yes_no/shape: 42.3, yes_no/color: 73.3, yes_no/orientation: 50.0, yes_no/ocr: 43.3, yes_no/size: 56.7, yes_no/position: 70.0, yes_no/counting: 46.7}
  plain: {open: 29.6, yes_no: 58.8, perception: 1556.6, cognition: 288.2, pope: 84.8,
    open/existence: 26.7, open/shape: 33.3, open/color: 26.7, open/orientation: 16.7, open/ocr: 16.7, open/size: 36.7, open/position: 53.3, open/counting: 26.7,
    yes_no/existence: 60.0, yes_no/shape: 53.8, yes_no/color: 70.0, yes_no/orientation: 56.7, yes_no/ocr: 46.7, yes_no/size: 70.0, yes_no/position: 70.0, yes_no/counting: 43.3}
  gvf: {open: 33.6, yes_no: 61.3, perception: 1560.1, cognition: 287.5, pope: 85.0,
    open/existence: 31.0, open/shape: 38.0, open/color: 30.0, open/orientation: 20.0, open/ocr: 22.0, open/size: 40.0, open/position: 58.0, open/counting: 30.0,
    yes_no/existence: 62.5, yes_no/shape: 57.0, yes_no/color: 72.0, yes_no/orientation: 59.0, yes_no/ocr: 49.0, yes_no/size: 73.0, yes_no/position: 72.0, yes_no/counting: 46.0}
  no-instructions: {open: 30.5, yes_no: 59.2, perception: 1557.0, pope: 84.8}
  no-loss: {open: 32.0, yes_no: 60.0, perception: 1558.0, pope: 84.9}

# `run/tagged` is a run's last model, asked with type tags.
targets:
  table1:
    title: Accuracy of open answers
    kind: scores
    rows: &main
      Untuned: gvf/0
      Plain: plain
      Plain, same steps: plain-same-steps
      GVF: gvf
      GVF, with tags: gvf/tagged
    columns: [open/existence, open/shape, open/color, open/orientation, open/ocr, open/size, open/position, open/counting, open]
    claims:
      - says: GVF answers open questions better than plain fine-tuning.
        better: &plainly [[GVF, Plain], ["GVF, with tags", Plain]]
        in: [open]
      - says: It also does so when plain fine-tuning takes as many steps. The paper has no such run.
        better: &fairly [[GVF, "Plain, same steps"], ["GVF, with tags", "Plain, same steps"]]
        in: [open]
      - {says: Tags help at test time., better: [["GVF, with tags", GVF]], in: [open]}
  table2:
    title: Accuracy of yes-or-no answers
    kind: scores
    rows: *main
    columns: [yes_no/existence, yes_no/shape, yes_no/color, yes_no/orientation, yes_no/ocr, yes_no/size, yes_no/position, yes_no/counting, yes_no, yes_share]
    claims:
      - {says: GVF answers yes-or-no questions better than plain fine-tuning., better: *plainly, in: [yes_no]}
      - {says: It also does so when plain fine-tuning takes as many steps., better: *fairly, in: [yes_no]}
  table3:
    title: General benchmarks
    kind: scores
    rows: {Untuned: gvf/0, Plain: plain, GVF: gvf}
    columns: [perception, cognition, pope]
    claims:
      - {says: GVF costs nothing on general benchmarks., alike: [[GVF, Plain]]}
  table4:
    title: Ablations
    kind: scores
    rows:
      Untuned: gvf/0
      Plain: plain
      Plain, same steps: plain-same-steps
      Without instructions: no-instructions
      Without the loss: no-loss
      GVF: gvf
    columns: [open, yes_no, open_tagged, yes_no_tagged, perception, pope]
    claims:
      - says: The factual consistency loss helps.
        better: [[GVF, Without the loss]]
        in: [open, yes_no, open_tagged, yes_no_tagged]
      - says: Fact-aware instructions help.
        better: [[GVF, Without instructions]]
        in: [open, yes_no, open_tagged, yes_no_tagged]
  coverage: {title: Anchors and premises in the training data, kind: coverage, rows: {GVF: gvf/0}}
  figure2:
    title: The weight of the factual consistency loss
    kind: lambdas
    rows: {Lambda 0: no-loss, Lambda 0.5: lambda-0.5, GVF: gvf, Lambda 1.5: lambda-1.5, Lambda 2: lambda-2}
    columns: [open, yes_no, perception, pope]
    claims:
      - says: Accuracy peaks at lambda 1.
        better: [[GVF, Lambda 0], [GVF, Lambda 2]]
        in: [open, yes_no]
  figure3:
    title: Open answers that GVF mends, spoils and leaves wrong
    kind: outcomes
    rows: {Untuned: gvf/0, Plain: plain, GVF: gvf}
    columns: [open]
