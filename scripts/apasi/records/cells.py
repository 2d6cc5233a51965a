"""The cells of a user's table, as checked text."""

from dataclasses import dataclass
from pathlib import Path

from apasi.errors import UserError
from apasi.records.files import Record
from apasi.records.tables import as_text, read_rows

IMAGE = ("image", "image_path")
PHOTO = (*IMAGE, "file_name", "filename", "file", "path", "photo", "image_name")
REPHRASED, TRUTH = "yes_or_no_question", "yes_or_no_ground_truth"
YES_OR_NO = dict.fromkeys(("yes", "y", "true", "1"), "yes") | dict.fromkeys(
    ("no", "n", "false", "0"), "no"
)
LONGEST_TEXT = 10_000  # characters, which about fill the context of LLaVA-1.5


@dataclass(frozen=True)
class Row:
    file: Path
    number: int  # from 1, among the rows below the header that are not empty
    cells: Record

    def text(self, *names: str) -> str:
        """Under the first of these names that has any."""
        value = next((self.cells[n] for n in names if self.cells.get(n) not in (None, "")), None)
        if isinstance(value, list | dict):
            raise self.refused(f"`{names[0]}` is {value!r:.60}. Give one text or number.")
        if len(text := as_text(value).strip()) > LONGEST_TEXT:
            raise self.refused(
                f"`{names[0]}` has {len(text):,} characters. Shorten it to {LONGEST_TEXT:,}."
            )
        return text

    def needed(self, *names: str) -> str:
        if not (text := self.text(*names)):
            raise self.refused(f"`{names[0]}` is empty. Fill it in, or delete the row.")
        return text

    def choice(self, name: str, meanings: dict[str, str]) -> str:
        text = self.needed(name)
        if (meaning := meanings.get(text.lower().rstrip("."))) is None:
            allowed = ", ".join(dict.fromkeys(meanings.values()))
            raise self.refused(f"`{name}` is {text!r:.60}. Write one of {allowed}.")
        return meaning

    def refused(self, why: str) -> UserError:
        return UserError(f"{self.file}, data row {self.number}: {why}")


def read_table(file: Path, *columns: tuple[str, ...]) -> list[Row]:
    """Each of `columns` must be there, under one of its names."""
    rows = read_rows(file, [name for names in columns for name in names])
    if not rows:
        raise UserError(f"{file} has no rows. Check that it is the right file.")
    header = {name: None for row in rows for name in row if name}
    if lacking := [names for names in columns if header.keys().isdisjoint(names)]:
        raise UserError(
            f"{file} has no column named {' or '.join(lacking[0])}. Its columns are "
            f"{', '.join(header):.300}. Rename the one that is meant."
        )
    return [Row(file, number, cells) for number, cells in enumerate(rows, 1)]
