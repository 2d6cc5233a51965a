"""A user's labels: which objects each of their photos holds."""

import json
import unicodedata
import zipfile
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from apasi.errors import UserError
from apasi.records import cells
from apasi.records.cells import Row, read_table
from apasi.records.files import Record, read_text
from apasi.records.names import NO_LETTER, names_in, tidy
from apasi.records.tables import as_text

PHOTO = (*cells.PHOTO, "image_id")
_ONE = ("object", "label", "class", "category", "class_name", "label_name", "category_name")
OBJECTS = ("objects", "labels", "classes", "categories", *_ONE, "tags")
LARGEST_FILE = 2**30  # COCO's instances_train2017.json has 450 MB

Parts = tuple[str, ...]  # of a path
Listed = dict[str, list[str]]  # each photo's objects, by the name that the file gives it


@dataclass(frozen=True)
class Labels:
    objects: dict[str, list[str]]  # by the id of each photo that is labelled, even with nothing
    classes: list[str]  # every object that the file knows of


def read_labels(file: Path, photos: Collection[str]) -> Labels:
    """`photos` are the ids of all the study's photos, which are their paths."""
    content = _json_object(file)
    if "annotations" in content or {"images", "categories"} <= content.keys():
        listed, classes = _from_coco(content, file)
    else:
        listed = _from_rows(_mapping(content, file) or read_table(file, PHOTO, OBJECTS))
        classes = {name for names in listed.values() for name in names}
    if not classes:
        raise UserError(f"{file} names no object. Check that it is the right file.")
    if numbers := sorted(filter(NO_LETTER.fullmatch, classes)):
        raise UserError(
            f"{file} has the label {numbers[0]!r:.60}, which is no word that an answer could use. "
            "Give each object by its name, not its number."
        )
    return Labels(_matched(listed, photos, file), sorted(classes))


def _json_object(file: Path) -> Record:
    """Empty for a file of another form."""
    if file.is_file() and file.stat().st_size > LARGEST_FILE:
        raise UserError(f"{file} is over {LARGEST_FILE >> 20} MB. Keep only your photos' labels.")
    with suppress(json.JSONDecodeError):
        if not zipfile.is_zipfile(file) and isinstance(found := json.loads(read_text(file)), dict):
            return found
    return {}


def _from_coco(content: Record, file: Path) -> tuple[Listed, set[str]]:
    try:
        categories = content["categories"]
        names = {as_text(row["id"]): tidy(as_text(row["name"])) for row in categories}
        files = {as_text(row["id"]): row["file_name"].strip() for row in content["images"]}
        if len(files) < len(content["images"]) or len(names) < len(categories):
            raise ValueError("two images, or two categories, have the same id")
        listed: Listed = {name: [] for name in files.values()}
        for row in content["annotations"]:
            # A file that was cut down to some photos often keeps the others' annotations.
            if (photo := as_text(row["image_id"])) in files:
                listed[files[photo]].append(names[as_text(row["category_id"])])
        if not (used := {name for found in listed.values() for name in found}):
            raise ValueError("no annotation has the id of one of its images")
        # Some tools list the name of the whole set as a category, which labels nothing.
        families = {
            family
            for row in categories
            if (family := tidy(as_text(row.get("supercategory")))) != names[as_text(row["id"])]
        }
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise UserError(
            f"{file} is not in COCO's format ({type(error).__name__}: {error}). It needs `images` "
            "with `id` and `file_name`, `categories` with `id` and `name`, and `annotations` "
            "whose `image_id` and `category_id` are among those."
        ) from error
    return listed, set(names.values()) - (families - used) - {""}


def _mapping(content: Record, file: Path) -> list[Row]:
    """The rows of a JSON object of photos and their lists, if it is one."""
    if not all(isinstance(names, list) for names in content.values()):
        return []
    rows = ({PHOTO[0]: photo, OBJECTS[0]: names} for photo, names in content.items())
    return [Row(file, number, row) for number, row in enumerate(rows, 1)]


def _from_rows(rows: list[Row]) -> Listed:
    header = {name for row in rows for name in row.cells}
    photo, column = (next(name for name in names if name in header) for names in (PHOTO, OBJECTS))
    listed: Listed = defaultdict(list)
    for row in rows:
        cell = row.cells.get(column)
        if isinstance(cell, list):
            parts = [Row(row.file, row.number, {column: item}).text(column) for item in cell]
            listed[row.needed(photo)] += map(tidy, parts)
        elif column in row.cells:
            listed[row.needed(photo)] += names_in(row.text(column))
    return {name: list(filter(None, objects)) for name, objects in listed.items()}


def _parts(path: str) -> Parts:
    return PurePosixPath(unicodedata.normalize("NFC", path).replace("\\", "/")).parts


def _folded(parts: Parts) -> Parts:
    return tuple(part.casefold() for part in parts)


def _matched(listed: Listed, photos: Collection[str], file: Path) -> dict[str, list[str]]:
    by_path: dict[Parts, set[str]] = defaultdict(set)
    for name, objects in listed.items():
        by_path[_parts(name)].update(filter(None, objects))
    paths = {photo: _parts(photo) for photo in photos}
    found = {photo: path for photo, path in paths.items() if path in by_path}
    others = by_path.keys() - found.values()
    for photo, names in _alike(sorted(others), paths, file).items():
        if photo not in found:
            if names[1:]:
                raise UserError(
                    f"{file}: both {'/'.join(names[0])} and {'/'.join(names[1])} may be the photo "
                    f"{photo}. Write its path as {photo}, or take the other's labels out."
                )
            found[photo] = names[0]
    if not found:
        raise UserError(
            f"{file} labels none of the {len(photos):,} photos. It names such as "
            f"{next(iter(listed), 'none')}, and they have such names as {min(photos, default='')}. "
            "Write each photo's path from the folder of photos."
        )
    return {photo: sorted(by_path[found[photo]]) for photo in photos if photo in found}


def _alike(names: Iterable[Parts], paths: dict[str, Parts], file: Path) -> dict[str, list[Parts]]:
    """For each photo, the names that are its path with more or fewer folders, in another case, or
    without its extension."""
    whole: dict[Parts, set[str]] = defaultdict(set)
    endings: dict[Parts, set[str]] = defaultdict(set)
    for photo, path in paths.items():
        for spelling in map(_folded, [path, (*path[:-1], PurePosixPath(*path[-1:]).stem)]):
            whole[spelling].add(photo)
            for start in range(1, len(spelling)):
                endings[spelling[start:]].add(photo)
    found = defaultdict(list)
    for name in names:
        key = _folded(name)
        longer = (whole[key[start:]] for start in range(1, len(key)) if key[start:] in whole)
        meant = sorted(whole.get(key) or endings.get(key) or next(longer, ()))
        if meant[1:]:
            raise UserError(
                f"{file}: {'/'.join(name)} may be the photo {meant[0]} or {meant[1]}. "
                "Write its whole path from the folder of photos."
            )
        if meant:
            found[meant[0]].append(name)
    return found
