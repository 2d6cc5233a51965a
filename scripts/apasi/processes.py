"""A job's Python process: its start, and its use of the cores that it was given."""

import atexit
import gc
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pkgutil import resolve_name
from typing import Any

ITEMS_A_TASK = 500
_work: list[Callable[[Any], Any]] = []  # in a worker


def threads() -> int:
    """Snakemake sets this to a rule's threads."""
    return int(os.getenv("OMP_NUM_THREADS") or os.cpu_count() or 1)


def in_processes[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item]
) -> Iterator[Result]:
    """In order. Workers are forked, so they need not load again what `work` has loaded."""
    if (count := min(threads(), len(items) // ITEMS_A_TASK)) < 2:
        yield from map(work, items)
    else:
        with ProcessPoolExecutor(count, get_context("fork"), _keep, (work,)) as pool:
            yield from pool.map(_do, items, chunksize=ITEMS_A_TASK)


def _keep(work: Callable[[Any], Any]) -> None:
    _work.append(work)


def _do(item: Any) -> Any:
    return _work[0](item)


def imported(name: str) -> Any:
    """torch and transformers make a million objects that stay. Searching them for garbage again and
    again would slow the start of every job."""
    before = len(sys.modules)
    gc.disable()
    try:
        return resolve_name(name)
    finally:
        if len(sys.modules) > before:
            gc.freeze()
            atexit.register(gc.unfreeze)  # or Triton would list its frozen objects as leaks
        gc.enable()
