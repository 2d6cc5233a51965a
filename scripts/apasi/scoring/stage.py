"""The `questions` and `score` stages."""

from pathlib import Path

import numpy as np

from apasi import benchmarks
from apasi.benchmarks.base import ALL, Benchmark
from apasi.progress import log
from apasi.records.detections import MODEL_LABELLED
from apasi.records.files import Record, atomic, read_jsonl, write_json, write_jsonl
from apasi.records.spec import Spec
from apasi.scoring.judge import CachedJudge, Endpoint

ANSWERS = "answers"  # the roles of a score's answers start with this


def list_questions(spec: Spec) -> None:
    """Without their labels, which a job that runs a model has no use for."""
    write_jsonl(
        spec.folder / "questions.jsonl",
        (
            {key: row[key] for key in ("id", "photo", "question")} | {"part": row.get("part", ALL)}
            for row in benchmarks.of_spec(spec).questions()
        ),
    )


def score(spec: Spec) -> None:
    benchmark = benchmarks.of_spec(spec)
    paths = [spec.path(role) for role in spec.inputs if role.startswith(ANSWERS)]
    rows, scores = scored(benchmark, {str(path): read_jsonl(path) for path in paths}, spec)
    benchmark.save_submission(rows, spec.folder)
    write_jsonl(spec.folder / "judged.jsonl", rows)
    draws = {name: m.pop("draws") for name, m in scores["metrics"].items() if "draws" in m}
    with atomic(spec.folder / "draws.npz") as scratch, scratch.open("wb") as file:
        np.savez(file, **draws)
    write_json(spec.folder / "scores.json", scores)


def scored(
    benchmark: Benchmark, answers: dict[str, list[Record]], spec: Spec
) -> tuple[list[Record], Record]:
    """Each sample's record, and the scores."""
    name = spec.settings.get("judge")
    judge = name and CachedJudge(name, Endpoint(**spec.hints["judge"]), Path(spec.store, "judge"))
    rows = benchmark.marked(benchmark.joined(answers), judge or None)
    metrics = benchmark.scores(rows)
    counts = _counts(rows)
    if unparsed := counts.get("n_unparsed"):
        log.warning(
            "%d of %d answers, or a judge's replies to them, could not be read.",
            unparsed,
            len(rows),
        )
    metrics |= {name: dict.fromkeys(("value", "low", "high"), n) for name, n in counts.items()}
    if benchmark.uses_judge:
        metrics["judge"] = {"value": benchmark.marked_by() or _judge_name(rows, name)}
    if model := benchmark.labelled_by():
        metrics["labels"] = {"value": f"{MODEL_LABELLED} by {model}"}
    return rows, {"n": len(rows), "metrics": metrics, "notes": benchmark.notes_on(rows)}


def _counts(rows: list[Record]) -> dict[str, int]:
    """A count that the rows cannot tell is left out."""
    flags = {
        "n_empty": [not row["text"].strip() for row in rows if "text" in row],
        "n_unparsed": [row["unparsed"] for row in rows if "unparsed" in row],
        "n_no_rule": [row["no_rule"] for row in rows if "no_rule" in row],
        "n_cut_off": [not row["finished"] for row in rows if "finished" in row],
    }
    return {name: sum(found) for name, found in flags.items() if found}


def _judge_name(rows: list[Record], asked_for: str | None) -> str:
    """The name that was asked for, with the one that replied if that differs."""
    verdicts = [verdict for row in rows for verdict in row.get("verdicts", [])]
    replied = ", ".join(sorted({str(v["model"]) for v in verdicts if v["model"]}))
    if not asked_for:
        return replied or ("not recorded" if verdicts else "none")
    return asked_for if replied in ("", asked_for) else f"{asked_for} ({replied})"
