"""The `logps` stage: how likely a model finds the two sides of a sample of pairs."""

import sys
from collections.abc import Iterator

from apasi.engine.model import Model
from apasi.engine.vision import Vision
from apasi.progress import Progress
from apasi.records.files import Record, read_jsonl
from apasi.records.journal import resumed
from apasi.records.photos import read_photos
from apasi.records.spec import Spec
from apasi.train.batches import draw_some
from apasi.train.pairs import SIDES, Pairs


def pair_logps(spec: Spec, shard: int, shards: int) -> list[Record]:
    sample = draw_some(read_jsonl(spec.path("pairs")), spec.settings["most"], "logps")
    records = sample[shard::shards]

    def computed(missing: list[int]) -> Iterator[tuple[int, Record]]:
        vision = Vision(Model.of_spec(spec), spec.optional_path("features"))
        pairs = Pairs(vision, records, read_photos(spec.path("photos")), max_length=sys.maxsize)
        vision.require("the longest pair", pairs.sizes(forked=False))
        progress = Progress("logps", len(missing), "pair")
        for index, logps in enumerate(progress.over(pairs.whole_logps(missing))):
            yield index, dict(zip(SIDES, logps.tolist(), strict=True))

    ids = [record["id"] for record in records]
    found = resumed(spec.work, ids, computed)
    return [{"id": sample} | logps for sample, logps in zip(ids, found, strict=True)]
