"""The spec of one benchmark's scores, for a study and for `apasi score` alike."""

from apasi import benchmarks
from apasi.plan import sources
from apasi.plan.specs import Plan
from apasi.records.files import Record
from apasi.records.spec import Input, Spec


def plan_score(
    plan: Plan, name: str, settings: Record, judge: Record, inputs: dict[str, Input]
) -> Spec:
    """`inputs` are its questions or labels, and any answers."""
    benchmark = benchmarks.load(name, settings)
    model = (settings["judge"] or judge["model"]) if benchmark.uses_judge else None
    inputs = inputs | sources.inputs(plan, benchmark.scoring_files(judged=bool(model)))
    if normaliser := benchmark.normaliser():
        inputs |= sources.language_data(plan, normaliser)
    # The judge's name decides the score; its address, which may change with every launch, does not.
    endpoint = {key: value for key, value in judge.items() if key != "model"}
    settings = settings | {"benchmark": name, "judge": model}
    return plan.add("score", settings, inputs, {"judge": endpoint})


def unjudged(specs: list[Spec]) -> str | None:
    """A remark, if any of these needs a judge and has none."""
    scores = (spec.settings for spec in specs if spec.stage == "score")
    names = " and ".join(sorted({s["benchmark"] for s in scores if "runs" in s and not s["judge"]}))
    return f'{names} will be "not judged". Set `judge.model`, now or later.' if names else None
