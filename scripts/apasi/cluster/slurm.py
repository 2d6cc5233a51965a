"""Commands of SLURM, and those run under it."""

import math
import subprocess

from apasi.cluster.requests import gpus, memory_mb, minutes
from apasi.cluster.site import Site
from apasi.errors import UserError
from apasi.records.spec import Spec


def ask(*command: str) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True)
    except FileNotFoundError as error:
        raise UserError(f"`{command[0]}` is not on PATH. Run this on a login node.") from error
    if done.returncode:
        raise UserError(f"`{command[0]}` failed: {(done.stderr or done.stdout).strip()}")
    return done.stdout


def options(**values: object) -> list[str]:
    return [f"--{name.replace('_', '-')}={value}" for name, value in values.items() if value]


def limits(site: Site, key: str) -> tuple[float, int]:
    """The most hours and gigabytes that the site and its partition `key` allow.

    By default SLURM accepts a job that is too long for its partition, and never starts it.
    """
    from snakemake_executor_plugin_slurm.utils import parse_time_to_minutes

    partition = vars(site)[key]
    listing = ask("sinfo", "--noheader", "--exact", "-o%P %l %m", *options(partition=partition))
    rows = [row for row in map(str.split, listing.splitlines()) if partition or "*" in row[0]]
    if not rows:
        wrong = f"no partition {partition}" if partition else "no default partition"
        raise UserError(f"SLURM has {wrong}. Set `{key}` in slurm/site.yaml to one of `sinfo`.")
    # sinfo writes [days-]hours:minutes:seconds, but minutes:seconds under an hour.
    times = [time if time.count(":") == 2 else f"0:{time}" for _, time, _ in rows]
    hours = max(math.inf if "infinite" in t else parse_time_to_minutes(t) / 60 for t in times)
    gigabytes = max(int(memory.rstrip("+")) for _, _, memory in rows) // 1000
    # A cluster that does not manage memory reports 1 MB.
    return min(site.max_hours, hours), min(site.max_memory_gb, gigabytes or site.max_memory_gb)


def fit_to_partition(site: Site) -> None:
    site.max_hours, site.max_memory_gb = limits(site, "partition")


def gpu_job_options(spec: Spec, site: Site, attempt: int) -> list[str]:
    """The request that the plugin makes for a job."""
    count = gpus(spec, site)
    return options(
        account=site.account,
        partition=site.partition,
        constraint=site.constraint,
        qos=site.qos,
        gres=site.gres and f"{site.gres}:{count}",
        gpus=not site.gres and ":".join(filter(None, [site.gpu_type, str(count)])),
        nodes=1,
        cpus_per_task=count * site.cpus_per_gpu,
        time=minutes(spec, site, attempt),
        mem=memory_mb(spec, site, attempt),
    )
