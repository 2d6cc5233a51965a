"""The workbook in which people mark open answers, and their marks read back."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from apasi.records.cells import YES_OR_NO, Row, read_table
from apasi.records.files import Record, atomic, value_digest
from apasi.triples.rows import OPEN

SHEET = "sheet"  # the roles of a score's sheets start with this
PEOPLE = "people"
WIDTHS = {
    "key": 19,
    "image": 36,
    "type": 12,
    "question": 44,
    "reference": 44,
    "answer": 70,
    "correct": 11,
}
MARKS = YES_OR_NO | {"correct": "yes", "wrong": "no", "incorrect": "no"}
KEY = re.compile(r"k[0-9a-f]{16}")
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
LONGEST_TEXT = 16_000  # a cell holds 32,767 UTF-16 units, and a character can take two


def key_of(row: Record) -> str:
    """The letter keeps a spreadsheet from taking it for a number. The image is named by its id,
    since its path changes with the store."""
    return (
        "k" + value_digest([row[name] for name in ("photo", "question", "reference", "text")])[:16]
    )


def write_sheet(rows: Iterable[Record], folder: Path) -> Path | None:
    """Of the open answers that people have not marked, if any. `rows` may be of many models."""
    unmarked = {key_of(r): r for r in rows if r["form"] == OPEN and r.get("marked_by") != PEOPLE}
    if not unmarked:
        return None
    # An image's questions stay together. Among their answers, the digest hides whose each is.
    keys = sorted(unmarked, key=lambda k: (unmarked[k]["photo"], unmarked[k]["question"], k))
    path = folder / f"open-answers-{value_digest(keys)[:8]}.xlsx"
    if not path.exists():  # people may be filling it in
        with atomic(path) as scratch:
            _workbook([_line(key, unmarked[key]) for key in keys]).save(scratch)
    return path


def _line(key: str, row: Record) -> list[str]:
    image = str(Path(row["image"]).absolute()) if "image" in row else row["photo"]
    return [key, image, row["type"], row["question"], row["reference"], row["text"]]


def _workbook(lines: list[list[str]]) -> Any:
    from openpyxl import Workbook
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    sheet = (book := Workbook()).worksheets[0]
    for column, (name, width) in enumerate(WIDTHS.items(), 1):
        sheet.cell(1, column, name).font = Font(bold=True)
        sheet.column_dimensions[get_column_letter(column)].width = width
    wrapped = Alignment(wrap_text=True, vertical="top")
    for number, line in enumerate(lines, 2):
        for column, text in enumerate(line, 1):
            cell = sheet.cell(number, column, _fitted(text))
            cell.data_type, cell.alignment = "s", wrapped  # never a formula
    marks = get_column_letter(len(WIDTHS))
    choices = DataValidation("list", formula1='"yes,no"', allow_blank=True)
    choices.add(f"{marks}2:{marks}{len(lines) + 1}")
    sheet.add_data_validation(choices)
    sheet.freeze_panes, sheet.auto_filter.ref = "A2", sheet.dimensions
    return book


def _fitted(text: str) -> str:
    return NOT_IN_XML.sub(" ", text[:LONGEST_TEXT]) + " [cut]" * (len(text) > LONGEST_TEXT)


def read_marks(sheets: Iterable[Path]) -> dict[str, bool]:
    """By key. An empty cell is no mark."""
    found: dict[str, tuple[str, Row]] = {}
    for row in (row for path in sheets for row in read_table(path, ("key",), ("correct",))):
        if row.text("correct"):
            mark = row.choice("correct", MARKS)
            first_mark, first = found.setdefault(_key_in(row), (mark, row))
            if mark != first_mark:
                raise row.refused(
                    f"the answer {_key_in(row)} is marked {mark}, and {first_mark} in data row "
                    f"{first.number} of {first.file}. Keep one of the marks."
                )
    return {key: mark == "yes" for key, (mark, _) in found.items()}


def _key_in(row: Row) -> str:
    if not KEY.fullmatch(key := row.text("key").lower()):
        raise row.refused(f"it has a mark, and {key!r:.40} is no key. Restore the row's `key`.")
    return key
