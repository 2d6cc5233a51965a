"""Takes the files that are used out of a zip. Its own names never become paths."""

import shutil
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from apasi.errors import UserError
from apasi.records.files import atomic

LARGEST_MEMBER = 2**30  # COCO's val2014 labels, the largest that is used, take 161 MB


def unpack(archive: Path, folder: Path, name_of: Callable[[PurePosixPath], str | None]) -> None:
    """Each member that `name_of` gives a file name. Of two with one name, the less deep is kept."""
    try:
        with zipfile.ZipFile(archive) as packed, atomic(folder) as scratch:
            scratch.mkdir()
            for member in sorted(packed.infolist(), key=lambda m: m.filename.count("/")):
                name = None if member.is_dir() else name_of(PurePosixPath(member.filename))
                if name and not (path := scratch / PurePosixPath(name).name).exists():
                    if member.file_size > LARGEST_MEMBER:
                        raise zipfile.BadZipFile(f"{member.filename} is over 1 GB")
                    with packed.open(member) as source, path.open("wb") as target:
                        shutil.copyfileobj(source, target)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise UserError(
            f"Cannot unpack {archive.resolve()}: {error}. "
            "Delete it, so that it is downloaded again, or replace it with the published file."
        ) from error


def unpack_members(archive: Path, folder: Path, members: list[str]) -> None:
    """`members` are the ends of their paths."""
    unpack(archive, folder, lambda path: path.name if any(map(path.match, members)) else None)
    if lacking := [m for m in members if not (folder / PurePosixPath(m).name).exists()]:
        raise UserError(f"{archive.resolve()} holds no {lacking[0]}. Use the published file.")
