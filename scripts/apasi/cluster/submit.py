"""`apasi submit`: Snakemake itself as a job, for login nodes that kill long processes."""

import shlex
import sys
from pathlib import Path

from apasi import jobs
from apasi.cluster import slurm
from apasi.cluster.claims import enter_store
from apasi.cluster.launch import Launch, targets_in
from apasi.cluster.restart import SUBMIT_LOG
from apasi.errors import UserError

SPARE_SECONDS = 60
TIMED_OUT = 124


def submit(file: Path | None, overrides: list[str], arguments: list[str]) -> None:
    if any(argument.split("=")[0] in ("-d", "--directory") for argument in arguments):
        raise UserError("`apasi submit` takes no --directory. Run it in the working folder.")
    launch = Launch.of_options(file, overrides, in_image=True, targets=targets_in(arguments))
    with enter_store(launch.plan.store):
        _queue(launch, arguments)


def _queue(launch: Launch, arguments: list[str]) -> None:
    site = launch.site
    minutes = max(2, round(slurm.limits(site, "cpu_partition")[0] * 60))
    # The job may start days from now, and more than once, so it runs a copy too.
    launch.plan.write()
    launch.freeze()
    for spec in launch.downloads():  # compute nodes may have no network
        jobs.run(spec)
    copy = launch.folder.absolute()
    snakemake = [sys.executable, "-m", "snakemake", *arguments, f"--snakefile={copy}/Snakefile"]
    snakemake += [f"--profile={copy}/slurm", f"--configfile={copy}/study.json"]
    # At its time limit it goes back into the queue. SIGHUP ends Snakemake and leaves its jobs
    # running, and the next start waits for them.
    limited = ["timeout", "--signal=HUP", str(60 * minutes - SPARE_SECONDS), *snakemake]
    script = (
        f"{shlex.join(limited)}; ended=$?; [ $ended = {TIMED_OUT} ] || exit $ended; "
        'scontrol requeue "$SLURM_JOB_ID"'
    )
    SUBMIT_LOG.parent.mkdir(exist_ok=True)
    SUBMIT_LOG.touch()  # which tells `apasi clean` to look in the queue
    options = slurm.options(
        job_name="apasi",
        comment="apasi",
        account=site.account,
        partition=site.cpu_partition,
        time=minutes,
        cpus_per_task=2,
        mem="8G",
        output=SUBMIT_LOG,
        open_mode="append",
    )
    job = slurm.ask("sbatch", "--parsable", "--requeue", *options, "--wrap", script).split(";")[0]
    print(f"Snakemake runs as SLURM job {job.strip()}. Follow it with: tail -f {SUBMIT_LOG}")
