"""Each paper's runs, tables and figures, as config/experiments*.yaml list them."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import yaml

from apasi import WORKFLOW
from apasi.errors import UserError
from apasi.records.files import Record, read_text

METHODS = {"apasi": "experiments.yaml", "gvf": "experiments-gvf.yaml"}
EVERYTHING = "everything"
# The Snakefile's own targets: the study's runs, and what the other targets would download.
ALL, DOWNLOADS = "all", "downloads"


def study_file(name: str) -> Path:
    return WORKFLOW / "config" / "studies" / f"{name}.yaml"


PAPER = study_file("paper")


@cache
def experiments(method: str) -> Record:
    return yaml.safe_load(read_text(WORKFLOW / "config" / METHODS[method]))


def target_names() -> list[str]:
    """Of any paper."""
    return [*{name: 0 for method in METHODS for name in experiments(method)["targets"]}, EVERYTHING]


def expanded(targets: Iterable[str], paper: Record) -> list[str]:
    """In the paper's order."""
    asked, known = set(targets), [*paper["targets"], EVERYTHING]
    if unknown := asked - {*known, ALL, DOWNLOADS}:
        raise UserError(
            f"{min(unknown)} is no target of the {paper['name']} paper. "
            f"They are {', '.join(known)}."
        )
    return [name for name in paper["targets"] if asked & {name, EVERYTHING}]


def run_of(model: str) -> str:
    """A row names a run's last model as `run`, and its untuned one as `run/0`."""
    return model.partition("/")[0]


def runs_of(target: Record) -> list[str]:
    return [run_of(model) for model in target.get("rows", {}).values()]
