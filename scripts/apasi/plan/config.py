"""Checks a study's config against the schema, and resolves each run's settings."""

import re
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

import yaml

from apasi import WORKFLOW
from apasi.errors import UserError
from apasi.plan.defaults import defaults_of, schema
from apasi.plan.mirror import Mirror, load_mirror
from apasi.plan.validation import checked
from apasi.records.files import Record, read_text

MANUAL = "config/README.md"
STUDY_KEYS = ("study", "mirror", "paths", "official", "runs", "experiments")
FOLDER_NAME = re.compile(r"\w[\w.+=-]*")


@dataclass(frozen=True)
class Study:
    name: str
    mirror: Mirror
    runs: dict[str, Record]


def load_study(config: Record, file: Path) -> Study:
    """`config` is what Snakemake read from `file` and the command line."""
    study = _checked(config, schema(), file)
    shared = {key: value for key, value in study.items() if key not in STUDY_KEYS}
    of_run = {k: v for k, v in schema()["properties"].items() if k not in STUDY_KEYS}
    run_schema = schema() | {"properties": of_run}
    runs = {}
    for name, own in study.get("runs", defaults_of(schema()["properties"]["runs"])).items():
        layers = [shared, _checked(own, run_schema, file, f"runs.{name}.")]
        runs[_folder_name(name, file)] = run = _resolved(defaults_of(run_schema), layers)
        _check_execution(run, file)
    name = _folder_name(study.get("study", file.stem), file)
    return Study(name, load_mirror(study), runs)


def _check_execution(run: Record, file: Path) -> None:
    if run["execution"]["offload"] and not run["execution"]["zero"]:
        raise UserError(f"{file}: `execution.offload` needs ZeRO. Set `execution.zero` to 2 or 3.")
    if run["execution"]["zero"] and run["train"]["engine"] == "trl":
        raise UserError(
            f"{file}: `train.engine: trl` runs on one GPU, without ZeRO. "
            "Set `execution.zero` to 0, or use the fast engine."
        )


def _resolved(defaults: Record, layers: list[Record]) -> Record:
    """Defaults, then the model's preset, then the study, then the run."""
    settings = reduce(_merged, layers, defaults)
    presets = {path.stem: path for path in (WORKFLOW / "config" / "models").glob("*.yaml")}
    if file := presets.get(settings["model"].lower()):
        preset = _checked(yaml.safe_load(read_text(file)), schema(), file)
        return reduce(_merged, [preset, *layers, {"model": preset["model"]}], defaults)
    if "/" not in settings["model"] and not Path(settings["model"]).is_dir():
        raise UserError(
            f"`model: {settings['model']}` is not a preset, a folder or a hub id. "
            f"The presets are {', '.join(sorted(presets))}."
        )
    return settings


def _merged(under: Record, over: Record) -> Record:
    return under | {
        key: _merged(under[key], value) if isinstance(under.get(key), dict) else value
        for key, value in over.items()
    }


def _folder_name(name: object, file: Path) -> str:
    if not FOLDER_NAME.fullmatch(str(name)):
        raise UserError(
            f"{file}: {name!r} cannot name a folder of results. Use letters, digits and . _ - + = "
            "in the names of runs and of the study (`study`, or else the file's name)."
        )
    return str(name)


def _checked(config: Any, part: Record, file: Path, prefix: str = "") -> Record:
    return checked(config, part, schema(), f"The config ({file} and --config)", MANUAL, prefix)
