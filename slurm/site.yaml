# Your cluster. Every line is optional, and none changes a result. `apasi doctor` checks them, and
# docs/cluster-reference.md lists a few more.

account:
partition:          # for GPU jobs; join several with commas
gpu_type:           # such as a100, for --gpus=a100:N
gres:               # in its place where --gres is the rule: gpu, or gpu:a100
train_gpus: 1       # of one node

max_hours: 24       # the most that one job may ask for
max_memory_gb: 240

scratch:            # for all large files, such as $SCRATCH/apasi
binds: []           # further folders for the image; data and models are bound without this
image:              # a ready image, if you cannot build one
cuda: 13.0          # 12.6 for V100s, and for drivers older than 580
