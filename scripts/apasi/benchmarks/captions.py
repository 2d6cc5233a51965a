"""Files of answers to CHAIR, in the forms that its public scorers read."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

from apasi.errors import UserError
from apasi.records.files import Record, parse_json, read_jsonl, read_text

# A number, or a COCO file name such as COCO_val2014_000000000042.jpg.
IMAGE_ID = re.compile(r"(?:.*\d{4}_)?(\d+)(?:\.0|\.jpg)?")
TWO_OBJECTS = re.compile(r"}[^\S\n]*\n\s*{")  # on lines of their own, with no comma between
LARGEST_FILE = 500 * 2**20  # answers to all of COCO take under 200 MB


def read_captions(path: Path) -> list[Record]:
    """Records of `id` and `text`, from JSON lines, a JSON list or APASI's `imgToEval`."""
    if path.is_file() and path.stat().st_size > LARGEST_FILE:
        raise UserError(f"{path} is over {LARGEST_FILE >> 20} MB. Check that it holds answers.")
    text = read_text(path)
    rows = read_jsonl(path) if TWO_OBJECTS.search(text) else parse_json(text.strip() or "[]", path)
    if isinstance(rows, dict) and isinstance(rows.get("imgToEval"), dict):
        rows = list(rows["imgToEval"].values())
    rows = rows if isinstance(rows, list) else [rows]
    answers = [_answer(row, f"{path}: answer {number}") for number, row in enumerate(rows, 1)]
    if not answers:
        raise UserError(f"{path} holds no answers. Write one JSON object for each photo.")
    counts = Counter(answer["id"] for answer in answers)
    if repeated := [photo for photo, count in counts.items() if count > 1]:
        raise UserError(
            f"{path} answers {len(repeated)} photos more than once, such as {repeated[0]}. "
            "Keep one answer for each."
        )
    return answers


def _answer(row: Any, where: str) -> Record:
    fields = {key.strip().lower(): v for key, v in row.items()} if isinstance(row, dict) else {}
    photo = IMAGE_ID.fullmatch(str(fields.get("image_id")).strip())
    if photo is None or not isinstance(fields.get("caption"), str):
        raise UserError(
            f"{where} needs `image_id`, COCO's number, and `caption`, a text. It is {row!r:.200}"
        )
    return {"id": str(int(photo[1])), "text": fields["caption"]}
