"""Checks a file of settings against its schema, and says how to mend it."""

import contextlib
import difflib
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jsonschema
import yaml

from apasi.errors import UserError
from apasi.records.files import Record, read_text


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


def checked(
    config: Any, part: Record, whole: Record, name: str, manual: str, prefix: str = ""
) -> Record:
    """`config` with its types put right. `part` is its schema, at `prefix` in the `whole`."""
    config = _typed(config, part)
    errors = jsonschema.Draft202012Validator(part).iter_errors(config)
    if problems := [line for error in errors for line in _explained(error, prefix, whole)]:
        raise UserError(
            "\n  ".join([f"{name} has errors:", *problems]) + f"\n{manual} describes every key."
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
    names = part.get("enum") or part.get("x-names", [])  # with the latter, other text is a path
    if type(value) in (str, int, float) and str(value).lower() in names:
        return str(value).lower()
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


def _explained(error: Any, prefix: str, whole: Record) -> Iterator[str]:
    section = "".join(f"{step}." for step in error.path)
    if error.validator != "additionalProperties":
        form = error.validator == "pattern" and error.schema.get("x-form")
        # Someone may have pasted a key there.
        shown = "its value" if error.schema.get("x-secret") else repr(error.instance)
        message = f"{shown} is not {form}" if form else error.message
        yield f"`{(prefix + section).rstrip('.')}`: {message}."
        return
    known = error.schema["properties"]
    for key in error.instance:
        if key not in known:
            suggestion = _suggestion(str(key), section, known, whole)
            yield f"`{prefix}{section}{key}` is not a key. {suggestion}"


def _suggestion(key: str, section: str, known: Record, whole: Record) -> str:
    """The nearest key: one of this section, another name for one, or one of another section."""
    names = {alias: path for path, aliases in _keys(whole) for alias in aliases}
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
