"""How a run differs from the paper's, and whether their scores may stand side by side."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from apasi.plan.config import Study, load_study
from apasi.plan.experiments import experiments, study_file
from apasi.plan.models import billions_of_parameters
from apasi.records.files import Record, read_json, read_text

# These cannot change a score, or have no value in the paper.
NO_PROTOCOL = {
    "execution",
    "judge",
    "seed",
    "revision",
    "engine",
    "benchmarks",
    "splits",
    "server_scores",
    "sheets",
    "tagged",
}
SIZE_TOLERANCE = 0.25  # a "7B" model has 7.1 to 8.3 billion weights


@cache
def _study(name: str) -> Study:
    return load_study(yaml.safe_load(read_text(study_file(name))), study_file(name))


def compared_with_paper(name: str, run: Record) -> Record:
    """A run that the paper lacks is set beside its base run, and gets none of its figures."""
    paper = experiments(run["method"])
    is_listed, data = name in paper["runs"], paper["data"]
    theirs, *_ = _study(paper["study"]).experiment(name if is_listed else paper["base"]).values()
    is_copy = _is_model(run, theirs["model"])
    unused = set(run["evaluate"]) - set(run["evaluate"]["benchmarks"])
    ours = run | {"evaluate": {k: v for k, v in run["evaluate"].items() if k not in unused}}
    if is_copy:
        ours["model"] = theirs["model"]
    is_alike = run[data]["source"] == theirs[data]["source"] and is_copy
    return {
        "comparable": is_listed and is_alike and run.get("recipe") == theirs.get("recipe"),
        "departures": [
            {"key": key, "ours": a, "paper": b}
            for key, a, b in differences(ours, theirs)
            if not set(key.split(".")) & NO_PROTOCOL
        ],
    }


def _is_model(run: Record, hub_id: str) -> bool:
    if not (config := Path(run["model"]).expanduser() / "config.json").exists():
        return run["model"] == hub_id
    share = billions_of_parameters(run) / billions_of_parameters({"model": hub_id})
    is_type = (
        read_json(config).get("model_type") == experiments(run["method"])["model_types"][hub_id]
    )
    return is_type and abs(share - 1) < SIZE_TOLERANCE


def differences(ours: Record, theirs: Record, prefix: str = "") -> Iterator[tuple[str, Any, Any]]:
    """Each of our settings that has another value there."""
    for key, value in ours.items():
        other = theirs.get(key)
        if isinstance(value, dict) and isinstance(other, dict):
            yield from differences(value, other, f"{prefix}{key}.")
        elif value != other:
            yield prefix + key, value, other
