"""What one table or figure needs: which runs, how far, on which benchmarks, and what besides."""

from collections.abc import Callable
from dataclasses import dataclass, field

from apasi.errors import UserError
from apasi.plan.experiments import experiments, run_of
from apasi.plan.run import Run
from apasi.plan.specs import Plan
from apasi.records.files import Record
from apasi.records.spec import Spec

# What a study scores in place of a benchmark that it lacks.
STAND_INS = {"chair": ["chair-dev"], "pope": ["pope-style", "pope-style-dev"]}
FALLBACK = ["chair_s", "chair_i"]
OF_PAIRS = ("sizes", "pipeline", "variants")
OF_SETTINGS = ("prompts", "settings")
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


def columns_for(names: list[str], scored: list[str]) -> list[Record]:
    """Those of the paper's columns that the study has, or has a stand-in for."""
    found = []
    for name in names:
        column = {"name": name, "lower": False} | experiments()["columns"][name]
        wanted = column["benchmark"]
        if benchmark := next(
            (b for b in [wanted, *STAND_INS.get(wanted, [])] if b in scored), None
        ):
            label = column["label"] if benchmark == wanted else f"{column['label']} ({benchmark})"
            found.append(
                column | {"benchmark": benchmark, "label": label, "own": benchmark == wanted}
            )
    return found


def plan_target(name: str, plan: Plan, group_of: Callable[[str], Group | None]) -> Unit:
    target, base = experiments()["targets"][name], group_of("base")
    assert base is not None
    kind, scored, asked = (
        target["kind"],
        list(base.first.evaluation.tests),
        target.get("columns", []),
    )
    columns = columns_for(asked, scored)
    known = {column["name"] for column in columns if column["own"]}
    lacking = [experiments()["columns"][column]["label"] for column in asked if column not in known]
    if asked and not columns:
        columns = columns_for(FALLBACK, scored)
    benchmarks = frozenset(
        column["benchmark"] for column in columns + columns_for(FALLBACK, scored)
    )
    unit, rows = Unit([]), dict[str, Record | None]()

    def analysis(spec: Spec) -> str:
        unit.analyses.append(spec)
        return str(spec.folder)

    for label, model in target.get("rows", {}).items():
        rows[label] = None
        if (group := group_of(run_of(model))) is None:
            continue
        run, at = group.first, 0 if model.endswith("/0") else group.last_iteration
        if not (at or model.endswith("/0")):
            raise UserError(
                f"{name} shows a trained model, and the run {model} has no `inject.rates`. "
                "Give it one."
            )
        paper = experiments()["published"].get(model, {}) if group.comparable else {}
        own: dict[str, str] = {}
        rows[label] = row = {"group": run_of(model), "at": at, "paper": paper, "own": own}
        row |= {"comparable": group.comparable, "departures": group.departures}
        row["seeds"] = len(group.runs)
        if kind in OF_SETTINGS:
            row |= {key: run.settings[key] for key in ("model", "data", "train")}
        elif kind in OF_PAIRS:
            own |= {role: analysis(spec) for role, spec in run.first_pairs().items()}
        elif kind == "logps":
            own[kind] = analysis(run.logps())
        elif kind == "pdm":
            own[kind] = analysis(run.pdm(at))
        else:
            unit.demands.append(Demand(run_of(model), at, benchmarks if asked else frozenset()))
        if kind in ("cooccurrence", "cloud") and columns:
            own["graph"] = analysis(run.chair_graph())
        if kind == "cost" and (features := run.jobs.seeing(run.photos).get("features")):
            own["features"] = features.path  # a cache, which is not made again just to be timed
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
    unit.shown |= {"asked": asked, "comparable": base.comparable}
    return unit


def _without(sentence: int, whole: Spec, plan: Plan) -> Spec:
    return plan.add(
        "score", whole.settings | {"without_sentence": sentence}, whole.inputs, whole.hints
    )
