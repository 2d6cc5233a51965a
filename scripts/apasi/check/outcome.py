"""Gathers the `check` stage: its cut, and each answer as the check would edit it."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from apasi.check.edits import without
from apasi.progress import log
from apasi.records.files import Record, write_json, write_jsonl

CHECKED, CUT = "checked.jsonl", "cut.json"
KINDS = ("named", "guides")
FEWEST = 20  # of each kind. Among fewer, one stray score can put the cut above nearly every name.


def cut_between(named: list[float], guides: list[float]) -> float:
    """The score that best tells named objects from guides, with equal weight for the two kinds.

    It needs no labels. Each kind is a mixture of present and absent objects, and mixing only scales
    the gap between their shares below a cut. So the widest gap lies where it would with labels.
    """
    if min(len(named), len(guides)) < FEWEST:
        return 0.0  # the model's own word
    scores = np.union1d(named, guides)
    cuts = np.append(scores[0] - 1, (scores[1:] + scores[:-1]) / 2)
    below = [np.searchsorted(np.sort(kind), cuts) / len(kind) for kind in (guides, named)]
    return float(cuts[np.argmax(below[0] - below[1])])


def write_checked(records: Callable[[], Iterable[Record]], folder: Path) -> None:
    """The records are read twice, so that only their scores are ever all in memory."""
    scores: dict[str, list[float]] = {kind: [] for kind in KINDS}
    for record in records():
        for kind in KINDS:
            scores[kind] += [one["score"] for one in record[kind]]
    cut = cut_between(*scores.values())
    counts = {
        kind: {"asked": len(found), "denied": sum(score < cut for score in found)}
        for kind, found in scores.items()
    }
    log.info("The self-check's cut is %.2f: %s", cut, counts)
    median = float(np.median(scores["named"] or [cut]))
    # Before the answers have their name, which marks the shards as gathered.
    write_json(folder / CUT, {"cut": cut, "median": median} | counts)
    write_jsonl(folder / CHECKED, (_edited(record, cut) for record in records()))


def _edited(record: Record, cut: float) -> Record:
    judged = {
        kind: [one | {"denied": one["score"] < cut} for one in record[kind]] for kind in KINDS
    }
    denied = [span for name in judged["named"] if name["denied"] for span in name["spans"]]
    text = record["text"]
    return record | judged | {"original": text, "text": without(text, record["finished"], denied)}
