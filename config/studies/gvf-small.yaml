# GVF beside plain fine-tuning on two CPU cores, with generated questions in place of VHTest's.
method: gvf
model: smolvlm-256m

triples:
  source: generated
  scenes: 120
  photos: 60
  test_share: 0.4
finetune:
  shuffle: photos
evaluate:
  vhtest: {temperature: 0, max_new_tokens: 32}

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
