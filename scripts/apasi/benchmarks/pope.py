"""POPE (Li et al., 2023), in the version that LLaVA pins."""

import re
from collections.abc import Iterator
from typing import ClassVar

from apasi.benchmarks.base import Benchmark, Files, Judge
from apasi.benchmarks.intervals import WHOLE, Tally, ratio
from apasi.records.files import Record
from apasi.records.source import GITHUB, VAL2014, PhotoSet, Source
from apasi.records.tables import read_rows

FOLDER = f"{GITHUB}/AoiDragon/POPE/e3e39262c85a6a83f26cf5094022a782cb0df58d/output/coco"
CHECKSUMS = {
    "random": "c16b65d2df6d70bb0814c8a4375833d39cdb09928fd936d3fc546491efa37f35",
    "popular": "5b16653023bf4f64d57eb0d168259de6627f5cde7538b85ebed3cc33034aa6cc",
    "adversarial": "1d8f0906a9b50c05640f6f23abfac97523be2a1bed28f7eadc63b811699b2d26",
}
# LLaVA numbers the three files' questions apart.
OFFSETS = {"adversarial": 0, "random": 10_000_000, "popular": 20_000_000}
LABELS = {"yes": "yes", "no": "no"}
YES = re.compile(r"\byes\b", re.IGNORECASE)


def reading(text: str, parser: str) -> str:
    """APASI's parser does not cut the text at its first full stop."""
    words = (text if parser == "apasi" else text.split(".")[0]).replace(",", "").split(" ")
    return "no" if {"No", "no", "not"} & set(words) else "yes"


class Pope(Benchmark):
    photos: ClassVar[PhotoSet | None] = VAL2014
    photo_count, work = 500, 1000

    def question_files(self) -> Files:
        names = {split: f"coco_pope_{split}.json" for split in CHECKSUMS}
        return {
            split: Source(f"pope/llava_pinned/{name}", f"{FOLDER}/{name}", CHECKSUMS[split])
            for split, name in names.items()
        }

    def _questions(self) -> Iterator[Record]:
        for split in CHECKSUMS:
            for row in read_rows(self.files[split], ["question_id"]):
                yield {
                    "id": str(OFFSETS[split] + int(row["question_id"])),
                    "photo": row["image"].strip(),
                    "question": row["text"],
                    "category": split,
                    "label": LABELS[row["label"].strip().lower()],
                }

    def marked(self, rows: list[Record], judge: Judge | None) -> list[Record]:
        def mark(row: Record) -> Record:
            read = reading(row["text"], self.settings["parser"])
            # The parser takes whatever it does not know for a yes.
            unparsed = read == "yes" and not YES.search(row["text"])
            return row | {"read": read, "correct": read == row["label"], "unparsed": unparsed}

        return [mark(row) for row in rows]

    def tallies(self, rows: list[Record]) -> Iterator[tuple[str, Tally]]:
        for row in rows:
            said, true = row["read"] == "yes", row["label"] == "yes"
            counts = {"n": 1, "correct": said == true, "said": said, "true": true}
            yield row["photo"], {WHOLE: {"n": 1}, row["category"]: counts | {"both": said & true}}

    def metrics(self, sums: Tally) -> Tally:
        splits = {
            split: {
                "f1": 100 * ratio(2 * s["both"], s["said"] + s["true"]),
                "accuracy": 100 * ratio(s["correct"], s["n"]),
                "precision": 100 * ratio(s["both"], s["said"]),
                "recall": 100 * ratio(s["both"], s["true"]),
                "yes_ratio": 100 * ratio(s["said"], s["n"]),
            }
            for split, s in sums.items()
            if split != WHOLE
        }
        found = list(splits.values())
        return {
            WHOLE: {name: sum(s[name] for s in found) / len(found) for name in found[0]}
        } | splits

    def notes(self) -> list[str]:
        if self.settings["parser"] == "apasi":
            return ['Read with the APASI paper\'s parser, which takes "No." for a yes.']
        return []
