"""The one exception that is shown without a traceback."""

import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class UserError(Exception):
    """Something the user can put right. The message names the file, the cause and the remedy."""


@contextmanager
def explained() -> Iterator[None]:
    """End the program with a message, where the user can put things right."""
    try:
        yield
    except Exception as error:
        if full := _full_disk(error):
            where = (
                Path(full.filename).resolve().parent if full.filename else Path("store").resolve()
            )
            sys.exit(
                f"Error: Cannot write in {where}: {full.strerror}. Free some space, or set "
                "`scratch` in slurm/site.yaml to a larger disk. A rerun keeps the work so far."
            )
        if isinstance(error, UserError):
            sys.exit(f"Error: {error}")
        raise


def _full_disk(error: BaseException | None) -> OSError | None:
    """Libraries wrap it in errors of their own."""
    while error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return error
        error = error.__cause__ or error.__context__
    return None
