"""Whether SLURM will take the study's jobs."""

from logging import CRITICAL, Logger

import yaml
from snakemake.exceptions import WorkflowError
from snakemake_executor_plugin_slurm.accounts import validate_account

from apasi import WORKFLOW
from apasi.cluster import slurm
from apasi.cluster.checks import Unsure
from apasi.cluster.launch import Launch
from apasi.cluster.requests import check_memory, memory_mb, minutes, shortfall
from apasi.errors import UserError
from apasi.records.files import read_text

PROFILE = WORKFLOW / "slurm" / "config.yaml"


def partitions(launch: Launch) -> str:
    listed = slurm.ask("sinfo", "--noheader", "--summarize", "--format=%P").split()
    known = [name.rstrip("*") for name in listed]
    default = ",".join(name.rstrip("*") for name in listed if name.endswith("*"))
    used = (launch.site.partition or default).split(",")
    for name in filter(None, [*used, launch.site.cpu_partition]):
        if name not in known:
            raise UserError(
                f"SLURM has no partition {name}. Choose from {', '.join(known)} in slurm/site.yaml."
            )
    for name in filter(None, used):
        if "PreemptMode=CANCEL" in slurm.ask("scontrol", "show", "partition", name):
            raise Unsure(
                f"The partition {name} cancels preempted jobs, and Snakemake would wait for them "
                "for ever. Use another, or start Snakemake again after a preemption."
            )
    return f"SLURM answers, and GPU jobs go to {', '.join(used)}."


def account(launch: Launch) -> str:
    if (name := launch.site.account) is None:
        raise Unsure("None is set, so jobs are charged to your default account.")
    try:
        known = validate_account(name, Logger("silent", CRITICAL))
    except (OSError, WorkflowError) as error:
        raise UserError(
            f"{error}\nCorrect `account` in slurm/site.yaml, or leave it out for your default."
        ) from error
    if not known:
        raise Unsure(f"SLURM lists no accounts, so {name} cannot be confirmed.")
    return f"You may use {name}."


def largest_request(launch: Launch) -> str:
    """`sbatch --test-only` checks a request against the site's rules, and queues nothing."""
    site, jobs = launch.site, launch.model_jobs()
    if not jobs:
        return "No job is left to submit."
    slurm.fit_to_partition(site)
    check_memory(jobs, site)
    retries = yaml.safe_load(read_text(PROFILE)).get("retries", 0)
    largest = {max(jobs, key=lambda job: size(job, site, 1)).key for size in (minutes, memory_mb)}
    for attempt, remedy in (
        (1, "`account`, `partition`, `gpu_type` or `gres`, `train_gpus` and the limits"),
        (retries + 1, "`max_hours` and `max_memory_gb`, which a retry may grow to,"),
    ):
        for job in map(launch.spec, sorted(largest)):
            options = slurm.gpu_job_options(job, site, attempt)
            try:
                slurm.ask("sbatch", "--test-only", *options, "--wrap=true")
            except UserError as error:
                raise UserError(
                    f"{job.stage} would ask for {' '.join(options)}\n{error}\n"
                    f"Check {remedy} in slurm/site.yaml."
                ) from error
    accepted = f"SLURM accepts the largest retry: {' '.join(options)}"
    if short := shortfall(jobs, site, retries):
        raise Unsure(f"{accepted}\n{short}")
    return accepted
