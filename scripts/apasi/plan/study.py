"""A study's runs as specs, and the view that shows them."""

from apasi.plan.config import Study
from apasi.plan.run import Run
from apasi.plan.specs import Plan
from apasi.progress import log
from apasi.records.files import Record
from apasi.records.spec import Input, Spec


def plan_study(study: Study, plan: Plan, image: Spec | None = None) -> Spec:
    """Add the study's specs to the plan, and return that of its view, which needs the rest."""
    runs: Record = {}
    shown: dict[str, Input] = {}
    for name, settings in study.runs.items():
        iterations = Run(plan, settings, image).iterations()
        runs[name] = {
            "settings": {k: v for k, v in settings.items() if k not in ("execution", "judge")},
            "iterations": [{role: str(s.folder) for role, s in t.items()} for t in iterations],
        }
        shown |= {spec.key: spec.output() for t in iterations for spec in t.values()}
    for remark in plan.mirror.unused():
        log.warning("%s", remark)
    view = {"study": study.name, "runs": runs, "remarks": plan.mirror.remarks()}
    return plan.add("view", view, shown)
