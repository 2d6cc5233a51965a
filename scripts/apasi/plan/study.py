"""A study as specs: the runs and targets that were asked for, and the view that shows them."""

import sys
from collections.abc import Iterable, Sequence
from contextlib import nullcontext, suppress
from functools import cache, partial

from apasi.errors import UserError
from apasi.plan.apasi_run import ApasiRun
from apasi.plan.checklist_run import ChecklistRun
from apasi.plan.config import Study
from apasi.plan.experiments import ALL, EVERYTHING, expanded, experiments, runs_of
from apasi.plan.gvf_run import GvfRun
from apasi.plan.protocol import compared_with_paper
from apasi.plan.run import Run
from apasi.plan.scores import unjudged
from apasi.plan.specs import Plan
from apasi.plan.targets import Demand, Group, Unit, columns_for, plan_target
from apasi.progress import log
from apasi.records.files import Record
from apasi.records.spec import Spec

RUNS: dict[str, type[ApasiRun | GvfRun]] = {
    "apasi": ApasiRun,
    "checklist": ChecklistRun,
    "gvf": GvfRun,
}


def plan_study(
    study: Study,
    plan: Plan,
    image: Spec | None = None,
    targets: Sequence[str] = (),
    shown_before: Sequence[str] = (),
) -> Spec:
    """Add the specs to the plan, and return that of the view, which needs the rest.

    The study's own runs are asked for by no `targets`, or by all. They and the targets shown
    before also stay in the view as long as they cost no further job of a model.
    """
    paper, group_of = study.paper, cache(partial(_group, study, plan, image))
    asked = named = expanded(targets, paper)
    with_own = not named or not {ALL, EVERYTHING}.isdisjoint(targets)
    if with_own:
        main = {name: set(runs_of(paper["targets"][name])) for name in paper["main"]}
        asked = named + [name for name, runs in main.items() if runs <= study.groups.keys()]
    earlier = [name for name in shown_before if name in paper["targets"]]
    own = {name: Unit([Demand(name, sys.maxsize, None)]) for name in study.groups}
    planned = {}
    for name in expanded([*asked, *earlier], paper):
        # A target that was not asked for again is no reason to stop.
        with nullcontext() if name in named else suppress(UserError):
            planned[name] = plan_target(name, paper, plan, group_of)
    planned = {name: unit for name, unit in planned.items() if name in named or not unit.is_empty}
    units = [*own.values(), *planned.values()]
    groups = {d.group: g for unit in units for d in unit.demands if (g := group_of(d.group))}

    def model_jobs(units: Iterable[Unit]) -> set[str]:
        waiting = pending(plan, _specs(list(units), groups))
        return {spec.key for spec in waiting if "model" in spec.inputs}

    needed = model_jobs(
        [planned[name] for name in asked if name in planned] + [*own.values()] * with_own
    )
    kept = [unit for unit in units if model_jobs([unit]) <= needed]
    view = {
        "study": study.name,
        "paper": {key: paper[key] for key in ("name", "study")},
        "runs": {
            name: _shown(group, groups[group], name, iterations)
            for (group, name), iterations in _results(kept, groups).items()
        },
        "targets": {name: unit.shown for name, unit in planned.items() if unit in kept},
        "remarks": plan.mirror.remarks(),
    }
    for remark in [] if named else plan.mirror.unused():
        log.warning("%s", remark)
    spec = plan.add("view", view, {spec.key: spec.output() for spec in _specs(kept, groups)})
    if named or earlier:
        _keep_only(spec, plan)
    if lacking := unjudged(pending(plan, [spec])):
        log.warning("%s", lacking)
    return spec


def _group(study: Study, plan: Plan, image: Spec | None, name: str) -> Group | None:
    if not (seeds := study.experiment(name)):
        return None
    runs: dict[str, Run] = {
        run: RUNS[settings.get("recipe") or settings["method"]](plan, settings, image)
        for run, settings in seeds.items()
    }
    iterations = {name: run.iterations() for name, run in runs.items()}
    for run, found in iterations.items():
        for spec in (roles["train"] for roles in found if "train" in roles):
            spec.hints.setdefault("run", f"{study.name}/{run}")  # its name in TensorBoard and W&B
    return Group(runs, iterations, **compared_with_paper(name, seeds[name]))


def _results(
    units: list[Unit], groups: dict[str, Group]
) -> dict[tuple[str, str], list[dict[str, Spec]]]:
    """Each run's results by iteration and role, as far as the units ask for them."""
    found = {}
    for name, group in groups.items():
        if demands := [d for unit in units for d in unit.demands if d.group == name]:
            last = max(demand.iteration for demand in demands)
            for run, iterations in group.iterations.items():
                found[name, run] = [
                    _wanted(roles, group, [d for d in demands if d.iteration >= number])
                    for number, roles in enumerate(iterations[: last + 1])
                ]
    return found


def _wanted(roles: dict[str, Spec], group: Group, demands: list[Demand]) -> dict[str, Spec]:
    tests = set(group.first.evaluation.tests)
    unwanted = tests.difference(*(tests if d.benchmarks is None else d.benchmarks for d in demands))
    if unwanted:
        unwanted.add("overlap")  # it reads the photos of every benchmark
    return {role: spec for role, spec in roles.items() if role.split()[0] not in unwanted}


def _specs(units: list[Unit], groups: dict[str, Group]) -> list[Spec]:
    runs = _results(units, groups).values()
    shown = [spec for iterations in runs for roles in iterations for spec in roles.values()]
    return shown + [spec for unit in units for spec in unit.analyses]


def _shown(name: str, group: Group, run: str, iterations: list[dict[str, Spec]]) -> Record:
    settings = group.runs[run].settings
    paper = experiments(settings["method"])
    return {
        "group": name,
        "settings": {k: v for k, v in settings.items() if k not in ("execution", "judge")},
        "iterations": [{role: str(s.folder) for role, s in roles.items()} for roles in iterations],
        "columns": columns_for(paper, list(paper["columns"]), list(iterations[-1])),
        "comparable": group.comparable,
        "departures": group.departures,
    }


def pending(plan: Plan, wanted: list[Spec]) -> list[Spec]:
    """What must be made for these, in order. A purged cache that no job needs is not among it."""
    needed, found = {spec.key for spec in wanted}, []
    for spec in reversed(plan.specs.values()):
        if spec.key in needed and not spec.is_settled:
            needed.update(spec.upstream)
            found.append(spec)
    return found[::-1]


def _keep_only(view: Spec, plan: Plan) -> None:
    """What was planned only to be weighed leaves no trace in the store."""
    needed = {view.key}
    for spec in reversed(plan.specs.values()):
        if spec.key in needed:
            needed.update(spec.upstream)
    plan.specs = {key: spec for key, spec in plan.specs.items() if key in needed}
    plan.links = {path: target for path, target in plan.links.items() if path.parent.name in needed}
