"""The `generated` source: drawn scenes, and COCO photos asked about from their boxes."""

from apasi.records.files import read_jsonl
from apasi.records.labels import read_boxes
from apasi.records.spec import Spec
from apasi.triples import scenes
from apasi.triples.boxes import Labels
from apasi.triples.rows import SIDES, TEST, TRAIN, Sides


def divided(count: int, test_share: float) -> dict[str, int]:
    held = round(count * test_share)
    return {TRAIN: count - held, TEST: held}


def sides(spec: Spec) -> Sides:
    seed, found = spec.settings["seed"], Sides()
    labels = Labels(read_boxes(spec.path("instances"))) if "instances" in spec.inputs else None
    for side in SIDES:
        found[side] = [
            row
            for number in range(spec.settings["scenes"][side])
            for row in scenes.rows(seed, side, number)
        ]
        if labels:
            photos = [photo["id"] for photo in read_jsonl(spec.path(f"pool {side}"))]
            found[side] += labels.rows(seed, side, photos, spec.settings["photos"][side])
    return found
