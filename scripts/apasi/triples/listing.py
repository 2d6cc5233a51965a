"""Where the images of the user's file are, and how a job in a container reaches them."""

import os
from pathlib import Path

from PIL import Image

from apasi.records.cells import Row
from apasi.records.files import Record

MOST_LINKS = 32  # each is written at every launch, and bound into every container


def located(photo: str, row: Row) -> Path:
    # Unlike pathlib's, these do not raise on a text that can be no path.
    path = os.path.join(row.file.parent, os.path.expanduser(photo))  # noqa: PTH111, PTH118
    if not os.path.isfile(path):  # noqa: PTH113
        raise row.refused(
            f"there is no file {path!r:.300}. Give the image's path, either absolute or from "
            "this file's folder."
        )
    return Path(path)


def check_opens(path: Path, row: Row) -> None:
    """By its header. The `photos` stage decodes it whole."""
    try:
        Image.open(path).close()
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise row.refused(
            f"cannot read {path} as an image ({type(error).__name__}). "
            "Save it as PNG or JPEG, or delete the row."
        ) from error


def linked_entries(
    paths: dict[str, Path], digests: dict[str, str], store: Path
) -> tuple[dict[str, Path], list[Record]]:
    """The folders to link, by the links' names, and each photo's path through them."""
    real = {folder: folder.resolve() for folder in {path.parent for path in paths.values()}}
    # A link to one of these would lead back to itself, so their images are copied.
    around = {up for start in (Path.cwd(), store.resolve()) for up in (start, *start.parents)}
    roots = _few(set(real.values()) - around, around)
    names = {root: f"folder-{number}" for number, root in enumerate(sorted(roots))}
    through = {
        folder: Path(names[root], at.relative_to(root))
        for folder, at in real.items()
        for root in roots.intersection((at, *at.parents))
    }
    entries = [
        {"id": photo, "sha256": digests[photo], "linked": (folder := path.parent) in through}
        | {"path": str(through.get(folder, folder) / path.name)}
        for photo, path in paths.items()
    ]
    return {name: root for root, name in names.items()}, entries


def _few(folders: set[Path], barred: set[Path]) -> set[Path]:
    """Folders that hold them all. The deepest give way to their parents while there are many."""
    roots = {folder for folder in folders if folders.isdisjoint(folder.parents)}
    movable = {root for root in roots if root.parent not in barred}
    if len(roots) <= MOST_LINKS or not movable:
        return roots
    depth = max(len(root.parts) for root in movable)
    return _few(roots | {root.parent for root in movable if len(root.parts) == depth}, barred)
