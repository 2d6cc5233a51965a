"""The user's own guiding templates."""

import re
from pathlib import Path

from apasi.errors import UserError
from apasi.records.files import read_text
from apasi.records.tables import check_size

PLACE = re.compile(r"\{\s*(?:object)?\s*\}|<object>", re.IGNORECASE)
LONGEST = 200


def read_templates(given: str | list[str]) -> list[str]:
    """A list, a file with one a line, or one alone. Each then has `{}` for the object."""
    where, lines = "`inject.templates`", [given] if isinstance(given, str) else given
    if isinstance(given, str) and (
        (file := Path(given).expanduser()).is_file() or not PLACE.search(given)
    ):
        check_size(file, file.stat().st_size if file.is_file() else 0)
        where, lines = str(file), read_text(file).splitlines()
    found = []
    for line in filter(None, map(str.strip, lines)):
        if line.startswith("#"):
            continue
        # The model goes on with the sentence, so it must not have ended.
        template, places = PLACE.subn("{}", " ".join(line.strip('"').split()).rstrip(". \u2026"))
        if places != 1 or len(template) > LONGEST:
            raise UserError(
                f"{where}: {line!r:.80} is no template. Write the start of a sentence, of up to "
                f"{LONGEST} characters, with one {{}} for the object: There is a {{}}"
            )
        found.append(template)
    if not found:
        raise UserError(f"{where} has no template. Write one a line, such as: There is a {{}}")
    return found
