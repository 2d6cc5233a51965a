"""A table, and its CSV, Markdown and LaTeX. Its text stays text in each."""

import csv
import io
import re
from dataclasses import dataclass, field
from pathlib import Path

from tabulate import tabulate

from apasi.records.files import Record, write_text

Cell = str | tuple[str, str]  # a value, and its interval
MARKDOWN = re.compile(r"[\\|<>*`\[\]&~$]|(?<!\w)_|_(?!\w)")
FORMULA = ("=", "+", "-", "@")


@dataclass
class Grid:
    header: list[str]
    rows: list[list[Cell]]  # one whose first cell starts with a space belongs to the row above
    notes: list[str] = field(default_factory=list)
    records: list[Record] | None = None  # for the CSV, if it has more digits than the rows

    def save(self, title: str, paths: list[Path]) -> None:
        formats = {".csv": self._csv, ".md": self._markdown, ".tex": self._latex}
        for path in paths:
            write_text(path, formats[path.suffix](title))

    def _texts(self) -> list[list[str]]:
        joined = (
            [cell if isinstance(cell, str) else " ".join(cell) for cell in row] for row in self.rows
        )
        return [[" ".join(text.split()) for text in row] for row in joined]

    def _csv(self, _title: str) -> str:
        lines: list[list] = [self.header, *self._texts()]
        if self.records:
            lines = [list(self.records[0]), *(list(record.values()) for record in self.records)]
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(
            [
                f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA) else cell
                for cell in line
            ]
            for line in lines
        )
        return text.getvalue()

    def _markdown(self, title: str) -> str:
        def escaped(texts: list[str]) -> list[str]:
            return [MARKDOWN.sub(r"\\\g<0>", text) for text in texts]

        table = tabulate(
            map(escaped, self._texts()), escaped(self.header), "github", disable_numparse=True
        )
        return "\n\n".join([f"**{title}**", table, *escaped(self.notes)]) + "\n"

    def _latex(self, title: str) -> str:
        # A row that starts with a bracket or a star would become an option of the line break.
        rows = [[re.sub(r"^[\[*]", "\u200b\\g<0>", row[0]), *row[1:]] for row in self._texts()]
        table = tabulate(rows, self.header, "latex_booktabs", disable_numparse=True)
        comments = [
            f"% {' '.join(line.split())}" for line in [title, *self.notes, "Needs booktabs."]
        ]
        return "\n".join([*comments, table.replace("\u200b", "{}")]) + "\n"
