"""Rows from a file as people save it: JSON, JSON lines, separated values or a workbook."""

import csv
import io
import re
import zipfile
from collections.abc import Collection, Iterable, Iterator
from itertools import islice, tee
from pathlib import Path
from typing import Any

from apasi.errors import UserError
from apasi.records.files import Record, parse_json, parse_jsonl, read_text

LARGEST_FILE = 500 * 2**20  # answers to all of COCO, or MMBench with its images, take under 200 MB
TWO_OBJECTS = re.compile(r"}[^\S\n]*\n\s*{")  # on lines of their own, with no comma between
JSON_START = re.compile(r"\s*(\[\s*[\[\]{\"]|{|$)")
SEPARATORS = "\t,;|"
LINES_ABOVE_HEADER = 20
csv.field_size_limit(LARGEST_FILE)


def read_rows(path: Path, id_names: Collection[str]) -> list[Record]:
    """Field names come in lower case. A table's header is its first line with one of `id_names`.

    A JSON object of ids gives rows of `id`, with `text` or the fields of each value.
    """
    if zipfile.is_zipfile(path):
        rows = _below_header(_worksheets(path), id_names, path)
    else:
        check_size(path, path.stat().st_size if path.is_file() else 0)
        if JSON_START.match(text := read_text(path)):
            rows = _from_json(text, id_names, path)
        else:
            tables = (csv.reader(io.StringIO(text), delimiter=mark) for mark in SEPARATORS)
            rows = _below_header(tables, id_names, path, text.lstrip().partition("\n")[0])
    if stray := [row for row in rows if not isinstance(row, dict)]:
        raise UserError(f"{path} should hold objects with named fields, not {stray[0]!r:.100}.")
    return [{_name(key): value for key, value in row.items()} for row in rows]


def check_size(path: Path, size: int) -> None:
    if size > LARGEST_FILE:
        raise UserError(f"{path} is over {LARGEST_FILE >> 20} MB. Check that it is the right file.")


def as_text(value: object) -> str:
    """A value of JSON's as a person would write it in a cell."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    # No file can hold half a character, which JSON can spell.
    return "" if value != value else _shown(value).encode(errors="replace").decode()  # NaN


def _shown(cell: object) -> str:
    """As a spreadsheet shows it, so a count that is stored as 4.0 is 4."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if cell is None else str(cell)


def _name(field: str) -> str:
    return re.sub(r"[\s-]+", "_", field.strip().lower())


def _from_json(text: str, id_names: Collection[str], path: Path) -> list[Any]:
    if TWO_OBJECTS.search(text):
        return parse_jsonl(text, path)
    found = parse_json(text.strip() or "[]", path)
    if isinstance(found, list):
        return found
    if isinstance(found.get("imgToEval"), dict):  # APASI's answers to CHAIR
        return list(found["imgToEval"].values())
    if any(_name(field) in id_names for field in found):
        return [found]
    return [{"id": key} | (v if isinstance(v, dict) else {"text": v}) for key, v in found.items()]


def _worksheets(path: Path) -> Iterator[Iterator[list[str]]]:
    """The cells of each. A later one is read only if it is asked for."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            check_size(path, sum(member.file_size for member in archive.infolist()))
        book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
        for sheet in book.worksheets:
            yield iter([list(map(_shown, row)) for row in sheet.values])
    except (KeyError, OSError, SyntaxError, ValueError, zipfile.BadZipFile) as error:
        raise UserError(
            f"{path} is not an xlsx workbook ({error}). Unpack or save it anew."
        ) from error


def _below_header(
    readings: Iterable[Iterator[list[str]]], id_names: Collection[str], path: Path, start: str = ""
) -> list[Any]:
    alone = []  # a header of one name may be a title, or a line read with the wrong separator
    for lines in readings:
        lines, again = tee(lines)
        for place, header in enumerate(islice(lines, LINES_ABOVE_HEADER), 1):
            if any(_name(field) in id_names for field in header):
                if len(header) > 1:
                    del again
                    return _rows(header, lines, path)
                alone.append((header, islice(again, place, None)))
    if alone:
        return _rows(*alone[0], path)
    raise UserError(
        f"{path} is neither JSON nor a table with a column named {' or '.join(id_names)}. "
        + (f"It starts with {start!r:.60}. " if start else "")
        + "Add a header line with that name."
    )


def _rows(header: list[str], lines: Iterator[list[str]], path: Path) -> list[Record]:
    return [_row(header, line, path) for line in lines if "".join(line).strip()]


def _row(header: list[str], line: list[str], path: Path) -> Record:
    if "".join(line[len(header) :]).strip():
        raise UserError(
            f"{path}: the row {line!r:.100} has more cells than the header. "
            "Put text that holds the separator in double quotes."
        )
    return dict(zip(header, line + [""] * len(header), strict=False))
