"""One iteration of DPO, as each rank runs it."""

from dataclasses import replace
from pkgutil import resolve_name
from typing import Any

import torch

from apasi.engine import adapters
from apasi.engine.model import Model
from apasi.engine.vision import Vision
from apasi.plan.models import training_engine
from apasi.plan.specs import all_settings
from apasi.progress import Progress, log
from apasi.records.files import Record, read_jsonl, write_json
from apasi.records.photos import Photo, read_photos
from apasi.records.spec import Spec
from apasi.train import ranks, setup
from apasi.train.batches import draw_some
from apasi.train.execution import Execution
from apasi.train.loop import Outcome
from apasi.train.pairs import SIDES, Pairs

ENGINES = {"fast": "apasi.train.fast:train", "trl": "apasi.train.stock:train"}
WATCHED_PAIRS = 8


def train_adapter(spec: Spec) -> None:
    settings, model = spec.settings, Model.of_spec(spec)
    vision = Vision(model, spec.optional_path("features"))
    pairs = Pairs(vision, *_records_and_photos(spec), settings["max_length"])
    execution = Execution.of_spec(spec, model)
    if (engine := training_engine(spec)) == "trl":
        log.info("Training with `engine: trl`, in one process and without ZeRO.")
        # TRL would meet a limit that cuts into an image only at that pair's step.
        for number in Progress("lengths", len(pairs), "pair").over(range(len(pairs))):
            pairs.plain_answers(number)
    before = _whole_logps(pairs)
    tuned = setup.add_adapter(model, settings)
    outcome = resolve_name(ENGINES[engine])(tuned, pairs, settings, execution)
    save(spec, tuned, outcome, logps={"before": before, "after": _whole_logps(pairs)})


def save(spec: Spec, tuned: Any, outcome: Outcome, **watched: Record) -> None:
    if ranks.rank() == 0:
        write_json(spec.folder / "training.json", {"steps": outcome.steps} | watched)
        previous = spec.optional_path("adapter")
        adapters.save(
            spec.folder / "adapter", tuned, outcome.weights, previous, spec.hints["model"]
        )


def drawn_share(records: list[Record], spec: Spec) -> list[Record]:
    settings = all_settings(spec)
    count = max(1, round(settings["share"] * len(records)))
    if count == len(records):
        return records
    log.info("Training on %d of the %d samples.", count, len(records))
    return draw_some(records, count, "share", settings["seed"], settings["iteration"])


def _records_and_photos(spec: Spec) -> tuple[list[Record], list[Photo]]:
    records = drawn_share(read_jsonl(spec.path("pairs")), spec)
    photos = read_photos(spec.path("photos"))
    if extra := spec.optional_path("extra_pairs"):
        # Another data set may use the same ids for other photos.
        records += [record | {"id": f"extra/{record['id']}"} for record in read_jsonl(extra)]
        photos += [replace(p, id=f"extra/{p.id}") for p in read_photos(spec.path("extra_photos"))]
    return records, photos


def _whole_logps(pairs: Pairs) -> Record:
    """Means over a fixed sample. Margins alone would hide that `chosen` is sinking too."""
    pairs.model.network.eval()
    logps = list(pairs.whole_logps(range(min(WATCHED_PAIRS, len(pairs)))))
    return dict(zip(SIDES, torch.stack(logps).mean(0).tolist(), strict=True))
