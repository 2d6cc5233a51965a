"""Anyone's answers: read from a file, and joined to the questions by id."""

import re
from collections import Counter
from pathlib import Path

from apasi.errors import UserError
from apasi.records.files import Record

WHOLE_NUMBER = re.compile(r"0*(\d+)(?:\.0+)?")


def plain_id(value: object) -> str:
    """7, "007" and a spreadsheet's 7.0 are one id."""
    text = str(value).strip()
    return number[1] if (number := WHOLE_NUMBER.fullmatch(text)) else text


def id_of(row: Record, names: tuple[str, ...]) -> str | None:
    return next((plain_id(row[name]) for name in names if row.get(name) not in (None, "")), None)


def answers_in(
    rows: list[Record], id_names: tuple[str, ...], text_names: tuple[str, ...], path: Path
) -> list[Record]:
    """Records of `id` and `text`, and of `finished` where the rows have it, as ours do."""
    answers = []
    for number, row in enumerate(rows, 1):
        sample = id_of(row, id_names)
        text = next((row[name] for name in text_names if name in row), None)
        if sample is None or type(text) not in (str, int, float) or text != text:  # NaN
            raise UserError(
                f"{path}: answer {number} needs `{id_names[0]}` and `{text_names[0]}`, a text. "
                f"It is {row!r:.200}"
            )
        known = {"finished": row["finished"]} if isinstance(row.get("finished"), bool) else {}
        answers.append({"id": sample, "text": str(text).encode(errors="replace").decode()} | known)
    return answers


def joined(questions: list[Record], answers: list[Record], where: str) -> list[Record]:
    """In the questions' order. A `section` of them may be left out, but only whole."""
    if not answers:
        raise UserError(f"{where} holds no answers. docs/benchmarks.md describes each format.")
    counts, known = Counter(a["id"] for a in answers), {question["id"] for question in questions}
    begun = {question.get("section") for question in questions if question["id"] in counts}
    asked = [question for question in questions if not begun or question.get("section") in begun]
    faults = {
        "missing": [question["id"] for question in asked if question["id"] not in counts],
        "repeated": [sample for sample, count in counts.items() if count > 1],
        "unknown": [sample for sample in counts if sample not in known],
    }
    if any(faults.values()):
        listed = ", ".join(
            f"{len(ids)} {fault}" + (f" (such as {ids[0]!r:.120})" if ids else "")
            for fault, ids in faults.items()
        )
        raise UserError(
            f"{where} has {len(answers)} answers for {len(asked)} questions. Of the ids, {listed}. "
            "Answer each question once, and check that both are of one version of the benchmark."
        )
    by_id = {answer["id"]: answer for answer in answers}
    rows = [question | by_id[question["id"]] for question in asked]
    if all("question" in row and row.get("text", "").startswith(row["question"]) for row in rows):
        raise UserError(f"{where} has the questions where the answers belong. Give the answers.")
    return rows
