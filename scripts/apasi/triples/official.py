"""VHTest's published workbooks, and the images that they name."""

from collections.abc import Iterator, Mapping
from pathlib import Path, PureWindowsPath
from urllib.parse import quote

from apasi.errors import UserError
from apasi.progress import log
from apasi.records.cells import IMAGE, REPHRASED, TRUTH, YES_OR_NO, Row, read_table
from apasi.records.files import Record
from apasi.records.source import GITHUB
from apasi.triples.rows import OPEN, YES_NO, triple

# No commit or checksum is known to be the paper's, so provenance.json records what was read.
ADDRESS = f"{GITHUB}/wenhuang2000/VHTest/main/Benchmark"
PAGE = "https://github.com/wenhuang2000/VHTest"
MODES = ("existence", "shape", "color", "orientation", "OCR", "size", "position", "counting")
FOLDERS = {OPEN: "OEQ_Benchmark", YES_NO: "YNQ_Benchmark"}
COLUMNS = {OPEN: ("question", "reference_answer"), YES_NO: (REPHRASED, TRUTH)}
WORKBOOKS = {
    f"{form} {mode}": f"{folder}/{mode}.xlsx" for form, folder in FOLDERS.items() for mode in MODES
}


def read_workbooks(files: Mapping[str, Path]) -> list[Record]:
    """`files` has a path for each role of WORKBOOKS."""
    found = []
    for role in WORKBOOKS:
        if not (rows := list(_rows(files[role], *role.split()))):
            raise UserError(f"Every row of {files[role]} has an empty cell. Use the official file.")
        found += rows
    return found


def _rows(file: Path, form: str, mode: str) -> Iterator[Record]:
    question, answer = COLUMNS[form]
    for row in read_table(file, IMAGE, (question,), (answer,)):
        cells = [image_name(row), row.text(question), row.text(answer)]
        if all(cells):
            truth = row.choice(answer, YES_OR_NO) if form == YES_NO else cells[2]
            name, photo = f"{mode}/{row.number - 1}", f"{mode}/{cells[0]}"
            yield triple(name, photo, mode.lower(), cells[1], truth, form)
        elif any(cells):  # nobody can be asked to repair a published file
            log.warning("%s", row.refused("it has an empty cell, and is left out."))


def image_name(row: Row) -> str:
    """Without any folder, whichever slash ends it."""
    return PureWindowsPath(row.text(*IMAGE)).name


def image_address(photo: str) -> str:
    return f"{ADDRESS}/Images/{quote(photo)}"
