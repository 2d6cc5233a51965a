"""Starting again after Snakemake was killed, perhaps while its jobs ran on."""

import getpass
import random
import shutil
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from apasi.cluster import slurm
from apasi.cluster.claims import SNAKEMAKE, enter_store, is_held
from apasi.errors import UserError
from apasi.plan.specs import Plan
from apasi.records import locks

SUBMIT_LOG = SNAKEMAKE / "submit.log"
LONGEST_SLEEP = 30
MOST_FAILED_ASKS = 14  # about five minutes, in which a controller can restart


def take_over(plan: Plan, dry_run: bool) -> ExitStack:
    """Until what it returns is closed, other launches know that this one is alive."""
    with ExitStack() as held:
        if not dry_run:
            held.enter_context(enter_store(plan.store))
        alive = held.enter_context(locks.open_lock(SNAKEMAKE / "alive"))
        locks.take(alive, random.getrandbits(30))
        if alone := not locks.held_by_others(alive):
            # Every output is written atomically, so those that exist are whole.
            for stale in ("locks", "incomplete"):
                for path in (SNAKEMAKE / stale).glob("*"):
                    path.unlink() if path.is_file() else shutil.rmtree(path)
        _wait_for_jobs(plan, dry_run, alone)
        return held.pop_all()


def _wait_for_jobs(plan: Plan, dry_run: bool, alone: bool) -> None:
    told, sleep, failures = "", 1, 0
    while True:
        try:
            running, failures = still_running(plan), 0
        except UserError as error:  # a busy controller often times out
            running, failures = [f"perhaps some, since {error}"], failures + 1
            if failures == MOST_FAILED_ASKS:
                raise UserError(
                    f"{error}\nAfter {failures} tries it is unknown whether jobs of an earlier "
                    "launch are still queued. Start again when `squeue` works. If you know that "
                    f"none is, delete {SNAKEMAKE / 'slurm_logs'} and {SUBMIT_LOG}."
                ) from error
        if not running:
            return
        listed = "\n  ".join(["Jobs of an earlier launch are not over:", *running])
        if dry_run:
            print(listed, file=sys.stderr)
            return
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


def still_running(plan: Plan) -> list[str]:
    """SLURM's jobs for results of this plan, or else the processes that are writing them."""
    queued = []
    for job, comment in jobs_of(Path.cwd()):
        # The plugin's comment is rule_<name>_wildcards_<key>, and then the shard.
        stage, _, wildcards = comment.removeprefix("rule_").partition("_wildcards_")
        if (key := wildcards.split("_")[0]) in plan.specs:
            queued.append(f"SLURM job {job} ({stage} {key})")
    return sorted(queued) or [
        f"a process that writes {spec.folder}" for spec in plan.unfinished() if is_held(spec.lock)
    ]


def jobs_of(folder: Path) -> list[tuple[str, str]]:
    """The number and comment of each SLURM job that this workflow has queued from a folder."""
    traces = [folder / SNAKEMAKE / "slurm_logs", folder / SUBMIT_LOG]
    if not (any(map(Path.exists, traces)) and shutil.which("squeue")):
        return []
    listing = slurm.ask("squeue", "--noheader", f"--user={getpass.getuser()}", "-o%i|%Z|%k")
    found = []
    for job, _, rest in (line.partition("|") for line in listing.splitlines()):
        place, _, comment = rest.rpartition("|")
        if comment.startswith(("rule_", "apasi")) and Path(place).resolve() == folder:
            found.append((job, comment))
    return found
