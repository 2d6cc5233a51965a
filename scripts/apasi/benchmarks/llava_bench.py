"""LLaVA-Bench in the wild (Liu et al., 2023): a judge's marks, relative to GPT-4's answers."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import ClassVar

from apasi.benchmarks.answers import plain_id
from apasi.benchmarks.base import Call, Case, Files
from apasi.benchmarks.intervals import WHOLE, Tally, ratio, rounded
from apasi.benchmarks.judged import Judged
from apasi.errors import UserError
from apasi.records.files import Record, read_json
from apasi.records.source import GITHUB, HUB_DATA, PhotoSet, Source
from apasi.records.tables import read_rows

DATA = f"{HUB_DATA}/liuhaotian/llava-bench-in-the-wild/resolve/main"
RULES = Source(
    "llava_bench/rule.json",
    f"{GITHUB}/haotian-liu/LLaVA/c121f0432da27facab705978f83c4ada465e46fd"
    "/llava/eval/table/rule.json",
    "dd7345a44ce9f7a24e51a30ee030cdab32346f9d08e3359c80545ff1312b1e07",
)
SYSTEM = "You are a helpful and precise assistant for checking the quality of the answer."
TEMPERATURE, REPLY_TOKENS, ATTEMPTS = 0.2, 1024, 3
UNREAD = [-1.0, -1.0]  # stays in the official means


def marks_in(reply: str) -> list[float] | None:
    """The reference's mark and the model's."""
    with suppress(ValueError):
        marks = [float(word) for word in reply.split("\n")[0].replace(",", " ").split(" ")]
        if len(marks) == 2 and all(map(math.isfinite, marks)):
            return marks
    return None


def _source(name: str) -> Source:
    return Source(f"llava_bench/{name}", f"{DATA}/{name}")


class LlavaBench(Judged):
    photos: ClassVar[PhotoSet | None] = PhotoSet("llava_bench/images", f"{DATA}/images")
    photo_count, work = 24, 100

    def question_files(self) -> Files:
        return {"questions": _source("questions.jsonl")}

    def scoring_files(self, judged: bool) -> Files:
        files: Files = {"rules": RULES, "context": _source("context.jsonl")}
        return files | {"references": _source("answers_gpt4.jsonl")} if judged else {}

    def _questions(self) -> Iterator[Record]:
        for row in read_rows(self.files["questions"], ["question_id"]):
            yield {
                "id": plain_id(row["question_id"]),
                "photo": row["image"].strip(),
                "question": row["text"],
                "category": row["category"].strip().lower(),
            }

    def cases(self, rows: list[Record], run: int) -> list[Case]:
        rules = read_json(self.files["rules"])
        references = {row["id"]: row.get("text") for row in self.read(self.files["references"])}
        try:
            captions = {
                r["image"]: r["caption"] for r in read_rows(self.files["context"], ["image"])
            }
            messages = [
                _message(
                    row,
                    captions[row["photo"]],
                    references[row["id"]],
                    rules[f"llava_bench_{row['category']}"],
                )
                for row in rows
            ]
        except (KeyError, TypeError) as error:
            files = ", ".join(str(self.files[role]) for role in self.scoring_files(True))
            raise UserError(f"One of {files} lacks {error}. Use the official files.") from error
        calls = (Call(message, TEMPERATURE, REPLY_TOKENS, SYSTEM) for message in messages)
        return [Case((call,) * ATTEMPTS, marks_in, run) for call in calls]

    def stored_verdicts(self, row: Record) -> list[Record] | None:
        if "tuple" not in row:
            return None
        if (marks := marks_in(" ".join(map(str, row["tuple"])))) is None:
            raise ValueError(f"{row['tuple']} is not two numbers")
        value = None if marks == UNREAD else marks
        return [{"model": None, "reply": row.get("content"), "value": value}]

    def tallies(self, rows: list[Record]) -> Iterator[tuple[str, Tally]]:
        for row in rows:
            counts: Record = {"n": 1}
            for run, verdict in enumerate(row["verdicts"]):
                counts[f"reference {run}"], counts[f"model {run}"] = verdict["value"] or UNREAD
            yield row["photo"], dict.fromkeys([WHOLE, row["category"]], counts)

    def metrics(self, sums: Tally) -> Tally:
        def of_run(s: Record, run: int) -> Record:
            means = {n: rounded(ratio(s[f"{n} {run}"], s["n"]), 3) for n in ("reference", "model")}
            score = rounded(ratio(means["model"], means["reference"]) * 100, 1)
            return {"score": score} | {name: rounded(mean * 10, 1) for name, mean in means.items()}

        def mean_of_runs(s: Record) -> Record:
            runs = [of_run(s, run) for run in range(len(s) // 2)]
            return {name: sum(run[name] for run in runs) / len(runs) for name in runs[0]}

        return {category: mean_of_runs(s) for category, s in sums.items()}


def _message(row: Record, caption: str | list[str], reference: object, rule: Record) -> str:
    context, role = caption if isinstance(caption, str) else "\n".join(caption), rule["role"]
    blocks = [f"[Context]\n{context}", f"[Question]\n{row['question']}"]
    for number, answer in enumerate((reference, row["text"]), 1):
        blocks += [f"[{role} {number}]\n{answer}", f"[End of {role} {number}]"]
    return "".join(f"{block}\n\n" for block in [*blocks, f"[System]\n{rule['prompt']}"])
