"""Starting again after Snakemake was killed, perhaps while its jobs ran on."""

import getpass
import random
import shutil
import sys
import time
from pathlib import Path
from typing import IO

from apasi.cluster import slurm
from apasi.errors import UserError
from apasi.plan.specs import Plan
from apasi.records import locks
from apasi.records.spec import Spec

SNAKEMAKE = Path(".snakemake")
LONGEST_SLEEP = 30


def take_over(plan: Plan, dry_run: bool) -> IO[bytes]:
    """While the returned file is open, other launches know that this one is alive."""
    alive = locks.open_lock(SNAKEMAKE / "alive")
    locks.take(alive, random.getrandbits(30))
    if alone := not locks.held_by_others(alive):
        # Every output is written atomically, so those that exist are whole.
        for stale in ("locks", "incomplete"):
            for path in (SNAKEMAKE / stale).glob("*"):
                path.unlink() if path.is_file() else shutil.rmtree(path)
    told, sleep = "", 1
    while running := still_running(plan):
        listed = "\n  ".join(["Jobs of an earlier launch are not over:", *running])
        if dry_run:
            print(listed, file=sys.stderr)
            break
        if not alone:
            raise UserError(
                f"{listed}\nAnother Snakemake is alive in this folder, and may be waiting for "
                "them. Leave the study to it, or stop it first."
            )
        if listed != told:
            told = listed
            advice = "Waiting for them, to keep their work. `scancel` ends them sooner."
            print(listed, advice, sep="\n", file=sys.stderr, flush=True)
        time.sleep(sleep)
        sleep = min(2 * sleep, LONGEST_SLEEP)
    return alive


def still_running(plan: Plan) -> list[str]:
    """SLURM's jobs for results of this plan, or else the processes that are writing them."""
    return _queued(plan) or [
        f"a process that writes {spec.folder}" for spec in plan.unfinished() if _is_locked(spec)
    ]


def _queued(plan: Plan) -> list[str]:
    if not ((SNAKEMAKE / "slurm_logs").exists() and shutil.which("squeue")):
        return []
    try:
        listing = slurm.ask("squeue", "--noheader", f"--user={getpass.getuser()}", "-o%i|%Z|%k")
    except UserError as error:  # a busy controller often times out
        return [f"perhaps some, since {error}"]
    queued = []
    for job, _, rest in (line.partition("|") for line in listing.splitlines()):
        # The plugin's comment is rule_<name>_wildcards_<key>, and then the shard.
        folder, _, comment = rest.rpartition("|rule_")
        stage, _, wildcards = comment.partition("_wildcards_")
        key = wildcards.split("_")[0]
        if key in plan.specs and Path(folder).resolve() == Path.cwd():
            queued.append(f"SLURM job {job} ({stage} {key})")
    return sorted(queued)


def _is_locked(spec: Spec) -> bool:
    if not spec.lock.exists():
        return False
    with locks.open_lock(spec.lock) as lock:
        return locks.held_by_others(lock)
