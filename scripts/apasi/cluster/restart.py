"""Starting again after Snakemake was killed, perhaps while its jobs ran on."""

import getpass
import random
import shutil
import sys
import time
from pathlib import Path
from typing import IO

from apasi.cluster import slurm
from apasi.plan.specs import Plan
from apasi.records import locks

SNAKEMAKE = Path(".snakemake")
LONGEST_SLEEP = 30


def announce_self() -> IO[bytes]:
    """While the returned file is open, other launches know that this one is alive."""
    alive = locks.open_lock(SNAKEMAKE / "alive")
    locks.take(alive, random.getrandbits(30))
    return alive


def take_over(plan: Plan, dry_run: bool) -> None:
    """Call only when no other launch is alive in this folder."""
    # Every output is written atomically, so those that exist are whole.
    for stale in ("locks", "incomplete"):
        for path in (SNAKEMAKE / stale).glob("*"):
            path.unlink() if path.is_file() else shutil.rmtree(path)
    told: list[str] = []
    sleep = 1
    while running := still_running(plan):
        if running != told:
            told = running
            advice = "A run would wait" if dry_run else "Waiting"
            print(
                "Jobs of an earlier launch are not over:\n  " + "\n  ".join(running),
                f"{advice} for them, to keep their work. `scancel` ends them sooner.",
                sep="\n",
                file=sys.stderr,
                flush=True,
            )
        if dry_run:
            return
        time.sleep(sleep)
        sleep = min(2 * sleep, LONGEST_SLEEP)


def still_running(plan: Plan) -> list[str]:
    """SLURM's jobs for results of this plan, or else the processes that are writing them."""
    queued = []
    if (SNAKEMAKE / "slurm_logs").exists() and shutil.which("squeue"):
        listing = slurm.ask("squeue", "--noheader", f"--user={getpass.getuser()}", "-o%i|%Z|%k")
        for job, _, rest in (line.partition("|") for line in listing.splitlines()):
            # The plugin's comment is rule_<name>_wildcards_<key>, and then the shard.
            folder, _, comment = rest.rpartition("|rule_")
            stage, _, wildcards = comment.partition("_wildcards_")
            if (key := wildcards.split("_")[0]) in plan.specs and Path(
                folder
            ).resolve() == Path.cwd():
                queued.append(f"SLURM job {job} ({stage} {key})")
    writing = []
    for spec in plan.unfinished():
        if spec.lock.exists():
            with locks.open_lock(spec.lock) as lock:
                writing += [f"a process that writes {spec.folder}"] * locks.held_by_others(lock)
    return sorted(queued) or writing
