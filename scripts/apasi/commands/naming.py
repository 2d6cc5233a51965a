"""The name of a study that has none, from its photos."""

import re
from pathlib import Path

from apasi.records.files import read_json


def name_of(path: Path) -> str:
    name = path.stem if path.is_file() else path.name
    return re.sub(r"[^\w.-]+", "-", name)[:60].strip(".-") or "photos"


def free_name(images: Path, ending: str, working: Path) -> str:
    """If the study of that name is of other photos, the folders above them tell the two apart."""
    launches = map(read_json, sorted(working.glob("store/launches/*/study.json")))
    last = {study["study"]: study.get("data", {}).get("images") for study in launches}
    images = images.resolve()
    name = name_of(images) + ending
    for above in images.parents:
        theirs = working / (last.get(name) or images)
        # Photos that are gone may have moved here.
        if not ((working / "results" / name).exists() and theirs.exists()):
            break
        if theirs.resolve() == images:
            break
        name = f"{name_of(above)}-{name}"
    return name
