"""`apasi submit`: Snakemake itself as a job, for login nodes that kill long processes."""

import shlex
import subprocess
import sys
from pathlib import Path

from apasi import WORKFLOW
from apasi.cluster import slurm
from apasi.cluster.site import load_site
from apasi.errors import UserError

LOG = Path(".snakemake", "submit.log")
SPARE_SECONDS = 60
TIMED_OUT = 124


def submit(arguments: list[str]) -> None:
    site = load_site()
    snakemake = [sys.executable, "-m", "snakemake", "--snakefile", str(WORKFLOW / "Snakefile")]
    snakemake += ["--profile", str(WORKFLOW / "slurm")]
    # Compute nodes may have no network.
    downloads = [*snakemake, *arguments, "--until", "downloads", "--", "downloads"]
    if subprocess.run(downloads).returncode:
        raise UserError("The downloads failed, so nothing was submitted. The cause is above.")
    minutes = max(2, round(slurm.limits(site, site.cpu_partition)[0] * 60))
    # At its time limit it goes back into the queue. SIGHUP ends Snakemake and leaves its jobs
    # running, and the next start waits for them.
    limited = ["timeout", "--signal=HUP", str(60 * minutes - SPARE_SECONDS), *snakemake, *arguments]
    script = (
        f"{shlex.join(limited)}; ended=$?; [ $ended = {TIMED_OUT} ] || exit $ended; "
        'scontrol requeue "$SLURM_JOB_ID"'
    )
    LOG.parent.mkdir(exist_ok=True)
    options = slurm.options(
        job_name="apasi",
        account=site.account,
        partition=site.cpu_partition,
        time=minutes,
        cpus_per_task=2,
        mem="8G",
        output=LOG,
        open_mode="append",
    )
    job = slurm.ask("sbatch", "--parsable", "--requeue", *options, "--wrap", script).split(";")[0]
    print(f"Snakemake runs as SLURM job {job.strip()}. Follow it with: tail -f {LOG}")
