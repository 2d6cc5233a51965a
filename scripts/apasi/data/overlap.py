"""The `overlap` stage: how many training photos are also test photos."""

import re

from apasi.errors import UserError
from apasi.progress import log
from apasi.records.files import read_json, stream_jsonl, write_json
from apasi.records.spec import Spec

COCO_FILE = re.compile(r"(?<!\d)(0{6}\d{6})\.jpg$")


def count_overlap(spec: Spec) -> None:
    """Two photos are one if their bytes or their COCO ids are equal. Other copies go unnoticed."""
    genome = _genome_as_coco(spec)

    def photos(role: str) -> dict[str, set[str | int]]:
        found: dict[str, set[str | int]] = {}
        for photo in stream_jsonl(spec.path(role)):
            name = COCO_FILE.search(photo["image"])
            coco = int(name[1]) if name else genome.get(photo["id"])
            found.setdefault(photo["sha256"], {photo["sha256"]}).update([coco] if coco else [])
        return found

    trained = {k: v for r in spec.inputs if r.startswith("train") for k, v in photos(r).items()}
    known = set().union(*trained.values())
    counts = {}
    for role in (role for role in spec.inputs if role.startswith("test ")):
        tested = photos(role).values()
        counts[name := role.removeprefix("test ")] = {
            "train_photos": len(trained),
            "test_photos": len(tested),
            "also_trained_on": sum(not known.isdisjoint(photo) for photo in tested),
        }
        log.info("%s: %s", name, counts[name])
    write_json(spec.folder / "overlap.json", counts)


def _genome_as_coco(spec: Spec) -> dict[str, int | None]:
    if (path := spec.optional_path("genome")) is None:
        return {}
    try:
        return {f"vg-{row['image_id']}": row["coco_id"] for row in read_json(path)}
    except (KeyError, TypeError) as error:
        raise UserError(
            f"{path} should list `image_id` and `coco_id`. Use Visual Genome's image_data.json."
        ) from error
