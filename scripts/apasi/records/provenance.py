"""What made a result: provenance.json, with a record of every process that worked on it."""

import os
import platform
import resource
import sys
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import distributions
from pathlib import Path

from apasi import WORKFLOW, __version__
from apasi.processes import threads
from apasi.records.files import Record, file_digest, read_json, read_text, write_json
from apasi.records.spec import Input, Spec

FILE = "provenance.json"
# It exists where the workflow is a launch's copy, as in a job, and says what that is a copy of.
ORIGIN = WORKFLOW / "launch.json"
# A killed process cannot say how long it ran, so its record is kept up to date.
SECONDS_BETWEEN_UPDATES = 30


@contextmanager
def recorded(spec: Spec, part: str) -> Iterator[None]:
    """`part` says which share of the result this process makes."""
    path, started = spec.work / f"process-{uuid.uuid4().hex}.json", time.monotonic()
    fixed = {"part": part, "started": datetime.now(UTC).isoformat(timespec="milliseconds")}
    fixed |= _place() | _software(spec)
    over = threading.Event()

    def update(finished: bool) -> None:
        seconds = round(time.monotonic() - started, 1)
        write_json(path, {"finished": finished, "seconds": seconds} | _use() | fixed)

    def keep_updating() -> None:
        while not over.wait(SECONDS_BETWEEN_UPDATES):
            with suppress(OSError):  # the job itself reports a full disk
                update(False)

    update(False)
    (updater := threading.Thread(target=keep_updating, daemon=True)).start()
    try:
        yield
    finally:
        over.set()
        updater.join()
    update(True)


def write_provenance(spec: Spec) -> None:
    path = spec.folder / FILE
    processes = read_json(path)["processes"] if path.exists() else []
    processes += [p for p in map(read_json, spec.work.glob("process-*.json")) if p not in processes]
    inputs = {role: _input(item) for role, item in spec.inputs.items() if item.identity}
    found = spec.recipe | {
        "inputs": inputs,
        "model": _model(spec),
        "photos": spec.hints.get("photos"),
    }
    write_json(path, found | {"processes": sorted(processes, key=lambda p: p["started"])})


def _input(item: Input) -> Record:
    if item.made_in is None:
        return {"path": item.path, "sha256": item.identity}
    path = Path(item.path)
    return {"path": item.path, "sha256": file_digest(path) if path.is_file() else None}


def _model(spec: Spec) -> Record | None:
    """A hub model's commit. A folder has none, and its digest is among the inputs."""
    if (model := spec.inputs.get("model")) is None:
        return None
    commit = read_text(Path(model.made_in, "commit")) if model.made_in else None
    return {"name": spec.hints["model"], "revision": commit}


def _place() -> Record:
    return {
        "host": platform.node(),
        "slurm_job": os.getenv("SLURM_JOB_ID"),
        "system": platform.platform(),
        "threads": threads(),
    }


def _software(spec: Spec) -> Record:
    image = spec.optional_path("image")
    return {
        "apasi": __version__,
        "code": read_json(ORIGIN)["code"] if ORIGIN.exists() else None,
        "image": read_json(image.with_name("image.json")) if image else None,
        "python": platform.python_version(),
        "packages": _packages(),
    }


@cache
def _packages() -> dict[str, str]:
    headers = [package.metadata for package in distributions()]
    # The first of a name on the path is the one that is imported.
    return {header["Name"]: header["Version"] for header in reversed(headers)}


def _use() -> Record:
    unit = 2**20 if sys.platform == "darwin" else 2**10
    used = {"peak_memory_mib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // unit}
    # A stage may never import torch, or be in the middle of importing it.
    with suppress(KeyError, AttributeError):
        if (cuda := sys.modules["torch"].cuda).is_initialized():
            card = int(os.getenv("LOCAL_RANK", "0"))
            peak = cuda.max_memory_allocated(card) >> 20
            return used | {"gpu": cuda.get_device_name(card), "peak_gpu_memory_mib": peak}
    return used | {"gpu": None, "peak_gpu_memory_mib": None}
