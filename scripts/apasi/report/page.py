"""report.html: one page that needs no other file."""

import json
import math
from itertools import islice
from pathlib import Path

import jinja2
import yaml

from apasi import __version__
from apasi.records.files import Record, read_json
from apasi.report.table import by_model, shown

PAIRS_SHOWN = 5
MOST_POINTS = 200
CHART_WIDTH, CHART_HEIGHT = 560, 120


def render(view: Record, rows: list[Record], notes: dict[str, list[str]]) -> str:
    runs = view["runs"]
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("apasi.report", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    return pages.get_template("page.html").render(
        study=view["study"],
        remarks=view["remarks"],
        notes=notes,
        shown=shown,
        version=__version__,
        is_demo=any(run["settings"]["data"]["source"] == "demo" for run in runs.values()),
        tables=by_model(rows),
        runs={name: _run(run) for name, run in runs.items()},
    )


def _run(run: Record) -> Record:
    rates = run["settings"]["inject"]["rates"]
    return {
        "settings": yaml.safe_dump(run["settings"], sort_keys=False, allow_unicode=True),
        "model": run["settings"]["model"],
        "iterations": [
            _iteration(results, rate)
            for results, rate in zip(run["iterations"][1:], rates, strict=True)
        ],
    }


def _iteration(results: Record, rate: float) -> Record:
    with Path(results["inject"], "pairs.jsonl").open(encoding="utf-8") as file:
        pairs = [json.loads(line) for line in islice(file, PAIRS_SHOWN)]
    training = read_json(Path(results["train"], "training.json"))
    return {
        "rate": rate,
        "counts": read_json(Path(results["inject"], "counts.json")),
        "pairs": [pair | {"pieces": _pieces(pair)} for pair in pairs],
        "logps": training["logps"],
        "curve": _curve([step["loss"] for step in training["steps"]]),
    }


def _pieces(pair: Record) -> list[Record]:
    """`chosen` as shared text, each piece followed by a replaced sentence and its replacement."""
    pieces, cursor, chosen = [], 0, pair["chosen"]
    for injection in pair["injections"]:
        start, end = injection["chosen_span"]
        pieces.append(injection | {"shared": chosen[cursor:start], "original": chosen[start:end]})
        cursor = end
    return [*pieces, {"shared": chosen[cursor:]}]


def _curve(losses: list[float]) -> Record:
    finite = [loss for loss in losses if math.isfinite(loss)]
    width = max(1, math.ceil(len(finite) / MOST_POINTS))
    parts = [finite[first : first + width] for first in range(0, len(finite), width)]
    means = [sum(part) / len(part) for part in parts]
    top = max([*means, math.log(2)])
    points = [
        f"{n * CHART_WIDTH / max(1, len(means) - 1):.1f},{(1 - mean / top) * CHART_HEIGHT:.1f}"
        for n, mean in enumerate(means)
    ]
    return {
        "points": " ".join(points),
        "top": top,
        "steps": len(losses),
        "first": losses[0],
        "last": losses[-1],
        "width": CHART_WIDTH,
        "height": CHART_HEIGHT,
    }
