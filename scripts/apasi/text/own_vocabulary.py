"""A vocabulary as people type or export one. The official lists have readers of their own."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from apasi.errors import UserError
from apasi.records.cells import read_table
from apasi.records.files import Record, parse_json, read_text
from apasi.records.names import NO_LETTER, names_in
from apasi.records.tables import JSON_START, LINES_ABOVE_HEADER, TWO_OBJECTS, as_text

NAME = ("name", "object", "names", "objects", "label", "class", "category", "word", "term")
OTHER_NAMES = re.compile(r"synonym|syn.?\d|alias|alternat|other.names")  # how those columns start
KINDS = ">"
LARGEST_FILE = 10 * 2**20  # V3Det's 13,204 names take under 1 MB
MOST_WORDS = 8  # of a name
BULLET = re.compile(r"^\s*([-*\u2022]|\d+[.)])\s+")
FORM = "Write one object a line, with any synonyms after it and commas between."


class Entry(NamedTuple):
    names: list[str]  # of one thing; the first stands for it
    kinds: list[str]  # narrower, as a duck is a bird


def read_entries(path: Path) -> list[Entry]:
    entries = [entry for line in _lines(path) if (entry := _entry(line)).names]
    for name in (name for entry in entries for name in entry.names + entry.kinds):
        if len(name.split()) > MOST_WORDS:
            raise UserError(f"{path}: {name!r:.80} is too long to be an object's name. {FORM}")
    if len({entry.names[0] for entry in entries}) < 2:
        raise UserError(f"{path} lists fewer than two objects. {FORM}")
    return entries


def _entry(line: str) -> Entry:
    names, _, kinds = line.replace(":", ",").partition(KINDS)
    parts = (names_in(re.sub(r"[\[\]=]", ",", part)) for part in (names, kinds))
    return Entry(*([name for name in part if not NO_LETTER.fullmatch(name)] for part in parts))


def _lines(path: Path) -> Iterator[str]:
    if path.is_file() and path.stat().st_size > LARGEST_FILE:
        raise UserError(f"{path} is over {LARGEST_FILE >> 20} MB. Check that it is a vocabulary.")
    text = "" if (is_workbook := zipfile.is_zipfile(path)) else read_text(path)
    lines = [BULLET.sub("", line).partition("#")[0].strip() for line in text.splitlines()]
    if is_workbook or TWO_OBJECTS.search(text) or _has_header(lines):
        yield from (_of_row(row.cells) for row in read_table(path, NAME))
    elif text.strip() and JSON_START.match(text):
        yield from _of_json(parse_json(text, path))
    elif heading := next((line for line in lines if line.endswith(":")), None):
        raise UserError(f"{path}: {heading!r:.60} may be a heading or an object. {FORM}")
    else:
        listed = list(filter(names_in, lines))
        has_title = bool(listed) and " ".join(names_in(listed[0])) in NAME
        yield from listed[has_title:]


def _has_header(lines: list[str]) -> bool:
    """Of several columns. A list can name a label, so that word alone makes no header."""
    rows = [names_in(line) for line in lines if line and not line.startswith(("{", "["))]
    for number, fields in enumerate(rows[:LINES_ABOVE_HEADER]):
        has_other = any(field == "id" or OTHER_NAMES.match(field) for field in fields)
        names = set(fields).intersection(NAME)
        if fields[1:] and names and (has_other or (number == 0 and names != {"label"})):
            return True
    return False


def _of_json(content: list | dict) -> Iterator[str]:
    """A list, or names with their synonyms. Either may be under a key such as `categories`."""
    if isinstance(content, list):
        return map(_joined, content)
    for key in ("categories", "classes", *NAME):
        is_object = key == "label" and content.keys() - {key, "id"}
        if isinstance(inner := content.get(key), list | dict) and inner and not is_object:
            return _of_json(inner)
    return (_joined([name, others]) for name, others in content.items())


def _of_row(row: Record) -> str:
    name = next((row[column] for column in NAME if column in row), None)
    return _joined([name, *(row[column] for column in row if OTHER_NAMES.match(column))])


def _joined(value: Any) -> str:
    if isinstance(value, dict):
        return _of_row({field.lower(): cell for field, cell in value.items()})
    return ", ".join(map(_joined, value)) if isinstance(value, list) else as_text(value)
