"""How a job, also in a container, reaches the photos that a user's list names."""

from pathlib import Path

from apasi.records.files import Record

MOST_LINKS = 32  # each is written at every launch, and bound into every container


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
