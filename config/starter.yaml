# A study of your own photos, for `apasi run`. To change a setting, remove the # before it and
# before its section. Only what depends on it reruns. config/README.md has every key.

# Results go to results/<study>.
study: photos

# A hub id, a folder, or a preset: smolvlm-256m, llava-1.5-7b, llava-1.6-7b, qwen2-vl-7b.
model: smolvlm-256m
#precision: bf16              # for a model that is no preset, on a GPU

data:
  # A folder of photos, or a CSV, JSONL or LLaVA manifest.
  images: photos
  #root: /data/photos         # where a manifest's paths start
  #labels: labels.csv         # each photo's objects; otherwise a detector labels the test photos
  #test: 100                  # photos held out; otherwise a fifth, up to 500
  #skip_unreadable: true
  #extra_pairs: pairs.csv     # with the columns image, prompt, chosen and rejected
  #prompts: [Describe this photo in detail.]

#recipe: checklist            # ours, in place of `inject` and pairs: docs/checklist.md

#objects:
  #vocabulary: objects.txt    # what can be injected, one object a line; the paper's is lvis

#inject:
  #rates: [0.6, 0.4, 0.2]     # one for each iteration; these are the paper's curriculum
  #templates: templates.txt   # one a line, such as: There is a {}

#train:
  #lr: 4e-7                   # the paper's, for 7B weights
  #epochs: 3

#execution:
  #shards: 8                  # GPU jobs side by side, on a cluster
  #report_to: [tensorboard]   # or wandb
