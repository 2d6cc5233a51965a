"""The spec of one benchmark's scores, for a study and for `apasi score` alike."""

from functools import cache
from pathlib import Path

from apasi import benchmarks
from apasi.benchmarks.sheet import SHEET, read_marks
from apasi.plan import sources
from apasi.plan.specs import Plan
from apasi.records.files import Record
from apasi.records.spec import Input, Spec


def plan_score(
    plan: Plan, name: str, settings: Record, judge: Record, inputs: dict[str, Input]
) -> Spec:
    """`inputs` are its questions or labels, and any answers."""
    benchmark = benchmarks.load(name, settings)
    sheets = _sheets(plan, settings.get("sheets", []))
    settings = {key: value for key, value in settings.items() if key != "sheets"}
    model = (settings["judge"] or judge["model"]) if benchmark.uses_judge and not sheets else None
    inputs = inputs | sheets | sources.inputs(plan, benchmark.scoring_files(judged=bool(model)))
    if normaliser := benchmark.normaliser():
        inputs |= sources.language_data(plan, normaliser)
    # The judge's name decides the score; its address, which may change with every launch, does not.
    endpoint = {key: value for key, value in judge.items() if key != "model"}
    settings = settings | {"benchmark": name, "judge": model}
    return plan.add("score", settings, inputs, {"judge": endpoint})


def _sheets(plan: Plan, named: str | list[str]) -> dict[str, Input]:
    """People's marks enter the key by their content, whatever their names and order."""
    paths = (
        Path(name).expanduser().absolute()
        for name in ([named] if isinstance(named, str) else named)
    )
    sheets = {f"{SHEET} {file.identity}": file for file in map(plan.own_file, paths)}
    _check(tuple(sheets.values()))
    return sheets


@cache
def _check(sheets: tuple[Input, ...]) -> None:
    """Before anything is queued, and once for all of a study's scores."""
    read_marks(Path(sheet.path) for sheet in sheets)


def unjudged(specs: list[Spec]) -> str | None:
    """A remark, if any of these needs a judge and has none."""
    scores = (spec.settings for spec in specs if spec.stage == "score")
    names = " and ".join(sorted({s["benchmark"] for s in scores if "runs" in s and not s["judge"]}))
    return f'{names} will be "not judged". Set `judge.model`, now or later.' if names else None
