"""Answers to VHTest: ours, or the workbooks that its official scripts write."""

from collections import defaultdict
from pathlib import Path, PurePosixPath

from apasi.benchmarks.answers import answers_in
from apasi.errors import UserError
from apasi.records.cells import IMAGE, REPHRASED, Row
from apasi.records.files import Record
from apasi.records.tables import as_text, read_rows
from apasi.triples.official import COLUMNS, image_name
from apasi.triples.rows import OPEN, YES_NO

# In a column with this prefix, the official script keeps its reading in place of the reply.
CLASSIFIED, READINGS = "yn_", {"y": "yes", "n": "no"}
END_TOKEN = "</s>"  # which it leaves on an open answer


def read_answers(path: Path) -> list[Record]:
    """A workbook has no ids, so there an answer's `id` says what was asked."""
    cells = read_rows(path, ("id", *IMAGE))
    if not cells or "text" in cells[0]:
        return answers_in(cells, ("id",), ("text",), path)
    form = YES_NO if REPHRASED in cells[0] else OPEN
    column, question = _response_column(path, list(cells[0])), COLUMNS[form][0]
    rows = (Row(path, number, row) for number, row in enumerate(cells, 1))
    return [
        {"id": _asked(form, image_name(row), row.needed(question)), "text": _reply(row, column)}
        for row in rows
        if image_name(row) or row.text(question)  # the last row holds only a mean
    ]


def _response_column(path: Path, columns: list[str]) -> str:
    found = [name for name in columns if name.endswith("response")]
    found = [name for name in found if name.startswith(CLASSIFIED)] or found
    if len(found) != 1:
        raise UserError(
            f"{path} should have `id` and `text`, or a question workbook's columns and one whose "
            f"name ends in `response`. Its columns are {', '.join(columns):.300}. "
            "Keep one column of responses."
        )
    return found[0]


def _reply(row: Row, column: str) -> str:
    text = as_text(row.cells.get(column)).strip().removesuffix(END_TOKEN).strip()
    return READINGS.get(text, text) if column.startswith(CLASSIFIED) else text


def _asked(form: str, image: str, question: str) -> str:
    return f"{form}, {image}: {' '.join(question.split())}"


def with_ids(answers: list[Record], questions: list[Record]) -> list[Record]:
    """Where a question is asked of an image twice, its answers are taken in their order."""
    ids = defaultdict(list)
    for row in reversed(questions):
        ids[_asked(row["form"], PurePosixPath(row["photo"]).name, row["untagged"])].append(
            row["id"]
        )
    return [a | {"id": left.pop()} if (left := ids.get(a["id"])) else a for a in answers]
