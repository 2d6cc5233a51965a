"""The `features` stage: the vision tower's output for a split, once for all iterations."""

from apasi.engine.model import Model
from apasi.engine.vision import Vision, save_pictures
from apasi.plan.models import is_fast
from apasi.progress import Progress, log
from apasi.records.files import Record
from apasi.records.photos import read_photos
from apasi.records.spec import Spec

PHOTOS_A_FILE = 64


def store_features(spec: Spec, shard: int, shards: int) -> list[Record]:
    """The files do not depend on the number of shards, so a rerun keeps those that exist."""
    if not is_fast(spec):
        log.info("No features are stored: this model is of no family that the fast engine runs.")
        return []
    photos = read_photos(spec.path("photos"))
    files = {
        spec.folder / f"from-{first}.safetensors": photos[first : first + PHOTOS_A_FILE]
        for first in range(0, len(photos), PHOTOS_A_FILE)[shard::shards]
    }
    missing = {path: part for path, part in files.items() if not path.exists()}
    vision = Vision(Model.of_spec(spec))
    vision.require("the vision tower")
    progress = Progress("vision", sum(map(len, missing.values())), "photo")
    for path, part in missing.items():
        save_pictures(part, progress.over(vision.pictures(part)), path)
    return [{"file": path.name, "photos": len(part)} for path, part in files.items()]
