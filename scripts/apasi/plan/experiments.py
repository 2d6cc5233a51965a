"""The paper's runs, tables and figures, as config/experiments.yaml lists them."""

from collections.abc import Iterable
from functools import cache

import yaml

from apasi import WORKFLOW
from apasi.errors import UserError
from apasi.records.files import Record, read_text

PAPER = WORKFLOW / "config" / "studies" / "paper.yaml"
EVERYTHING, MAIN_TABLE = "everything", "table1"
# The Snakefile's own targets: the study's runs, and what the other targets would download.
ALL, DOWNLOADS = "all", "downloads"


@cache
def experiments() -> Record:
    return yaml.safe_load(read_text(WORKFLOW / "config" / "experiments.yaml"))


def target_names() -> list[str]:
    return [*experiments()["targets"], EVERYTHING]


def expanded(targets: Iterable[str]) -> list[str]:
    """In the paper's order."""
    asked = set(targets)
    if unknown := asked - {*target_names(), ALL, DOWNLOADS}:
        raise UserError(f"{min(unknown)} is no target. They are {', '.join(target_names())}.")
    return [name for name in experiments()["targets"] if asked & {name, EVERYTHING}]


def run_of(model: str) -> str:
    """A row names a run's last model as `run`, and its untuned one as `run/0`."""
    return model.removesuffix("/0")


def runs_of(target: str) -> list[str]:
    return [run_of(model) for model in experiments()["targets"][target].get("rows", {}).values()]
