"""The `train` stage."""

from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory

import torch

from apasi.engine import adapters
from apasi.engine.forward import branch_logps
from apasi.engine.model import Model
from apasi.engine.trees import pack
from apasi.engine.vision import Vision
from apasi.records.files import Record, read_jsonl, write_json
from apasi.records.photos import read_photos
from apasi.records.spec import Spec
from apasi.train import setup
from apasi.train.pairs import SIDES, Pairs

ENGINES = {"fast": "apasi.train.fast:train", "trl": "apasi.train.stock:train"}
WATCHED_PAIRS = 8


def train(spec: Spec) -> None:
    settings, model = spec.settings, Model.of_spec(spec)
    vision = Vision(model, spec.optional_path("features"))
    records, photos = read_jsonl(spec.path("pairs")), read_photos(spec.path("photos"))
    pairs = Pairs(vision, records, photos, settings["max_length"])
    before = _whole_logps(pairs)
    tuned = setup.add_adapter(model, settings)
    with TemporaryDirectory() as scratch:
        engine = resolve_name(ENGINES[settings["engine"]])
        steps = engine(tuned, pairs, settings, spec.hints["micro_batch"], Path(scratch))
    if not all(weight.isfinite().all() for weight in tuned.parameters() if weight.requires_grad):
        raise setup.diverged()
    watched = {"before": before, "after": _whole_logps(pairs)}
    write_json(spec.folder / "training.json", {"steps": steps, "logps": watched})
    previous = spec.optional_path("adapter")
    adapters.save(spec.folder / "adapter", tuned, previous, spec.hints["model"])


@torch.no_grad()
def _whole_logps(pairs: Pairs) -> Record:
    """Means over a fixed sample. Margins alone would hide that `chosen` is sinking too."""
    model = pairs.model
    model.network.eval()
    trees = pairs.trees(range(min(WATCHED_PAIRS, len(pairs))))
    logps = torch.stack([branch_logps(model, pack(model, [tree])) for tree in trees])
    return dict(zip(SIDES, logps.mean(0).tolist(), strict=True))
