"""Whether each judge that the study still needs has a key, and answers."""

from pathlib import Path

from apasi.benchmarks.base import Call
from apasi.cluster.checks import Unsure
from apasi.cluster.launch import Launch
from apasi.errors import UserError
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
    unjudged = {
        spec.settings["benchmark"]
        for spec in launch.pending()
        if spec.stage == "score" and "runs" in spec.settings and not spec.settings["judge"]
    }
    lines = [f"{model} answers." for model, _ in needed]
    if unjudged:
        names = " and ".join(sorted(unjudged))
        raise Unsure(
            "\n".join([*lines, f'{names} will be "not judged". Set `judge.model` for them.'])
        )
    return "\n".join(lines) or "No judge is needed."
