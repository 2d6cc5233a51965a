"""Work done so far, one line at a time, so that a killed job loses only what it was computing."""

import json
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from apasi.progress import log


def _recall(folder: Path, keys: Iterable[str]) -> dict[str, Any]:
    """From the journals of all jobs, since the number of shards or ranks may have changed."""
    wanted, known = set(keys), {}
    for path in sorted(folder.glob("*.journal")):
        with path.open("rb") as file:
            for line in file:
                with suppress(ValueError):  # a line that a kill or a full disk cut short
                    key, value = json.loads(line)
                    if key in wanted:
                        known[key] = value
    return known


def resumed(
    folder: Path,
    keys: list[str],
    compute: Callable[[list[int]], Iterable[tuple[int, Any]]],
    is_kept: Callable[[Any], bool] = lambda _: True,
) -> list[Any]:
    """Each key's value. `compute` is given the places of those that are missing, and yields each
    one's index among them and its value, in any order."""
    known = _recall(folder, keys)
    missing = [place for place, key in enumerate(keys) if key not in known]
    if known:
        log.info("Resuming: %d of %d were done before.", len(keys) - len(missing), len(keys))
    if missing:
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / f"{uuid.uuid4().hex}.journal"
        with path.open("x", encoding="ascii", buffering=1) as file:
            for index, value in compute(missing):
                known[keys[missing[index]]] = value
                if is_kept(value):
                    file.write(json.dumps([keys[missing[index]], value]) + "\n")
    return [known[key] for key in keys]
