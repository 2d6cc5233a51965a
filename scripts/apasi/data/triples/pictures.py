"""The triples' pictures, for the `photos` stage."""

from pathlib import Path

from apasi.data.entries import Entry
from apasi.data.triples import drawing, scenes
from apasi.records.files import atomic, read_jsonl
from apasi.records.photos import read_photos
from apasi.records.spec import Spec


def of_side(spec: Spec) -> list[Entry]:
    """Those of the pool that one side asks about. Any other is a scene, and is drawn here."""
    photos = read_photos(spec.path("pool")) if "pool" in spec.inputs else []
    pool = {photo.id: Entry(photo.id, Path(photo.image), sha256=photo.sha256) for photo in photos}
    asked = dict.fromkeys(row["photo"] for row in read_jsonl(spec.path("triples")))
    return [pool.get(photo) or _drawn(spec, photo) for photo in asked]


def _drawn(spec: Spec, photo: str) -> Entry:
    path = spec.folder / "images" / f"{photo}.png"
    with atomic(path) as scratch:
        drawing.draw(scenes.named(spec.settings["seed"], photo)).save(scratch, "PNG")
    return Entry(photo, path)
