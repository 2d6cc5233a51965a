"""The folder that an export makes. It replaces nothing but an export that nobody has touched."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from apasi.errors import UserError
from apasi.records.files import Record, atomic, files_below, read_json, write_json

LISTING = ".apasi-export"


def checked(given: Path, kept: dict[str, Path | None]) -> Path:
    """`kept` has the folders that must stay as they are, by what they are called."""
    out = given.expanduser().resolve()
    for name, folder in kept.items():
        if folder and out.is_relative_to(folder.resolve()):
            raise UserError(f"{given} would be written into {name}. Name a folder outside it.")
    if out == Path.cwd() or out.is_mount():
        raise UserError(f"An export is a folder of its own. Name a new one inside {out}.")
    _check_free(out)
    return out


@contextmanager
def written(out: Path) -> Iterator[Path]:
    try:
        with atomic(out) as scratch:
            scratch.mkdir()
            yield scratch
            write_json(scratch / LISTING, _listing(scratch))
            _check_free(out)  # minutes may have passed
    except OSError as error:
        raise UserError(
            f"Cannot write {out}: {error.strerror or error}. Name another folder."
        ) from None  # with its cause, a full disk would be explained as the store's


def check_room(folder: Path, needed: int) -> None:
    if (free := shutil.disk_usage(folder).free) < needed:
        raise UserError(
            f"The export takes {needed / 1e9:.1f} GB, and {folder.parent} has {free / 1e9:.1f} GB "
            "free. Name a folder on a larger disk."
        )


def _check_free(out: Path) -> None:
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    if not ((out / LISTING).is_file() and read_json(out / LISTING) == _listing(out)):
        raise UserError(
            f"{out} exists, and is not an export as it was written. Name another folder, or "
            "delete it."
        )


def _listing(folder: Path) -> Record:
    found = {str(path.relative_to(folder)): path.lstat() for path in files_below(folder)}
    return {name: [s.st_size, s.st_mtime_ns] for name, s in found.items() if name != LISTING}
