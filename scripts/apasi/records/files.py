"""Reading, atomic writing and digests."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from apasi.errors import UserError

Record = dict[str, Any]
MD5 = "md5:"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file, link or folder, which becomes `path` once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        yield scratch
        _sync(scratch)
        if all(one.is_dir() and not one.is_symlink() for one in (scratch, path)):
            shutil.rmtree(path)
        scratch.replace(path)
    finally:
        _remove(scratch)


def _sync(path: Path) -> None:
    """Otherwise a node that crashes can leave an empty file under the final name."""
    if not path.is_symlink():
        for part in filter(Path.is_file, [path, *path.rglob("*")]):
            with part.open("rb") as file:
                os.fsync(file.fileno())


def remove_unfinished(folder: Path) -> None:
    """What `atomic` was writing there when its process was killed."""
    for path in folder.glob(".*.part"):
        _remove(path)


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    path.unlink(missing_ok=True)


def link(path: Path, target: Path) -> None:
    if path.exists() and not path.is_symlink():
        raise UserError(f"{path} should be a link, and is a file or folder. Move it elsewhere.")
    with atomic(path) as scratch:
        scratch.symlink_to(target)


def files_below(folder: Path) -> list[Path]:
    """Also inside linked folders, which a glob leaves out."""
    return [Path(at, name) for at, names in walk(folder) for name in names]


def walk(folder: Path) -> Iterator[tuple[str, list[str]]]:
    """Each folder with its files' names. A link back to a folder above it is not followed."""
    above = {str(folder): [os.path.realpath(folder)]}
    for at, folders, names in os.walk(folder, followlinks=True):
        way = above.pop(at)
        inner = {name: os.path.realpath(Path(at, name)) for name in folders}
        folders[:] = [name for name in folders if inner[name] not in way]
        above |= {os.path.join(at, name): [*way, inner[name]] for name in folders}  # noqa: PTH118
        yield at, names


def existing() -> Callable[[str], bool]:
    """A test of whether a file exists, which lists each folder once instead of asking for each."""

    @cache
    def names(folder: str) -> set[str]:
        try:
            with os.scandir(folder or os.curdir) as entries:
                return {entry.name for entry in entries if entry.is_file()}
        except OSError:
            return set()

    def exists(path: str) -> bool:
        folder, slash, name = path.rpartition(os.sep)
        return name in names(folder + slash)

    return exists


def read_text(path: Path) -> str:
    with opened(path) as file:
        return file.read()


@contextmanager
def opened(path: Path) -> Iterator[TextIO]:
    """A text file. What goes wrong while it is read is explained."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def parse_json(text: str, where: object) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise UserError(f"{where} is not valid JSON: {error}. Fix or replace the file.") from error


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), path)


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, ensure_ascii=False) + "\n")


def read_jsonl(path: Path) -> list[Record]:
    return list(stream_jsonl(path))


def stream_jsonl(path: Path, shard: int = 0, shards: int = 1) -> Iterator[Record]:
    """One record at a time. Of several shards, the others' lines are not parsed."""
    with opened(path) as file:
        yield from _parsed(file, path, shard, shards)


def parse_jsonl(text: str, path: Path) -> list[Record]:
    # splitlines() would also split at U+2028, which a model may write.
    return list(_parsed(text.split("\n"), path))


def _parsed(lines: Iterable[str], path: Path, shard: int = 0, shards: int = 1) -> Iterator[Record]:
    filled = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    for number, line in islice(filled, shard, None, shards):
        yield parse_json(line.removesuffix("\n"), f"Line {number} of {path}")


def write_jsonl(path: Path, records: Iterable[Record]) -> None:
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def file_digest(path: Path, like: str = "") -> str:
    """SHA-256, or MD5 in the form of a checksum that was published as one."""
    with path.open("rb") as file:
        if like.startswith(MD5):
            return MD5 + hashlib.file_digest(file, "md5").hexdigest()
        return hashlib.file_digest(file, "sha256").hexdigest()


def value_digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
