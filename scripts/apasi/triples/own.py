"""The user's own file of triples."""

from dataclasses import dataclass, field
from pathlib import Path

from apasi.records.cells import IMAGE, REPHRASED, TRUTH, YES_OR_NO, Row, read_table
from apasi.records.files import Record
from apasi.text import claims
from apasi.triples.rows import OPEN, TEST, TRAIN, YES_NO, triple

ANSWER = ("answer", "reference_answer")
OTHER = "other"
TYPES = {name: name for name in (*claims.TYPES, OTHER)} | {
    "colour": "color",
    "count": "counting",
    "direction": "orientation",
    "exists": "existence",
    "location": "position",
    "text": "ocr",
}
SPLITS = {TRAIN: TRAIN, "training": TRAIN, TEST: TEST, "testing": TEST}


@dataclass
class OwnFile:
    """A photo's id is its path as the file gives it."""

    triples: list[Record] = field(default_factory=list)
    first_rows: dict[str, Row] = field(default_factory=dict)  # by photo
    stated: dict[tuple[str, str], Row] = field(default_factory=dict)  # by photo and side

    def sides(self, digests: dict[str, str]) -> dict[str, str]:
        """The side of each content, if the file has a `split`."""
        found: dict[str, tuple[str, Row]] = {}
        for (photo, side), row in self.stated.items():
            first_side, first = found.setdefault(digests[photo], (side, row))
            if side != first_side:
                raise row.refused(
                    f"{photo} is in {side}, and data row {first.number} has the same image in "
                    f"{first_side}. Keep each image on one side, or delete the `split` column."
                )
        return {digest: side for digest, (side, _) in found.items()}


def read_own(file: Path) -> OwnFile:
    rows, found = read_table(file, IMAGE, ("question",), ANSWER), OwnFile()
    is_split = any(row.text("split") for row in rows)
    for row in rows:
        photo = row.needed(*IMAGE).replace("\\", "/")
        found.triples += _triples(row, photo)
        found.first_rows.setdefault(photo, row)
        if is_split:
            found.stated.setdefault((photo, row.choice("split", SPLITS)), row)
    return found


def _triples(row: Row, photo: str) -> list[Record]:
    name, question = f"row-{row.number}", row.needed("question")
    kind = row.choice("type", TYPES) if row.text("type") else claims.type_of(question) or OTHER
    found = [triple(name, photo, kind, question, row.needed(*ANSWER), OPEN)]
    if row.text(REPHRASED) or row.text(TRUTH):
        truth = row.choice(TRUTH, YES_OR_NO)
        found.append(triple(name, photo, kind, row.needed(REPHRASED), truth, YES_NO))
    return found
