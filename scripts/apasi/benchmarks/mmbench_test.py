"""MMBench's test split, whose labels only its server has."""

from pathlib import Path
from typing import ClassVar

from apasi.benchmarks.base import Judge
from apasi.benchmarks.mmbench import LETTERS, MMBench, choice_in, published
from apasi.records.files import Record, atomic, value_digest
from apasi.records.source import Source

SERVER = "https://mmbench.opencompass.org.cn/mmbench-submission"
NOT_SUBMITTED = "not submitted"
LONGEST_CELL = 32767


def submission_name(rows: list[Record]) -> str:
    """Named by its answers, so that a score entered for it can never stand beside others."""
    return "mmbench-test-" + value_digest([[row["id"], row["text"]] for row in rows])[:8]


class MMBenchTest(MMBench):
    versions: ClassVar[dict[str, Source]] = {
        "1.1": published("MMBench_TEST_EN_V11.tsv", "8d1a704e791df6f5d9fb3ef782b65365"),
        "1.0": published("MMBench_TEST_EN.tsv", "6939fadb0ce626fefc0bdc9c64efc528"),
    }
    uses_judge = False
    photo_count = 2000

    def marked(self, rows: list[Record], judge: Judge | None) -> list[Record]:
        read = (choice_in(row["text"], row["options"]) for row in rows)
        return [row | {"read": r, "unparsed": not r} for row, r in zip(rows, read, strict=True)]

    def scores(self, rows: list[Record]) -> Record:
        entered = self.settings["server_scores"].get(submission_name(rows), NOT_SUBMITTED)
        return {"accuracy": {"value": entered}}

    def notes(self) -> list[str]:
        return [
            f"Only {SERVER} can score this split. Upload each model's mmbench-test-*.xlsx, and "
            "enter the result under that name in `evaluate.mmbench-test.server_scores`."
        ]

    def save_submission(self, rows: list[Record], folder: Path) -> None:
        from openpyxl import Workbook
        from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

        sheet = (book := Workbook()).worksheets[0]
        sheet.append(["index", "question", *LETTERS, "prediction", "split"])
        for line, row in enumerate(rows, 2):
            sheet.cell(line, 1, int(row["id"]))
            texts = [row["stem"], *map(row["options"].get, LETTERS), row["text"], row.get("split")]
            for column, text in enumerate(texts, 2):
                if text:
                    plain = ILLEGAL_CHARACTERS_RE.sub("", text)[:LONGEST_CELL]
                    sheet.cell(line, column, plain).data_type = "s"  # never a formula
        with atomic(folder / f"{submission_name(rows)}.xlsx") as scratch:
            book.save(scratch)
