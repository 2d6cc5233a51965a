"""The triples' pictures, for the `photos` stage."""

from pathlib import Path

from apasi.data.entries import Entry, place, reached
from apasi.records.files import atomic, read_jsonl
from apasi.records.photos import read_photos
from apasi.records.spec import Spec
from apasi.triples import drawing, official, scenes


def of_vhtest(spec: Spec) -> list[Entry]:
    """The pool: all that its workbooks name."""
    triples = official.read_workbooks({role: spec.path(role) for role in spec.inputs})
    return [
        Entry(
            photo,
            place(photo, spec.folder / "mirror", spec.folder / "images"),
            (official.image_address(photo),),
            f"vhtest/Images/{Path(photo).parent}",
        )
        for photo in dict.fromkeys(row["photo"] for row in triples)
    ]


def of_own_file(spec: Spec) -> list[Entry]:
    """The pool: all that the user's file names."""
    return [
        Entry(entry["id"], reached(entry, spec.folder), sha256=entry["sha256"])
        for entry in spec.hints["entries"]
    ]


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
