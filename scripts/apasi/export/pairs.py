"""An iteration's pairs with their photos, as a data set that TRL trains on."""

import io
import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet
from PIL import ExifTags, Image

from apasi.errors import UserError
from apasi.export import card
from apasi.export.destination import Destination
from apasi.export.iteration import PAIRS, Iteration
from apasi.progress import Progress
from apasi.records.files import Record, read_json, stream_jsonl
from apasi.records.photos import Photo, read_photos
from apasi.records.prompts import bare

GROUP_BYTES, GROUPS_A_SHARD = 16 * 2**20, 32
ROLES = {"prompt": "user", "chosen": "assistant", "rejected": "assistant"}
TURNS = pa.list_(pa.struct({"role": pa.string(), "content": pa.string()}))
IMAGES = pa.list_(pa.struct({"bytes": pa.binary(), "path": pa.string()}))
SCHEMA = pa.schema(
    {"id": pa.string(), "images": IMAGES} | dict.fromkeys(ROLES, TURNS) | {"finished": pa.bool_()},
    # This makes `datasets` decode the photos.
    {"huggingface": json.dumps({"info": {"features": {"images": [{"_type": "Image"}]}}})},
)


def export_pairs(iteration: Iteration, out: Destination) -> int:
    """Returns their number."""
    photos, total = _photos(iteration), iteration.count_pairs()
    with out.written() as folder:
        (folder / "data").mkdir()
        groups = _groups(Progress("export", total, "pair").over(_rows(iteration, photos)))
        for number, first in enumerate(groups):
            path = folder / "data" / f"train-{number:05}.parquet"
            with path.open("wb") as file, pyarrow.parquet.ParquetWriter(file, SCHEMA) as writer:
                for group in chain([first], islice(groups, GROUPS_A_SHARD - 1)):
                    writer.write_table(group)
        card.write_for_pairs(folder, iteration, out.path.name)
    return total


def _photos(iteration: Iteration) -> dict[str, Photo]:
    if not (store := iteration.store):
        raise UserError(
            f"{iteration.folder} is a copy, and the photos of its pairs are listed in the store. "
            "Export them from the folder where the study ran."
        )
    key = read_json(iteration.tuned.resolve().with_name("done"))["inputs"]["photos"]
    listed = read_photos(store / "photos" / key / "photos.jsonl")
    return {
        photo.id: replace(photo, image=str(iteration.working_folder / photo.image))
        for photo in listed
    }


def _rows(iteration: Iteration, photos: dict[str, Photo]) -> Iterator[Record]:
    for pair in stream_jsonl(iteration.folder / PAIRS[0]):
        image = {"bytes": _as_trained_on(photos[pair["id"]]), "path": None}
        # TRL would take a marker in the text for a second image.
        turns = {key: [{"role": role, "content": bare(pair[key])}] for key, role in ROLES.items()}
        yield {"id": pair["id"], "images": [image], "finished": pair["finished"]} | turns


def _as_trained_on(photo: Photo) -> bytes:
    """The file itself where any reader gets the same pixels from it, since PNG is much larger."""
    seen, content = photo.open(), Path(photo.image).read_bytes()
    plain = Image.open(io.BytesIO(content))
    if (
        plain.format in ("JPEG", "MPO", "PNG", "WEBP")
        and (plain.mode, plain.size) == (seen.mode, seen.size)
        and plain.getexif().get(ExifTags.Base.Orientation, 1) == 1
        # The data set may be shared, and the model never saw where a photo was taken.
        and ExifTags.IFD.GPSInfo not in plain.getexif()
        and b"GPSLatitude" not in plain.info.get("xmp", b"")
        and plain.tobytes() == seen.tobytes()
    ):
        return content
    seen.info = {}
    seen.save(encoded := io.BytesIO(), "PNG", compress_level=1)
    return encoded.getvalue()


def _groups(rows: Iterable[Record]) -> Iterator[pa.Table]:
    """Parquet's row groups, which are all that writing or streaming holds in memory."""
    group, size = [], 0
    for row in rows:
        group.append(row)
        if (size := size + len(row["images"][0]["bytes"])) >= GROUP_BYTES:
            yield pa.Table.from_pylist(group, SCHEMA)
            group, size = [], 0
    if group:
        yield pa.Table.from_pylist(group, SCHEMA)
