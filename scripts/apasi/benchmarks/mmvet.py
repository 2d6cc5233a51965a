"""MM-Vet v1 (Yu et al., 2023): open answers, each marked from 0 to 1 by a judge."""

from collections.abc import Iterator
from contextlib import suppress
from typing import ClassVar

import numpy as np

from apasi.benchmarks.base import Call, Case, Files
from apasi.benchmarks.intervals import WHOLE, Tally, ratio
from apasi.benchmarks.judged import Judged, official_prompt
from apasi.records.files import Record
from apasi.records.source import GITHUB, Packed, PhotoSet, Source
from apasi.records.tables import read_rows

ARCHIVE = Source(
    "mmvet/mm-vet.zip", "https://github.com/yuweihao/MM-Vet/releases/download/v1/mm-vet.zip"
)
SCRIPT = Source(
    "mmvet/mm-vet_evaluator.py",
    f"{GITHUB}/yuweihao/MM-Vet/acde843e02dae30047bb456ee4a8ab28dee7e0ae/mm-vet_evaluator.py",
    "68cfd25dc1c83d9dbf695c86854749083fc3899398ef88ca2d70cea3ddd82cbf",
)
REMINDER = "\nPredict the correctness of the answer (digit): "
# The official script asks once more, at 2.0, and ignores that reply.
RETRY_TEMPERATURES = (0.0, 0.5, 1.0, 1.5)
REPLY_TOKENS = 3


def mark_in(reply: str) -> float | None:
    with suppress(ValueError):
        if 0 <= (mark := float(reply.split(" ")[0])) <= 1:
            return mark
    return None


class MMVet(Judged):
    photos: ClassVar[PhotoSet | None] = PhotoSet("mmvet/images", ARCHIVE)
    id_names = ("id", "question_id")
    photo_count = 218

    def question_files(self) -> Files:
        return {"labels": Packed("mmvet/mm-vet.json", ARCHIVE, ("mm-vet.json",))}

    def scoring_files(self, judged: bool) -> Files:
        return {"script": SCRIPT} if judged else {}

    def _questions(self) -> Iterator[Record]:
        for row in read_rows(self.files["labels"], ["id"]):
            yield {
                "id": row["id"],
                "photo": row["imagename"].strip(),
                "question": row["question"],
                "reference": row["answer"],
                "capabilities": sorted(set(row["capability"])),
            }

    def joined(self, files: dict[str, list[Record]]) -> list[Record]:
        for answer in (answer for part in files.values() for answer in part):
            if str(answer["id"]).isdecimal():  # as LLaVA numbers them
                answer["id"] = f"v1_{answer['id']}"
        return super().joined(files)

    def cases(self, rows: list[Record], run: int) -> list[Case]:
        prompt = official_prompt(self.files["script"], "prompt")

        def case(row: Record) -> Case:
            reference = row["reference"].replace("<AND>", " <AND> ").replace("<OR>", " <OR> ")
            message = f"{prompt}\n{row['question']} | {reference} | {row['text']} | "
            retries = (Call(message + REMINDER, t, REPLY_TOKENS) for t in RETRY_TEMPERATURES)
            return Case((Call(message, 0.0, REPLY_TOKENS), *retries), mark_in, run)

        return [case(row) for row in rows]

    def stored_verdicts(self, row: Record) -> list[Record] | None:
        if "score" not in row:
            return None
        verdicts = []
        for model, reply, score in zip(row["model"], row["content"], row["score"], strict=True):
            if (mark := mark_in(str(score))) is None:
                raise ValueError(f"the score {score!r} is not from 0 to 1")
            is_unread = mark == 0 and mark_in(str(reply)) is None
            verdicts.append({"model": model, "reply": reply, "value": None if is_unread else mark})
        return verdicts

    def tallies(self, rows: list[Record]) -> Iterator[tuple[str, Tally]]:
        for row in rows:
            marks = {
                f"run {n}": verdict["value"] or 0.0 for n, verdict in enumerate(row["verdicts"])
            }
            exactly = "only/" + "+".join(row["capabilities"])
            yield (
                row["photo"],
                dict.fromkeys([WHOLE, *row["capabilities"], exactly], marks | {"n": 1}),
            )

    def metrics(self, sums: Tally) -> Tally:
        runs = {
            category: np.array([ratio(s[run], s["n"]) * 100 for run in s if run != "n"])
            for category, s in sorted(sums.items(), key=lambda item: item[0].startswith("only/"))
        }
        # The official script rounds these as NumPy does.
        found = {category: {"score": marks.mean(0).round(1)} for category, marks in runs.items()}
        found[WHOLE]["std"] = runs[WHOLE].std(0).round(1)
        return found
