"""Pairs and answers as marked text, for the page and the figures alike."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from PIL import Image

from apasi.records.files import Record, stream_jsonl
from apasi.records.pixels import as_a_viewer_shows
from apasi.report.estimates import Results, untuned
from apasi.triples.rows import OPEN

PLAIN, CORRECT, WRONG, REMOVED, INJECTED = "plain", "correct", "wrong", "removed", "injected"
Pieces = list[tuple[str, str]]  # text, and its mark


def records_in(folder: str, name: str = "pairs") -> Iterator[Record]:
    """One at a time, since there can be 130,000."""
    return stream_jsonl(Path(folder, f"{name}.jsonl"))


def _marked(text: str, marks: Iterable[tuple[list[int], str]]) -> Pieces:
    pieces, cursor = [], 0
    for (start, end), mark in marks:
        start = max(start, cursor)  # a denied word can also be a repeated one
        pieces += [(text[cursor:start], PLAIN), (text[start:end], mark)]
        cursor = max(end, cursor)
    return [piece for piece in [*pieces, (text[cursor:], PLAIN)] if piece[0]]


def side_of(pair: Record, side: str) -> Pieces:
    mark = REMOVED if side == "chosen" else INJECTED
    return _marked(
        pair[side], ((injection[f"{side}_span"], mark) for injection in pair["injections"])
    )


def objects_of(answer: Record) -> Pieces:
    marks = (CORRECT if name in answer["truth"] else WRONG for name in answer["objects"])
    return _marked(answer["text"], zip(answer["spans"], marks, strict=True))


def doubts_in(checked: Record) -> Pieces:
    named = checked["named"]
    marks = [(span, WRONG if one["denied"] else CORRECT) for one in named for span in one["spans"]]
    return _marked(checked["original"], sorted(marks))


def checklist_sides(record: Record) -> dict[str, Pieces]:
    items = ((span, CORRECT) for span in record["items"][:-1])
    return {
        "Encouraged": _marked(record["text"], items),
        "Discouraged": _marked(record["original"], ((at, WRONG) for at in record["discouraged"])),
    }


def before_and_after(
    row: Record, benchmark: str, results: Results, most: int
) -> list[tuple[Record, Record]]:
    """In the photos' order, those where either answer hallucinates first. That favours neither."""
    before, after = (
        records_in(results.seeds(r)[0][benchmark], "judged") for r in (untuned(row), row)
    )
    wrong, right = [], list[tuple[Record, Record]]()
    for both in zip(before, after, strict=True):
        if any(answer["hallucinated"] for answer in both):
            wrong.append(both)
        elif len(right) < most:
            right.append(both)
        if len(wrong) == most:
            break
    return [*wrong, *right][:most]


def open_answers(rows: Record, benchmark: str, results: Results) -> list[dict[str, Record]]:
    """For each open question that they all were asked, each row's marked answer by its label."""
    found: dict[tuple[str, ...], Record] = defaultdict(dict)
    for label, row in rows.items():
        folder = results.seeds(row)[0].get(benchmark)
        for answer in results.records(folder, "judged") if folder else []:
            if answer["form"] == OPEN:
                found[answer["id"], answer["question"], answer["reference"]][label] = answer
    return [answers for answers in found.values() if len(answers) == len(rows)]


def marked_answer(answer: Record) -> Pieces:
    return [(answer["text"], {True: CORRECT, False: WRONG, None: PLAIN}[answer["correct"]])]


def claims_in(example: Record) -> Pieces:
    spans = sorted([claim["start"], claim["end"]] for claim in example["claims"])
    return _marked(example["answer"], ((span, CORRECT) for span in spans))


def thumbnail(path: str, side: int) -> Image.Image | None:
    """None for a photo that has been purged or moved, which is no reason to have no report."""
    try:
        return as_a_viewer_shows(Path(path).read_bytes(), side)
    except Exception:  # each decoder has errors of its own
        return None
