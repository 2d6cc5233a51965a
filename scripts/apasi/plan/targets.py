"""What one table or figure needs: which runs, how far, on which benchmarks, and what besides."""

from collections.abc import Callable
from dataclasses import dataclass, field

from apasi.errors import UserError
from apasi.plan.evaluation import TAGGED
from apasi.plan.experiments import run_of
from apasi.plan.run import Run
from apasi.plan.specs import Plan
from apasi.records.files import Record
from apasi.records.spec import Spec

# What a study scores in place of a benchmark that it lacks.
STAND_INS = {
    "chair": ["chair-dev", "chair-model-labelled", "chair-model-labelled-dev"],
    "pope": ["pope-style", "pope-style-dev"],
}
# These stand in for whole tables, so a note names them, not each column.
ALIKE = {"vhtest": "vhtest-style", "vhtest-tagged": "vhtest-style-tagged"}
# The settings that a kind of table or figure shows.
SETTINGS = {"prompts": ["data"], "settings": ["model", "train"], "lambdas": ["gvf"]}
OF_SCORES = ("scores", "lambdas", "outcomes")
UNSCORED = ("prompts", "settings", "sizes", "pipeline", "variants", "logps", "pdm", "coverage")
ANALYSES = {
    "logps": {"benchmark": "logps", "metric": "gap", "label": "mean gap", "lower": True},
    "pdm": {
        "benchmark": "pdm",
        "metric": "mean",
        "label": "mean PDM-H",
        "lower": False,
        "digits": 3,
    },
}


@dataclass
class Group:
    """A run, once for each of its seeds."""

    runs: dict[str, Run]
    iterations: dict[str, list[dict[str, Spec]]]
    comparable: bool
    departures: list[Record]

    @property
    def first(self) -> Run:
        return next(iter(self.runs.values()))

    @property
    def last_iteration(self) -> int:
        return len(next(iter(self.iterations.values()))) - 1


@dataclass(frozen=True)
class Demand:
    group: str
    iteration: int  # and all before it
    benchmarks: frozenset[str] | None  # None for all


@dataclass(eq=False)
class Unit:
    """A target, or one of the study's own runs."""

    demands: list[Demand]
    analyses: list[Spec] = field(default_factory=list)
    shown: Record = field(default_factory=dict)  # what the report is told of a target

    @property
    def is_empty(self) -> bool:
        return self.shown["kind"] in OF_SCORES and not self.shown["columns"]


def columns_for(paper: Record, names: list[str], scored: list[str]) -> list[Record]:
    """Those of the paper's columns that the study has, or has a stand-in for."""
    found = []
    for name in names:
        column = {"name": name, "lower": False} | paper["columns"][name]
        wanted = column["benchmark"]
        alike = [wanted, ALIKE.get(wanted)]
        if benchmark := next((b for b in alike + STAND_INS.get(wanted, []) if b in scored), None):
            label = column["label"] + f" ({benchmark})" * (benchmark not in alike)
            found.append(
                column | {"benchmark": benchmark, "label": label, "own": benchmark in alike}
            )
    return found


def plan_target(
    name: str, paper: Record, plan: Plan, group_of: Callable[[str], Group | None]
) -> Unit:
    target, base = paper["targets"][name], group_of(paper["base"])
    assert base is not None
    kind, asked = target["kind"], target.get("columns", [])
    scored = list(base.first.evaluation.tests)
    columns, fallback = (columns_for(paper, names, scored) for names in (asked, paper["fallback"]))
    known = {column["name"] for column in columns if column["own"]}
    lacking = [paper["columns"][column]["label"] for column in asked if column not in known]
    if asked and not columns:
        columns = fallback
    unit, rows = Unit([]), dict[str, Record | None]()

    def analysis(spec: Spec) -> str:
        unit.analyses.append(spec)
        return str(spec.folder)

    # Nothing is trained for a table or figure that would have nothing to show.
    for label, model in target.get("rows", {}).items() if columns or kind not in OF_SCORES else []:
        rows[label] = None
        if (group := group_of(run_of(model))) is None:
            continue
        run, row = group.first, _row(name, model, group, paper)
        rows[label] = row
        row |= {key: run.settings[key] for key in SETTINGS.get(kind, [])}
        row["own"] = {role: analysis(spec) for role, spec in run.analyses(kind, row["at"]).items()}
        if kind not in UNSCORED:
            needed = (column["benchmark"] + row["suffix"] for column in columns + fallback)
            unit.demands.append(Demand(row["group"], row["at"], frozenset(needed if asked else [])))
        if kind == "cost" and (features := run.jobs.seeing(run.photos).get("features")):
            row["own"]["features"] = features.path  # a cache, not made again just to be timed
        if kind == "sentences" and columns:
            whole = next(iter(group.iterations.values()))[0][benchmark := columns[0]["benchmark"]]
            for sentence, figure in target["without"].items():
                rows[f"Without sentence {sentence}"] = row | {
                    "paper": {"chair_s": figure} if group.comparable else {},
                    "own": {benchmark: analysis(_without(sentence, whole, plan))},
                }
    if kind in ANALYSES:
        columns = [ANALYSES[kind] | {"name": kind, "own": True}]
        asked = [kind]
    unit.shown = target | {"rows": rows, "columns": columns, "lacking": lacking}
    unit.shown |= {"asked": asked, "comparable": base.comparable, "caveat": paper["caveat"]}
    return unit


def _row(target: str, model: str, group: Group, paper: Record) -> Record:
    at = 0 if model.endswith("/0") else group.last_iteration
    if not (at or model.endswith("/0")):
        raise UserError(
            f"{target} shows a trained model, and the run {model} has no `inject.rates`. "
            "Give it one."
        )
    for other in (one for one in group.departures if at and one["key"] == "recipe"):
        raise UserError(
            f"{target} would show the run {run_of(model)} as `recipe: {other['paper']}`, and it "
            f"has `recipe: {other['ours']}`. Give that recipe a run of another name."
        )
    return {
        "group": run_of(model),
        "at": at,
        "suffix": TAGGED * model.endswith("/tagged"),  # follows the names of its benchmarks
        "paper": paper["published"].get(model, {}) if group.comparable else {},
        "comparable": group.comparable,
        "departures": group.departures,
        "seeds": len(group.runs),
    }


def _without(sentence: int, whole: Spec, plan: Plan) -> Spec:
    return plan.add(
        "score", whole.settings | {"without_sentence": sentence}, whole.inputs, whole.hints
    )
