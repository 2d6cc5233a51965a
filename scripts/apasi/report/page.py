"""report.html: one page that needs no other file."""

import json
import math
import re
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import jinja2
import yaml
from PIL import Image

from apasi import __version__
from apasi.records.files import Record, read_json
from apasi.records.provenance import FILE
from apasi.report import browser, verdict
from apasi.report.cost import cost_of
from apasi.report.estimates import Results
from apasi.report.grids import Grid
from apasi.report.notes import which
from apasi.report.table import by_model, shown
from apasi.report.tables import labels_of, pairs_folder

MOST_POINTS = 200
CHART_WIDTH, CHART_HEIGHT = 400, 100
MOST_MODELS = 80  # in the tables of all scores; a large sweep has the rest in scores.csv
TERMS = {
    "cross_entropy": "Cross-entropy",
    "unlikelihood": "Unlikelihood",
    "contradiction": "Expected contradictions",
    "indicator": "Likeliest contradictions",
}


def heading(name: str, target: Record) -> str:
    number = re.fullmatch(r"(table|figure)(\d+)", name)
    return (f"{number[1].title()} {number[2]}. " if number else "") + target["title"]


def render(
    view: Record,
    results: Results,
    rows: list[Record],
    notes: dict[str, list[str]],
    grids: dict[str, Grid],
    figures: dict[str, Path],
) -> str:
    runs, targets = view["runs"], view["targets"]
    # A run's first seed has its name, and stands for the others in curves and samples.
    first = {name: run for name, run in runs.items() if name == run["group"]}
    last = {n: {"group": n, "at": len(r["iterations"]) - 1, "own": {}} for n, r in first.items()}
    tuned = {name: row for name, row in last.items() if row["at"]}

    def scored_in(wanted: str) -> dict[str, tuple[Record, str]]:
        """The tuned models that have this column, each with its benchmark's name."""
        columns = ((name, column) for name in tuned for column in first[name]["columns"])
        return {name: (tuned[name], c["benchmark"]) for name, c in columns if c["name"] == wanted}

    iterations, checks = _iterations(first), _checks(first)
    claims = [
        verdict.of_claim(claim, target, results) | {"target": name}
        for name, target in targets.items()
        for claim in target.get("claims", [])
    ]
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("apasi.report", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return pages.get_template("report.html").render(
        study=view["study"],
        paper=view["paper"],
        version=__version__,
        remarks=view["remarks"],
        is_demo=any(run["settings"]["data"]["source"] == "demo" for run in runs.values()),
        comparable=any(one["comparable"] for one in [*runs.values(), *targets.values()]),
        changes={n: verdict.of_run(row, first[n]["columns"], results) for n, row in tuned.items()},
        seeds={name: len(results.seeds(row)) for name, row in last.items()},
        claims=sorted(claims, key=lambda claim: claim["outcome"].value),
        departures=_departures(
            {row["group"]: row for t in targets.values() for row in t["rows"].values() if row}
            | first
        ),
        headings={name: heading(name, target) for name, target in targets.items()},
        grids=grids,
        figures={name: browser.embedded(Image.open(p), quality=80) for name, p in figures.items()},
        tables={
            b: dict(list(models.items())[:MOST_MODELS])
            for b, models in by_model(_once(rows, runs)).items()
        },
        most_models=MOST_MODELS,
        shown=shown,
        notes=notes,
        trainings={n: _training(roles) for n, roles in iterations.items() if "train" in roles},
        pairs=browser.pair_sets(
            {n: pairs_folder(r) for n, r in iterations.items() if r.keys() & {"inject", "pairs"}}
        ),
        examples=browser.example_sets(
            {n: roles["examples"] for n, roles in iterations.items() if "examples" in roles}
        ),
        checklists=browser.checklist_sets(
            {n: roles["edit"] for n, roles in iterations.items() if "edit" in roles}
        ),
        doubts=browser.doubt_sets(checks),
        cuts={name: read_json(Path(folder, "cut.json")) for name, folder in checks.items()},
        answers=browser.answer_sets(scored_in("chair_s"), results),
        labels={
            name: labels_of(results.seeds(row)[0][benchmark], results)
            for name, (row, benchmark) in scored_in("chair_s").items()
        },
        questions=browser.question_sets(scored_in("open"), results),
        origins=_origins(first),
        settings={
            n: yaml.safe_dump(r["settings"], sort_keys=False, allow_unicode=True)
            for n, r in first.items()
        },
    )


def _iterations(runs: Record) -> dict[str, Record]:
    """Each iteration's results, once, under the first run that has them."""
    found: dict[str, tuple[str, Record]] = {}
    for name, run in runs.items():
        for number, roles in enumerate(run["iterations"][1:], 1):
            made = str([roles.get(role) for role in ("train", "adapter")])
            found.setdefault(made, (f"{name}, iteration {number}", roles))
    return dict(list(found.values())[:MOST_MODELS])


def _checks(runs: Record) -> dict[str, str]:
    """The self-check of each set of held-out answers, once."""
    found: dict[str, str] = {}
    for name, run in runs.items():
        for number, roles in enumerate(run["iterations"]):
            for role, folder in roles.items():
                if role.endswith(" check"):
                    found.setdefault(folder, f"{name}, iteration {number}, {role.split()[0]}")
    return {name: folder for folder, name in list(found.items())[:MOST_MODELS]}


def _once(rows: list[Record], runs: Record) -> list[Record]:
    """Runs share their untuned model, which need not be shown for each."""
    owners: dict[str, str] = {}

    def owner(row: Record) -> str:
        return owners.setdefault(runs[row["run"]]["iterations"][0][row["benchmark"]], row["run"])

    return [row for row in rows if row["iteration"] or owner(row) == row["run"]]


def _departures(runs: Record) -> list[Record]:
    found: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for name, run in runs.items():
        for one in run["departures"]:
            values = (
                one[side] if isinstance(one[side], str) else json.dumps(one[side])
                for side in ("ours", "paper")
            )
            found[one["key"], *values].append(name)
    return [
        {
            "key": key,
            "ours": ours,
            "paper": paper,
            "runs": which(names, runs),
        }
        for (key, ours, paper), names in found.items()
    ]


def _training(roles: Record) -> Record:
    training = read_json(Path(roles["train"], "training.json"))
    steps = training["steps"]
    data = roles.get("examples") or roles.get("edit") or pairs_folder(roles)
    tenth = math.ceil(len(steps) / 10)
    return {
        "counts": read_json(Path(data, "counts.json")),
        "logps": training.get("logps"),
        "curve": _curve([step["loss"] for step in steps]),
        "terms": {
            words: [fmean(step[term] for step in part) for part in (steps[:tenth], steps[-tenth:])]
            for term, words in TERMS.items()
            if term in steps[0]
        },
    }


def _origins(runs: Record) -> list[Record]:
    """What made each result that took a model."""
    found: dict[str, Record] = {}
    for name, run in list(runs.items())[:MOST_MODELS]:
        for number, roles in enumerate(run["iterations"]):
            for role, folder in roles.items():
                if folder not in found and (cost := cost_of(folder)):
                    made = read_json(Path(folder, FILE))
                    if made["model"]:
                        process = made["processes"][-1]
                        place = {"run": name, "iteration": number, "role": role, "folder": folder}
                        found[folder] = place | cost | {"model": made["model"], "process": process}
    return list(found.values())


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
