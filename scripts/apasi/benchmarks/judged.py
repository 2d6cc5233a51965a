"""Benchmarks whose answers only a judge can mark."""

import ast
from abc import abstractmethod
from pathlib import Path
from typing import ClassVar

from apasi.benchmarks import answers
from apasi.benchmarks.base import Benchmark, Case, Judge
from apasi.errors import UserError
from apasi.records.files import Record, read_text
from apasi.records.tables import read_rows

NOT_JUDGED = "not judged"


class Judged(Benchmark):
    """A marked row has `verdicts`, one for each run of the judge."""

    uses_judge: ClassVar[bool] = True

    @abstractmethod
    def cases(self, rows: list[Record], run: int) -> list[Case]: ...

    @abstractmethod
    def stored_verdicts(self, row: Record) -> list[Record] | None:
        """Those in a row of the official scorer's output, if it is one."""

    def read(self, path: Path) -> list[Record]:
        rows = read_rows(path, self.id_names)
        try:
            stored = [self.stored_verdicts(row) for row in rows]
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise UserError(
                f"{path} has marks, but not as the official scorer writes them "
                f"({type(error).__name__}: {error}). Give its file unchanged, or the answers."
            ) from error
        if not any(stored):
            return answers.answers_in(rows, self.id_names, self.text_names, path)
        if len({len(verdicts or []) for verdicts in stored}) > 1:
            raise UserError(f"{path} has more marks for some answers than others. Finish judging.")
        ids = [answers.id_of(row, self.id_names) for row in rows]
        return [{"id": id, "verdicts": found} for id, found in zip(ids, stored, strict=True)]

    def joined(self, files: dict[str, list[Record]]) -> list[Record]:
        """Several files of marks are several runs."""
        with_marks = [name for name, part in files.items() if part and "verdicts" in part[0]]
        if not with_marks:
            return super().joined(files)
        if len(with_marks) < len(files):
            raise UserError(f"{with_marks[0]} has marks already. Give marks or answers, not both.")
        runs = [answers.joined(self.questions(), part, name) for name, part in files.items()]
        return [
            rows[0] | {"verdicts": [verdict for row in rows for verdict in row["verdicts"]]}
            for rows in zip(*runs, strict=True)
        ]

    def marked(self, rows: list[Record], judge: Judge | None) -> list[Record]:
        if "verdicts" not in rows[0]:
            if judge is None:
                return rows
            runs = [judge(self.cases(rows, n)) for n in range(self.settings["runs"])]
            rows = [row | {"verdicts": found} for row, *found in zip(rows, *runs, strict=True)]
        return [r | {"unparsed": any(v["value"] is None for v in r["verdicts"])} for r in rows]

    def scores(self, rows: list[Record]) -> Record:
        return super().scores(rows) if "verdicts" in rows[0] else {"score": {"value": NOT_JUDGED}}


def official_prompt(script: Path, *names: str) -> str:
    """The text that an official script assigns to the last name, inside the functions before it.

    The script is parsed, never run.
    """
    try:
        body = ast.parse(read_text(script)).body
        for name in names[:-1]:
            body = next(n.body for n in body if isinstance(n, ast.FunctionDef) and n.name == name)
        assigned = (node for node in body if isinstance(node, ast.Assign))
        return next(
            ast.literal_eval(n.value) for n in assigned if ast.unparse(n.targets[0]) == names[-1]
        )
    except (StopIteration, SyntaxError, ValueError) as error:
        raise UserError(
            f"{script} has no text named `{'.'.join(names)}`, the judge's prompt. "
            "Use the official file, or take it out of the mirror."
        ) from error
