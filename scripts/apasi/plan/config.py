"""Checks a study's config against the schema, and resolves each run's settings."""

import contextlib
import difflib
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, reduce
from pathlib import Path
from typing import Any

import jsonschema
import yaml

from apasi.errors import UserError
from apasi.records.files import Record, read_json, read_text

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the workflow inside the package; a checkout has it at the top.
WORKFLOW = PACKAGE / "workflow" if (PACKAGE / "workflow").is_dir() else PACKAGE.parents[1]
STUDY_KEYS = ("study", "mirror", "runs")
FOLDER_NAME = re.compile(r"\w[\w.+=-]*")


@dataclass(frozen=True)
class Study:
    name: str
    mirror: Path | None
    runs: dict[str, Record]


@cache
def schema() -> Record:
    return read_json(WORKFLOW / "config" / "schema.json")


def load_study(config: Record, file: Path) -> Study:
    """`config` is what Snakemake read from `file` and the command line."""
    study = _checked(config, schema(), file)
    shared = {key: value for key, value in study.items() if key not in STUDY_KEYS}
    of_run = {k: v for k, v in schema()["properties"].items() if k not in STUDY_KEYS}
    run_schema = schema() | {"properties": of_run}
    runs = {}
    for name, own in study.get("runs", _defaults(schema()["properties"]["runs"])).items():
        layers = [shared, _checked(own, run_schema, file, f"runs.{name}.")]
        runs[_folder_name(name, file)] = _resolved(_defaults(run_schema), layers)
    name = _folder_name(study.get("study", file.stem), file)
    return Study(name, mirror_folder(study.get("mirror")), runs)


def refuse_repeated_keys(file: Path) -> None:
    """YAML keeps only the last of two equal keys, and would drop a whole section in silence."""
    try:
        nodes = [yaml.compose(read_text(file))]
    except yaml.YAMLError:
        return  # JSON that is not also YAML; Snakemake has read it
    for node in nodes:
        if isinstance(node, yaml.MappingNode):
            first: dict[str, Any] = {}
            for key, value in node.value:
                if first.setdefault(key.value, key) is not key:
                    raise UserError(
                        f"{file}: `{key.value}` is on line {first[key.value].start_mark.line + 1} "
                        f"and again on line {key.start_mark.line + 1}. Join the two."
                    )
                nodes.append(value)


def mirror_folder(name: str | None) -> Path | None:
    if name is None:
        return None
    folder = Path(name).expanduser().resolve()
    if not folder.is_dir():
        raise UserError(f"The mirror {folder} is not a folder. Correct `mirror`, or leave it out.")
    return folder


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


def _defaults(part: Record) -> Any:
    if "properties" in part:
        return {key: _defaults(inner) for key, inner in part["properties"].items()}
    return part["default"]


def _folder_name(name: object, file: Path) -> str:
    if not FOLDER_NAME.fullmatch(str(name)):
        raise UserError(
            f"{file}: {name!r} cannot name a folder of results. Use letters, digits and . _ - + = "
            "in the names of runs and of the study (`study`, or else the file's name)."
        )
    return str(name)


def _checked(config: Any, part: Record, file: Path, prefix: str = "") -> Record:
    config = _typed(config, part)
    errors = jsonschema.Draft202012Validator(part).iter_errors(config)
    if problems := [line for error in errors for line in _explained(error, prefix)]:
        raise UserError(
            "\n  ".join([f"The config ({file} and --config) has errors:", *problems])
            + "\nconfig/README.md describes every key."
        )
    return config


def _typed(value: Any, part: Record) -> Any:
    """YAML reads `4e-7` as text, and `--config` passes all nested values as text."""
    kinds = part.get("type", [])
    if value is None and "object" in kinds:
        return {}
    free = part if "object" in kinds and "array" in kinds else {}  # any value, to any depth
    if isinstance(value, dict):
        inner = part.get("properties", {})
        other = part.get("additionalProperties") or free
        return {key: _typed(item, inner.get(key, other)) for key, item in value.items()}
    if isinstance(value, list):
        return [_typed(item, part.get("items", free)) for item in value]
    if isinstance(value, str) and value.lower() in part.get("enum", []):
        return value.lower()
    if isinstance(value, str) and "boolean" in kinds:
        value = {"true": True, "false": False}.get(value.lower(), value)
    if isinstance(value, str) and "null" in kinds and value == "null":
        return None
    if type(value) in (str, int, float) and ("number" in kinds or "integer" in kinds):
        # One type for each setting, so that 1 and 1.0 give the same key.
        with contextlib.suppress(ValueError):
            number = float(value)
            if not math.isfinite(number):
                return str(value)
            return int(number) if "integer" in kinds and number.is_integer() else number
    return value


def _explained(error: Any, prefix: str) -> Iterator[str]:
    section = "".join(f"{step}." for step in error.path)
    if error.validator != "additionalProperties":
        yield f"`{(prefix + section).rstrip('.')}`: {error.message}."
        return
    known = error.schema["properties"]
    for key in error.instance:
        if key not in known:
            yield f"`{prefix}{section}{key}` is not a key. {_suggestion(str(key), section, known)}"


def _suggestion(key: str, section: str, known: Record) -> str:
    """The nearest key: one of this section, another name for one, or one of another section."""
    names = {alias: path for path, aliases in _keys(schema()) for alias in aliases}
    names |= {
        alias: section + path
        for path, aliases in _keys({"properties": known})
        for alias in aliases
        if "." not in path
    }
    near = difflib.get_close_matches(key.lower().replace("-", "_"), names, n=1)
    if near and names[near[0]] != section + key:
        return f"Did you mean `{names[near[0]]}`?"
    return f"The keys here are {', '.join(known)}."


def _keys(part: Record, prefix: str = "") -> Iterator[tuple[str, list[str]]]:
    for key, inner in part.get("properties", {}).items():
        yield from _keys(inner, f"{prefix}{key}.")
        yield prefix + key, [key, *inner.get("x-mistaken-for", [])]
