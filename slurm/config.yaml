# The profile of `snakemake --profile slurm`. Your cluster's settings go in site.yaml, beside this.
executor: slurm
configfile: ../config/studies/paper.yaml
software-deployment-method: apptainer
apptainer-args: --nv

jobs: 50
local-cores: 2
keep-going: true
latency-wait: 60

# A retry resumes, with twice the time. SLURM itself requeues a preempted job, which costs no retry.
retries: 3
slurm-requeue: true

# sacct never answers on a cluster without accounting. With a first interval of 60 s, the plugin
# turns to sacct exactly where squeue could forget a job between two checks.
slurm-status-command: squeue
slurm-init-seconds-before-status-checks: 60

# Keys say what is up to date. Another image or an edited rule must not redo a finished shard.
rerun-triggers: mtime
