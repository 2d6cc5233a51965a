"""Content digests of the user's files, remembered until a file's size or times change."""

import os
import stat
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from apasi.errors import UserError
from apasi.progress import Progress
from apasi.records.files import (
    MD5,
    existing,
    file_digest,
    files_below,
    read_json,
    value_digest,
    write_json,
)

READERS, FILES_A_ROUND = 8, 1000
Signs = list[int | str]


class Digests:
    def __init__(self, file: Path) -> None:
        self.file = file
        self.known: dict[str, Signs] = read_json(file) if file.exists() else {}
        self.seen: set[str] = set()
        self.changed = False
        # Each launch has a new copy of the code there, which no later one asks about.
        copies = file.with_name("launches")
        self.passing = tuple(
            f"{at}{os.sep}" for at in (copies, copies.absolute(), copies.resolve())
        )

    def of_file(self, path: Path, like: str = "") -> str:
        name = MD5 * like.startswith(MD5) + str(path)
        try:
            signs = _signs(path.stat())
            return self._recalled(name, signs) or self._noted(name, signs, file_digest(path, like))
        except OSError as error:
            raise UserError(f"Cannot read {path}: {error.strerror}. Check the file.") from error

    def of_files(self, paths: Iterable[str | Path]) -> list[str]:
        """In order, with "" for what cannot be read. Paths as text are quickest."""
        found: list[str] = []
        new: list[tuple[int, str, Signs]] = []
        for name in map(str, paths):
            try:
                status = os.stat(name)  # noqa: PTH116
            except OSError:
                found.append("")
                continue
            digest = self._recalled(name, signs := _signs(status))
            if not digest and stat.S_ISREG(status.st_mode):  # reading a pipe might never end
                new.append((len(found), name, signs))
            found.append(digest)
        digests = _read([name for _, name, _ in new])
        if len(new) > FILES_A_ROUND:
            digests = Progress("digests", len(new), "file").over(digests)
        for (place, name, signs), digest in zip(new, digests, strict=True):
            found[place] = digest and self._noted(name, signs, digest)
        return found

    def of_folder(self, folder: Path, *patterns: str) -> str:
        files = {path for pattern in patterns for path in folder.glob(pattern) if path.is_file()}
        return self._of_all(folder, list(files))

    def of_tree(self, folder: Path) -> str:
        return self._of_all(folder, files_below(folder))

    def save(self) -> None:
        if self.changed:
            self.known = dict(self._alive())
            write_json(self.file, self.known)
            self.changed = False

    def _of_all(self, folder: Path, files: list[Path]) -> str:
        depth = len(folder.parts)
        return value_digest(
            {
                "/".join(path.parts[depth:]): digest or self.of_file(path)  # which says why not
                for path, digest in zip(files, self.of_files(files), strict=True)
            }
        )

    def _recalled(self, name: str, signs: Signs) -> str:
        self.seen.add(name)
        entry = self.known.get(name)
        return str(entry[-1]) if entry and entry[:-1] == signs else ""

    def _noted(self, name: str, signs: Signs, digest: str) -> str:
        self.known[name] = [*signs, digest]
        self.changed |= not name.startswith(self.passing)
        return digest

    def _alive(self) -> Iterator[tuple[str, Signs]]:
        """Other studies' files stay while they exist."""
        exists = existing()
        for name, entry in self.known.items():
            path = name.removeprefix(MD5)
            if not path.startswith(self.passing) and (name in self.seen or exists(path)):
                yield name, entry


def _signs(status: os.stat_result) -> Signs:
    # ctime notices an edit that kept the size and restored mtime, as `cp -p` can.
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _read(names: list[str]) -> Iterator[str]:
    """In rounds, so that few tasks wait in memory."""
    with ThreadPoolExecutor(READERS) as pool:
        for start in range(0, len(names), FILES_A_ROUND):
            yield from pool.map(_digest, names[start : start + FILES_A_ROUND])


def _digest(name: str) -> str:
    try:
        return file_digest(Path(name))
    except OSError:
        return ""
