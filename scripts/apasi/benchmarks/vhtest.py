"""VHTest (Huang et al., 2024), or questions like its, on the triples that a study holds out."""

from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

import numpy as np

from apasi.benchmarks import answers, open_answers, vhtest_results
from apasi.benchmarks.base import Benchmark, Judge, Part
from apasi.benchmarks.intervals import WHOLE, Number, Tally, ratio, with_intervals
from apasi.benchmarks.judged import NOT_JUDGED
from apasi.benchmarks.open_answers import RULES
from apasi.benchmarks.sheet import PEOPLE, SHEET, read_marks
from apasi.records.files import Record, read_jsonl
from apasi.text import claims
from apasi.triples.official import read_workbooks
from apasi.triples.rows import OPEN, YES_NO

TEMPLATE = {"template": "llava_v1"}
ONLY_FOR_ASKING = ("untagged", "part", "section", "answer")
METRICS = ("open", "yes_no", "yes_share")


def reading(text: str) -> str | None:
    """The official rule, by which "Not sure" and "None" are a no."""
    return next((word for word in ("yes", "no") if text.strip().lower().startswith(word)), None)


class VHTest(Benchmark):
    on_triples: ClassVar[bool] = True
    uses_judge: ClassVar[bool] = True

    def parts(self) -> dict[str, Part]:
        longest, sampling = self.settings["max_new_tokens"], self.settings["temperature"]
        return {
            OPEN: Part("", longest, self.work, TEMPLATE | {"temperature": sampling}),
            YES_NO: Part(self.settings["suffix"], longest, self.work, dict(TEMPLATE)),
        }

    def _questions(self) -> Iterator[Record]:
        for row in self._triples():
            asked = claims.tagged(row["question"]) if self.settings["tags"] else row["question"]
            yield row | {"question": asked, "untagged": row["question"], "part": row["form"]}

    def _triples(self) -> list[Record]:
        if "triples" in self.files:
            return read_jsonl(self.files["triples"])
        # Anyone's answers may be to some of the official images, and in only one form.
        rows = read_workbooks(self.files)
        return [row | {"section": f"{row['form']} {row['photo']}"} for row in rows]

    def read(self, path: Path) -> list[Record]:
        return vhtest_results.read_answers(path)

    def joined(self, files: dict[str, list[Record]]) -> list[Record]:
        questions = self.questions()
        named = {name: vhtest_results.with_ids(found, questions) for name, found in files.items()}
        found = [answer for part in named.values() for answer in part]
        return answers.joined(questions, found, " with ".join(files))

    def marked(self, rows: list[Record], judge: Judge | None) -> list[Record]:
        rows = [_plain(row) for row in rows]
        marks = iter(self._open_marks([row for row in rows if row["form"] == OPEN], judge))
        return [row | (next(marks) if row["form"] == OPEN else _yes_no(row)) for row in rows]

    def _open_marks(self, rows: list[Record], judge: Judge | None) -> list[Record]:
        if sheets := self._sheets():
            return open_answers.by_people(rows, read_marks(sheets))
        return open_answers.by_model(rows, judge) if judge else open_answers.by_rules(rows)

    def _sheets(self) -> list[Path]:
        return [path for role, path in self.files.items() if role.startswith(SHEET)]

    def marked_by(self) -> str | None:
        if self._sheets():
            return PEOPLE
        return None if self.settings["judge"] else RULES

    def _lacking(self, rows: list[Record]) -> int:
        """How many answers people have yet to mark."""
        return sum(row["correct"] is None for row in rows) if self._sheets() else 0

    def tallies(self, rows: list[Record]) -> Iterator[tuple[str, Tally]]:
        """Every photo takes part, scored or not, so that all scores share their resamples."""
        # People may have begun with the easy answers, so a part of their marks is no score.
        forms = [YES_NO] if self._lacking(rows) else [YES_NO, OPEN]
        for row in rows:
            tally: Tally = {WHOLE: {"n": 1}}
            if row["form"] in forms and row["correct"] is not None:
                for metric, hit in _hits(row).items():
                    tally |= {metric: {"n": 1}, f"{metric}/{row['type']}": {"n": 1, "hits": hit}}
            yield row["photo"], tally

    def metrics(self, sums: Tally) -> Tally:
        """Each is a category of its own, since each counts other questions."""
        found = {name: 100 * ratio(s["hits"], s["n"]) for name, s in sums.items() if "/" in name}
        means = {}
        for metric in filter(sums.__contains__, METRICS):
            types = [name for name in found if name.startswith(f"{metric}/")]
            present: Number = np.sum([sums[name]["n"] > 0 for name in types], axis=0)
            means[metric] = ratio(sum(found[name] for name in types), present)
        return {name: {"percent": value} for name, value in (means | found).items()}

    def scores(self, rows: list[Record]) -> Record:
        found = with_intervals(self.tallies(rows), self.metrics)
        asked_open = any(row["form"] == OPEN for row in rows)
        unscored: Record = {"open": {"value": NOT_JUDGED}} if asked_open else {}
        return unscored | {name: bounds["percent"] for name, bounds in found.items()}

    def notes(self) -> list[str]:
        notes = []
        if not self.settings["official"]:
            notes.append(
                "These are not VHTest's questions, so the scores cannot be compared with "
                "published ones."
            )
        if (marker := self.marked_by()) != PEOPLE:
            notes.append(
                f"Open answers are judged by {marker or 'a model'}, a substitute for the people "
                "who judged VHTest's."
            )
        return notes

    def notes_on(self, rows: list[Record]) -> list[str]:
        if not (lacking := self._lacking(rows)):
            return self.notes()
        asked = sum(row["form"] == OPEN for row in rows)
        return [
            *self.notes(),
            f"{lacking} of a model's {asked} open answers lack a mark in the sheets, so its open "
            f'score is "{NOT_JUDGED}". Mark those, and name their sheet too.',
        ]


def _plain(row: Record) -> Record:
    """With the question as people read it. `prompt` is what the model was asked."""
    kept = {name: value for name, value in row.items() if name not in ONLY_FOR_ASKING}
    return kept | {"question": row["untagged"], "reference": row["answer"]}


def _yes_no(row: Record) -> Record:
    read = reading(row["text"])
    return {"read": read, "correct": read == row["reference"], "unparsed": read is None}


def _hits(row: Record) -> dict[str, bool]:
    if row["form"] == OPEN:
        return {"open": row["correct"]}
    return {"yes_no": row["correct"], "yes_share": row["read"] == "yes"}
