"""Lists of COCO image ids, as people type them."""

import re
from collections import Counter
from itertools import dropwhile
from pathlib import Path

from apasi.errors import UserError
from apasi.records.files import read_text

NOT_AN_ID = re.compile(r"\s*#.*|\D*")


def read_ids(file: Path) -> list[int]:
    lines = dropwhile(NOT_AN_ID.fullmatch, read_text(file).splitlines())  # a title or a header
    words = re.findall(r"[^\s,;\"]+", " ".join(lines))
    if bad := [word for word in words if not word.isdecimal()]:
        raise UserError(f"{file}: {bad[0]!r} is not a COCO image id. List one number a line.")
    ids = Counter(map(int, words))
    if not ids:
        raise UserError(f"{file} lists no photo. List one COCO image id a line.")
    if repeated := [coco_id for coco_id, count in ids.items() if count > 1]:
        raise UserError(f"{file} lists {repeated[0]} more than once. Keep one of them.")
    return sorted(ids)
