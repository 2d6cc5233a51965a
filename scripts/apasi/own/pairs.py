"""The user's own preference pairs."""

from pathlib import Path

from apasi.own.listing import PROMPT, Sample, located, prompt_of
from apasi.records.cells import PHOTO, YES_OR_NO, read_table
from apasi.records.files import Record


def read_pairs(file: Path, roots: list[Path]) -> list[tuple[Sample, Record]]:
    """Each pair's photo and prompt, and its two sides."""
    rows, found = read_table(file, PHOTO, PROMPT, ("chosen",), ("rejected",)), []
    for row, (name, path) in zip(rows, located(rows, roots, file), strict=True):
        sides: Record = {side: row.needed(side) for side in ("chosen", "rejected")}
        if sides["chosen"] == sides["rejected"]:
            raise row.refused("`chosen` equals `rejected`. Change one, or delete the row.")
        if not (prompt := prompt_of(row)):
            raise row.refused("`prompt` is empty. Fill it in, or delete the row.")
        sides["finished"] = not row.text("finished") or row.choice("finished", YES_OR_NO) == "yes"
        found.append((Sample(name, path, prompt), sides))
    return found
