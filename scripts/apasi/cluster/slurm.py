"""Commands of SLURM, and those run under it."""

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
