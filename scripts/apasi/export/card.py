"""The README.md of an export, in the form of the hub's cards."""

import csv
import json
import re
from pathlib import Path

import jinja2
import yaml

from apasi import __version__
from apasi.export.base import Base
from apasi.export.iteration import Iteration
from apasi.records import provenance
from apasi.records.files import Record, read_json, read_text, write_text
from apasi.report.table import NOTES, shown

MARKDOWN = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])")  # "_" is plain inside a word
ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# The folders of a path, which may hold spaces. Its last name stays.
FOLDERS = re.compile(r"(?<![^\s(`'\"=])[~.]*/(?:[^/]*[^/\s]/)*(?=\S)")
METHODS = {"examples": "GVF", "checklists": "Checklist"}  # by what they train on
BOOKKEEPING = ("iteration", "finetune")


def write_for_model(
    folder: Path, iteration: Iteration, base: Base, name: str, precision: str, losses: list[str]
) -> None:
    method = next((METHODS[r] for r in iteration.training["inputs"] if r in METHODS), "APASI")
    head: Record = {"library_name": "transformers", "pipeline_tag": "image-text-to-text"}
    head["tags"] = [method.lower(), "hallucination"]
    if base.on_hub:
        head |= {"base_model": base.name, "base_model_relation": "finetune"}
    facts = {"base": base, "method": method, "precision": precision, "losses": losses}
    _write(folder, "model.md", head, iteration, name, **facts, **_scores(iteration))


def write_for_pairs(folder: Path, iteration: Iteration, name: str) -> None:
    files = [{"split": "train", "path": "data/train-*.parquet"}]
    head: Record = {"task_categories": ["image-text-to-text"], "tags": ["apasi", "dpo", "trl"]}
    head |= {"configs": [{"config_name": "default", "data_files": files}]}
    _write(folder, "pairs.md", head, iteration, name)


def _write(
    folder: Path, template: str, head: Record, iteration: Iteration, name: str, **facts: object
) -> None:
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    trained = {one.number: _settings(one) for one in iteration.with_earlier()}
    text = pages.get_template(template).render(
        iteration=iteration,
        name=name,
        literal=_Code(json.dumps(name).replace("`", r"\x60")),
        version=__version__,
        trained=trained,
        keys=list(dict.fromkeys(key for settings in trained.values() for key in settings)),
        **facts,
    )
    write_text(folder / "README.md", f"---\n{yaml.safe_dump(head, sort_keys=False)}---\n\n{text}")


class _Code(str):
    """It stands in a block of code, where nothing is escaped."""


def _as_text(value: object) -> str:
    """One line, with no markup and no folder of this machine."""
    if isinstance(value, _Code):
        return value
    text = FOLDERS.sub("", "".join(c if c.isprintable() else " " for c in str(value)))
    return MARKDOWN.sub(r"\\\g<0>", text).translate(ENTITIES)


def _settings(iteration: Iteration) -> Record:
    made, found = iteration.training, {}
    if made["stage"] == "adapter":
        found["adapter"] = "a published one"
    for stage, section in {"inject": "inject", "edit": "checklist", "examples": "gvf"}.items():
        if (file := iteration.folder / f"{stage}.{provenance.FILE}").exists():
            own = read_json(file)["settings"]
            found |= {f"{section}.{key}": own[key] for key in own if key not in made["settings"]}
    if pairs := iteration.count_pairs():
        found["pairs"] = f"{pairs:,}" + ", and extra ones" * ("extra_pairs" in made["inputs"])
    found |= {key: value for key, value in made["settings"].items() if key not in BOOKKEEPING}
    return {key: v if isinstance(v, str) else json.dumps(v) for key, v in found.items() if v != {}}


def _scores(iteration: Iteration) -> Record:
    """By benchmark and metric, the untuned model's cell and this one's."""
    file, notes = iteration.study / "scores.csv", iteration.study / NOTES
    cells: dict[tuple[str, str], list[str]] = {}
    for row in csv.DictReader(read_text(file).splitlines() if file.exists() else []):
        number, metric = int(row["iteration"]), row["metric"]
        if (
            row["run"] == iteration.run.name
            and number in (0, iteration.number)
            and "/" not in metric
            and metric != "labels"  # the notes name the detector
        ):
            value, low, high = (shown(metric, row[key]) for key in ("value", "low", "high"))
            both = cells.setdefault((row["benchmark"], metric), ["", "", row["n"]])
            both[number > 0] = value + f" ({low} to {high})" * bool(low)
    return {"scores": cells, "notes": read_text(notes).splitlines() if notes.exists() else []}
