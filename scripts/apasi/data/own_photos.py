"""The `photos` stage for the user's own photos and pairs, which the plan has already opened."""

from apasi.data.entries import reached
from apasi.records.files import write_jsonl
from apasi.records.photos import Photo
from apasi.records.spec import Spec


def list_own(spec: Spec) -> None:
    entries = spec.hints["entries"]
    photos = [
        Photo(e["id"], str(reached(e, spec.folder)), e["sha256"], e["prompt"], is_own=True)
        for e in entries
    ]
    write_jsonl(spec.folder / "photos.jsonl", (photo.record() for photo in photos))
    if spec.settings["source"] == "own pairs":
        fields = ("prompt", "chosen", "rejected", "finished")
        write_jsonl(
            spec.folder / "pairs.jsonl",
            (
                {"id": photo.id, "image": photo.image} | {key: entry[key] for key in fields}
                for photo, entry in zip(photos, entries, strict=True)
            ),
        )
