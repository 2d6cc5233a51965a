"""What runs leave behind so that other runs, and `apasi clean`, keep away from their work."""

import os
import random
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from apasi.errors import UserError
from apasi.records import locks
from apasi.records.files import atomic, value_digest

SNAKEMAKE = Path(".snakemake")
PLANNED = ".planned-"  # in results/<study>, while a run of it is unfinished
FOLDERS, RUNNING, CLEANING = "folders", "locks/running", "locks/cleaning"  # in the store


def enter_store(store: Path) -> IO[bytes]:
    """While the returned file is open, the store is not cleaned."""
    # A run and a cleaner each lock before they look, so at least one sees the other.
    running = locks.open_lock(store / RUNNING)
    locks.take(running, random.getrandbits(30))
    if is_held(store / CLEANING):
        running.close()
        raise UserError(f"`apasi clean` is at work in {store.resolve()}. Start again when it ends.")
    register_folder(store)
    return running


def register_folder(store: Path) -> None:
    """A store on scratch learns which working folders have studies in it."""
    if store.is_symlink():
        with atomic(store / FOLDERS / value_digest(str(Path.cwd()))[:16]) as scratch:
            scratch.write_bytes(os.fsencode(Path.cwd()))


def claim_outputs(outputs: Iterable[Path]) -> IO[bytes]:
    """While the returned file is open, no other run of this folder starts to write beside these.

    Snakemake looks for locks before it writes its own, so two that start together both pass. The
    one whose job is then refused would delete the other's output as that of a failed job.
    """
    claims, outputs = locks.open_lock(SNAKEMAKE / "claims"), list(outputs)
    # A result's folder or a study's. In one order, so that one of two rivals gets them all.
    places = sorted(
        {Path(*path.parts[: 2 if path.parts[0] == "results" else 3]) for path in outputs}
    )
    taken = (at for at in places if not locks.take(claims, int(value_digest(str(at))[:15], 16)))
    finished = (path.parent for path in outputs if path.name == "done" and path.exists())
    if place := next(taken, None) or next(finished, None):
        claims.close()
        raise UserError(
            f"Another Snakemake is alive in this folder, or was just now, and {place} is among "
            "its work. Start again when it has ended: what the two share is then made once."
        )
    return claims


def is_held(lock: Path) -> bool:
    if not lock.exists():
        return False
    with locks.open_lock(lock) as file:
        return locks.held_by_others(file)
