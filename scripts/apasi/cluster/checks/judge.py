"""Whether each judge that the study still needs has a key, and answers."""

from pathlib import Path

from apasi.benchmarks.base import Call
from apasi.cluster.checks import Unsure
from apasi.cluster.launch import Launch
from apasi.errors import UserError
from apasi.plan.scores import unjudged
from apasi.scoring.judge import CachedJudge


def judges(launch: Launch) -> str:
    """Makes one call of a few tokens to each."""
    for model, endpoint in (needed := launch.judges()):
        if (
            refusal := CachedJudge(model, endpoint, Path())
            .ask(Call("Say yes.", 0.0, 3))
            .get("refused")
        ):
            raise UserError(f"The judge {model} refuses a short call: {refusal} Choose another.")
    lines = [f"{model} answers." for model, _ in needed]
    if remark := unjudged(launch.pending()):
        raise Unsure("\n".join([*lines, remark]))
    return "\n".join(lines) or "No judge is needed."
