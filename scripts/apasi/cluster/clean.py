"""`apasi clean`: lists what no study uses, asks, and deletes it."""

import os
import shutil
import sys
from collections import defaultdict
from pathlib import Path

from tabulate import tabulate
from tqdm import tqdm

from apasi.cluster import claims, restart
from apasi.cluster.launch import STORE
from apasi.cluster.unused import Store, working_folders
from apasi.errors import UserError
from apasi.records import locks

RECORDS = ("launches", "logs", "benchmarks", "specs", "locks")


def clean(dry_run: bool, yes: bool, older_too: bool) -> None:
    if not STORE.is_dir():
        raise UserError(f"{Path.cwd()} has no store/. Run this in the working folder of a study.")
    claims.register_folder(STORE)
    with locks.open_lock(STORE / claims.CLEANING) as lock:
        folders = working_folders(STORE)
        if not dry_run:
            if not locks.take(lock, 0):
                raise UserError("Another `apasi clean` is at work in this store. Let it end.")
            _refuse_if_alive(folders)
        store = Store(STORE, folders)
        unused = store.unused(older_too)
        print(_listing(unused) if unused else "Nothing in store/ is unused.")
        if not older_too and (held := set(store.unused(older_too=True)).difference(unused)):
            print(
                f"Another {_amount(sum(map(_size, held)))} is kept for runs of version 0.3.0 or "
                "older, which left no mark of an unfinished study or of their working folder. "
                "Start each study that you still want once, and then add --older-too."
            )
        if unused and not dry_run:
            if not (yes or _is_confirmed()):
                sys.exit("Nothing was deleted. --yes deletes without asking.")
            _delete(unused)
            print("Deleted.")


def _refuse_if_alive(folders: list[Path]) -> None:
    files = [folder / claims.SNAKEMAKE / "alive" for folder in folders]
    # To open and close our own lock would free it.
    files += [file for file in STORE.glob("locks/*") if file != STORE / claims.CLEANING]
    alive = [f"a process that holds {file}" for file in files if claims.is_held(file)]
    alive += [f"SLURM job {job}" for folder in folders for job, _ in restart.jobs_of(folder)]
    if alive:
        listed = "\n  ".join(["A run is using this store:", *alive])
        raise UserError(f"{listed}\nClean when it has ended. --dry-run lists meanwhile.")


def _listing(unused: list[Path]) -> str:
    """Each result, the largest first, and one row for each kind of record."""
    sizes, rows, records = {path: _size(path) for path in unused}, [], defaultdict(list)
    for path in sorted(unused, key=lambda path: -sizes[path]):
        if (kind := path.relative_to(STORE).parts[0]) in RECORDS:
            records[kind].append(sizes[path])
        else:
            state = "" if (path / "done").exists() else " (unfinished)"
            rows.append([kind, f"{path}{state}", _amount(sizes[path])])
    total = f"Results: {len(rows)}. Size in all: {_amount(sum(sizes.values()))}."
    for kind, parts in records.items():
        rows.append([kind, f"{len(parts)} in {STORE / kind}", _amount(sum(parts))])
    table = tabulate(rows, ["stage", "no study uses", "size"], colalign=("left", "left", "right"))
    return f"{table}\n\n{total}"


def _size(path: Path) -> int:
    """A link counts as itself."""
    below = [] if path.is_symlink() else os.walk(path)
    files = [Path(at, name) for at, _, names in below for name in names]
    return sum(file.lstat().st_size for file in files or [path])


def _amount(size: int) -> str:
    return str(tqdm.format_sizeof(size, "B"))


def _is_confirmed() -> bool:
    try:
        return input("Delete all this? [y/N] ").strip().lower() in ("y", "yes")
    except (EOFError, KeyboardInterrupt):
        print()
        return False


def _delete(unused: list[Path]) -> None:
    folders = [path for path in unused if path.is_dir() and not path.is_symlink()]
    try:
        # First of all, so that an interruption leaves no part of a result that looks finished.
        for folder in folders:
            (folder / "done").unlink(missing_ok=True)
        for path in unused:
            shutil.rmtree(path) if path in folders else path.unlink()
    except OSError as error:
        raise UserError(f"Cannot delete all that was listed: {error}. Correct that.") from error
