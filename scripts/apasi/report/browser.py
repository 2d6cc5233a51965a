"""The pairs and answers that the page shows: the first of each set, as many as its size allows."""

import base64
import io
from collections.abc import Iterable, Iterator
from functools import cache
from html import escape
from itertools import islice

from PIL import Image

from apasi.records.draws import generator
from apasi.records.files import Record
from apasi.report import samples
from apasi.report.estimates import Results, untuned

PIXELS, MOST_A_SET = 200, 40
PAIRS_BYTES, ANSWERS_BYTES, CHECKS_BYTES = 3 * 10**6, 2 * 10**6, 10**6
MARKUP_BYTES = 40  # around a piece of text


@cache
def _photo(path: str) -> str | None:
    image = samples.thumbnail(path, PIXELS)
    return embedded(image, quality=60) if image else None


def embedded(image: Image.Image, quality: int) -> str:
    """WebP in base64, since figures with photos take megabytes as PNG."""
    image.convert("RGB").save(content := io.BytesIO(), "WEBP", quality=quality)
    return base64.b64encode(content.getvalue()).decode()


def _within(cards: Iterable[Record], size: float) -> Iterator[Record]:
    for card in islice(cards, MOST_A_SET):
        pieces = [text for side in card["sides"].values() for text, _ in side]
        size -= len(card["photo"] or "") + sum(
            len(escape(t).encode()) + MARKUP_BYTES for t in [card["caption"], *pieces]
        )
        if size < 0:
            return
        yield card


def _sharing(sets: dict[str, Iterable[Record]], size: int) -> dict[str, list[Record]]:
    return {name: list(_within(cards, size / len(sets))) for name, cards in sets.items()}


def pair_sets(folders: dict[str, str]) -> dict[str, list[Record]]:
    def card(pair: Record) -> Record:
        guides = ", ".join(
            injection["guide"] for injection in pair["injections"] if injection["guide"]
        )
        return {
            "photo": _photo(pair["image"]),
            "caption": f"{_name(pair)}: {pair['prompt']}" + f" Guides: {guides}." * bool(guides),
            "sides": {side.title(): samples.side_of(pair, side) for side in ("chosen", "rejected")},
        }

    return _sharing({n: map(card, samples.records_in(f)) for n, f in folders.items()}, PAIRS_BYTES)


def answer_sets(rows: dict[str, tuple[Record, str]], results: Results) -> dict[str, list[Record]]:
    """`rows` has each run's last model, and the name under which it has CHAIR's scores."""

    def card(answers: tuple[Record, Record]) -> Record:
        before, after = answers
        return {
            "photo": _photo(before["image"]),
            "caption": f"{_name(before)}. Labelled: {', '.join(before['truth']) or 'nothing'}.",
            "sides": {"Untuned": samples.objects_of(before), "Tuned": samples.objects_of(after)},
        }

    found = {
        name: samples.before_and_after(*shown, results, MOST_A_SET) for name, shown in rows.items()
    }
    return _sharing({name: map(card, both) for name, both in found.items()}, ANSWERS_BYTES)


def checklist_sets(folders: dict[str, str]) -> dict[str, list[Record]]:
    def card(record: Record) -> Record:
        return {
            "photo": _photo(record["image"]),
            "caption": f"{_name(record)}: {record['prompt']}",
            "sides": samples.checklist_sides(record),
        }

    found = {name: samples.records_in(folder, "checklists") for name, folder in folders.items()}
    return _sharing({name: map(card, records) for name, records in found.items()}, CHECKS_BYTES)


def doubt_sets(folders: dict[str, str]) -> dict[str, list[Record]]:
    """The answers in which the self-check denies an object."""

    def cards(folder: str) -> Iterator[Record]:
        for checked in samples.records_in(folder, "checked"):
            if denied := [one["word"] for one in checked["named"] if one["denied"]]:
                yield {
                    "photo": _photo(checked["image"]),
                    "caption": f"{_name(checked)}. Doubtful: {', '.join(denied)}.",
                    "sides": {"Answer": samples.doubts_in(checked)},
                }

    return _sharing({name: cards(folder) for name, folder in folders.items()}, CHECKS_BYTES)


def example_sets(folders: dict[str, str]) -> dict[str, list[Record]]:
    def card(example: Record) -> Record:
        anchors = " ".join(example["anchors"]) or "No anchor."
        sides = {
            "Prompt": [(example["prompt"], samples.PLAIN)],
            "Answer": samples.claims_in(example),
        }
        return {
            "photo": "",
            "caption": f"{example['triple']}, {example['kind']}: {anchors}",
            "sides": sides,
        }

    found = {name: samples.records_in(folder, "examples") for name, folder in folders.items()}
    return _sharing({name: map(card, examples) for name, examples in found.items()}, PAIRS_BYTES)


def question_sets(rows: dict[str, tuple[Record, str]], results: Results) -> dict[str, list[Record]]:
    """`rows` has each run's last model, and the name under which it has VHTest's scores."""

    def card(answers: dict[str, Record]) -> Record:
        one = answers["Tuned"]
        return {
            "photo": _photo(one["image"]),
            "caption": f"{one['type']}: {one['question']} Reference: {one['reference']}",
            "sides": {label: samples.marked_answer(answer) for label, answer in answers.items()},
        }

    def cards(row: Record, benchmark: str) -> Iterable[Record]:
        found = samples.open_answers({"Untuned": untuned(row), "Tuned": row}, benchmark, results)
        # A fixed draw, since a file's questions come type by type.
        return map(card, generator("questions").sample(found, min(len(found), MOST_A_SET)))

    return _sharing({name: cards(*shown) for name, shown in rows.items()}, ANSWERS_BYTES)


def _name(sample: Record) -> str:
    return sample["image"].rpartition("/images/")[2].rpartition("/mirror/")[2]
