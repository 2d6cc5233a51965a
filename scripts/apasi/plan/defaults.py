"""The schema of a study, and the defaults that it holds."""

from functools import cache
from typing import Any

from apasi import WORKFLOW
from apasi.records.files import Record, read_json


@cache
def schema() -> Record:
    return read_json(WORKFLOW / "config" / "schema.json")


def defaults_of(part: Record) -> Any:
    if "properties" in part:
        return {key: defaults_of(inner) for key, inner in part["properties"].items()}
    return part["default"]
