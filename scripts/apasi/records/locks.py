"""POSIX locks: freed however a process dies, and shared by cluster file systems."""

import errno
import fcntl
import os
from pathlib import Path
from typing import IO

from apasi.errors import UserError

TAKEN = (errno.EACCES, errno.EAGAIN)


def open_lock(path: Path) -> IO[bytes]:
    """Closing it frees every byte that this process holds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.open("ab+")


def take(file: IO[bytes], byte: int) -> bool:
    try:
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, byte)
    except OSError as error:
        return not _is_taken(error, file)
    return True


def wait_for(file: IO[bytes]) -> None:
    fcntl.lockf(file, fcntl.LOCK_EX)


def held_by_others(file: IO[bytes]) -> bool:
    """Whether another process holds any byte."""
    try:
        os.lockf(file.fileno(), os.F_TEST, 0)
    except OSError as error:
        return _is_taken(error, file)
    return False


def _is_taken(error: OSError, file: IO[bytes]) -> bool:
    if error.errno not in TAKEN:
        raise UserError(
            f"Cannot lock {Path(file.name).resolve()}: {error.strerror}. Locks keep two jobs from "
            "writing one result. Work, and set `scratch`, on a file system that has them."
        ) from error
    return True
