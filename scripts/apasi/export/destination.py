"""The folder that an export makes. It replaces only the same export, untouched since."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from apasi.errors import UserError
from apasi.records.files import Record, atomic, files_below, read_json, write_json

LISTING = ".apasi-export"


class Destination:
    def __init__(self, given: Path, content: str, kept: dict[str, Path | None]) -> None:
        """`kept` has the folders that must stay as they are, by what they are called."""
        self.path, self.content = given.expanduser().resolve(), content
        for name, folder in kept.items():
            if folder and self.path.is_relative_to(folder.resolve()):
                raise UserError(f"{given} would be written into {name}. Name a folder outside it.")
        if self.path == Path.cwd() or self.path.is_mount():
            raise UserError(f"An export is a folder of its own. Name a new one in {self.path}.")
        self._check_free()

    @contextmanager
    def written(self) -> Iterator[Path]:
        try:
            with atomic(self.path) as scratch:
                scratch.mkdir()
                yield scratch
                write_json(scratch / LISTING, self._listing(scratch))
                self._check_free()  # minutes may have passed
            return
        except OSError as error:
            cause = error.strerror or str(error)
        # Raised from that error, a full disk would be explained as the store's.
        raise UserError(f"Cannot write {self.path}: {cause}. Name another folder.")

    def _check_free(self) -> None:
        path = self.path
        if not path.exists() or (path.is_dir() and not any(path.iterdir())):
            return
        if not ((path / LISTING).is_file() and read_json(path / LISTING) == self._listing(path)):
            raise UserError(
                f"{path} exists, and holds something else than an unchanged export of "
                f"{self.content}. Name another folder, or delete it."
            )

    def _listing(self, folder: Path) -> Record:
        found = {str(path.relative_to(folder)): path.lstat() for path in files_below(folder)}
        files = {name: [s.st_size, s.st_mtime_ns] for name, s in found.items() if name != LISTING}
        return {"content": self.content, "files": files}


def check_room(folder: Path, needed: int) -> None:
    if (free := shutil.disk_usage(folder).free) < needed:
        raise UserError(
            f"The export takes {needed / 1e9:.1f} GB, and {folder.parent} has {free / 1e9:.1f} GB "
            "free. Name a folder on a larger disk."
        )
