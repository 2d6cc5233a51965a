"""The photos that a folder holds or a manifest names."""

import os
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from apasi.errors import UserError
from apasi.progress import log
from apasi.records.cells import PHOTO, Row, read_table
from apasi.records.files import read_text
from apasi.records.prompts import bare
from apasi.records.tables import check_size

SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff"),
    *(".heic", ".heif", ".hif", ".avif", ".bmp", ".gif"),
}
# What systems put beside photos, besides names that start with a full stop.
CLUTTER = {"__macosx", "@eadir", "$recycle.bin", "thumbs.db", "desktop.ini"}
MOST_PHOTOS = 1_000_000
PROMPT = ("prompt", "question", "instruction")
SIDES = {side: side for side in ("train", "dev", "test")} | {
    "training": "train",
    "val": "dev",
    "valid": "dev",
    "validation": "dev",
    "testing": "test",
}


@dataclass(slots=True)
class Sample:
    name: str  # the photo's path, as its folder or list has it
    path: str
    prompt: str | None = None
    side: str | None = None  # where a manifest states it
    sha256: str = ""


def check_outside(working: Path, images: Path, root: Path | None) -> None:
    working = working.resolve()
    if images.is_dir():
        is_among = working.is_relative_to(images.resolve())
    else:
        has_photos = any(path.suffix.lower() in SUFFIXES for path in working.glob("*"))
        listed = in_manifest(images, root) if has_photos and images.is_file() else []
        is_among = working in map(Path.resolve, {Path(sample.path).parent for sample in listed})
    if is_among:
        raise UserError(
            f"Results would be written into {working}, among your photos. "
            "Run this from a folder outside them."
        )


def in_folder(folder: Path, ours: list[Path]) -> list[Sample]:
    """At any depth and through links, but not in `ours`, the folders that a run writes."""
    found, others = [], Counter[str]()
    for name, path in _files(str(folder), "", set(map(os.path.realpath, [folder, *ours]))):
        if (suffix := os.path.splitext(name)[1].lower()) in SUFFIXES:  # noqa: PTH122
            found.append(Sample(_composed(name), path))
            _check_count(len(found), folder)
        else:
            others[suffix or "no extension"] += 1
    kinds = ", ".join(f"{count:,} ({suffix})" for suffix, count in others.most_common(5))
    if not found:
        raise UserError(
            f"{folder} holds no photo{f', only other files: {kinds}' if kinds else ''}. Name a "
            "folder with JPEG, PNG, WebP, TIFF or HEIC files, or a manifest that lists them."
        )
    if kinds:
        log.warning("Files in %s that are not taken for photos: %s.", folder, kinds)
    return found


def _files(folder: str, prefix: str, seen: set[str]) -> Iterator[tuple[str, str]]:
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: (entry.is_symlink(), entry.name))
    except OSError as error:
        raise UserError(
            f"Cannot read {folder}: {error.strerror}. Allow it, or move it out of the photos."
        ) from error
    for entry in entries:
        if entry.name.startswith(".") or entry.name.lower() in CLUTTER:
            continue
        # The entry's own test raises on a loop of links.
        if not (os.path.isdir(entry.path) if entry.is_symlink() else entry.is_dir()):  # noqa: PTH112
            yield prefix + entry.name, entry.path
        elif (real := os.path.realpath(entry.path)) not in seen:
            seen.add(real)
            yield from _files(entry.path, f"{prefix}{entry.name}/", seen)


def in_manifest(file: Path, root: Path | None) -> list[Sample]:
    rows = _rows(file)
    _check_count(len(rows), file)
    # LLaVA's lists also hold conversations without a photo.
    count, rows = len(rows), [r for r in rows if "conversations" not in r.cells or r.text(*PHOTO)]
    if len(rows) < count:
        log.warning("Entries of %s left out for having no `image`: %d.", file, count - len(rows))
    paths = located(rows, [root or file.parent], file)
    return [
        Sample(
            name, path, prompt_of(row), row.choice("split", SIDES) if row.text("split") else None
        )
        for row, (name, path) in zip(rows, paths, strict=True)
    ]


def _rows(file: Path) -> list[Row]:
    if file.suffix.lower() in SUFFIXES:
        raise UserError(f"{file} is one photo. Name its folder, or a manifest that lists photos.")
    check_size(file, file.stat().st_size)
    if file.suffix.lower() in (".txt", ".csv"):
        lines = [line.strip().strip('"') for line in read_text(file).split("\n") if line.strip()]
        if lines and all(os.path.splitext(line)[1].lower() in SUFFIXES for line in lines):  # noqa: PTH122
            return [Row(file, number, {"image": line}) for number, line in enumerate(lines, 1)]
    return read_table(file, PHOTO)


def prompt_of(row: Row) -> str | None:
    if turns := row.cells.get("conversations"):
        try:
            asked = next(t for t in turns if t["from"].strip().lower() in ("human", "user"))
            row = Row(row.file, row.number, {"prompt": asked["value"]})
        except (AttributeError, KeyError, StopIteration, TypeError) as error:
            raise row.refused(
                "`conversations` has no turn with `from: human` and a `value`. Add one."
            ) from error
    # `text` is the question in LLaVA's test files, and a caption in others.
    text = row.text(*PROMPT, *["text"] * ("question_id" in row.cells))
    return bare(text) or None


def located(rows: list[Row], roots: list[Path], file: Path) -> list[tuple[str, str]]:
    """Each row's photo by name and path, from the first root that has the most of them."""
    names = [row.needed(*PHOTO) for row in rows]
    found = max(([_path(name, str(root)) for name in names] for root in roots), key=_existing)
    if not _existing(found):
        example = f", such as {found[0][0]!r:.300}" if found else ""
        raise UserError(
            f"None of the photos that {file} names is there{example}. "
            "Set --root (`data.root`) to the folder that its paths start from."
        )
    return [
        (_composed(os.path.normpath(name.replace("\\", "/"))), path)
        for name, (path, _) in zip(names, found, strict=True)
    ]


def _path(name: str, root: str) -> tuple[str, bool]:
    """And whether it exists. A list made on Windows or macOS spells some paths its own way."""
    forward = name.replace("\\", "/")
    for spelt in (name, forward, _composed(forward), unicodedata.normalize("NFD", forward)):
        if os.path.exists(path := os.path.join(root, os.path.expanduser(spelt))):  # noqa: PTH110, PTH111, PTH118
            return path, True
    return os.path.join(root, forward.replace("\0", "")), False  # noqa: PTH118


def _existing(paths: list[tuple[str, bool]]) -> int:
    return sum(exists for _, exists in paths)


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _check_count(count: int, where: Path) -> None:
    if count > MOST_PHOTOS:
        raise UserError(f"{where} has over {MOST_PHOTOS:,} photos. Take a part of them.")
