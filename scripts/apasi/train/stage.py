"""One iteration's training, as each rank runs it."""

from pkgutil import resolve_name

import torch

from apasi.engine import adapters
from apasi.engine.forward import branch_logps
from apasi.engine.model import Model
from apasi.engine.trees import pack
from apasi.engine.vision import Vision
from apasi.records.files import Record, read_jsonl, write_json
from apasi.records.photos import read_photos
from apasi.records.provenance import recorded
from apasi.records.spec import Spec
from apasi.train import ranks, setup
from apasi.train.execution import Execution
from apasi.train.pairs import SIDES, Pairs

ENGINES = {"fast": "apasi.train.fast:train", "trl": "apasi.train.stock:train"}
EXECUTION = ("micro_batch", "zero", "offload", "checkpoint_minutes")
WATCHED_PAIRS = 8


def train_as_rank(spec: Spec) -> None:
    with ranks.joined(), recorded(spec, f"rank {ranks.rank()} of {ranks.count()}"):
        train_adapter(spec)


def train_adapter(spec: Spec) -> None:
    settings, model = spec.settings, Model.of_spec(spec)
    vision = Vision(model, spec.optional_path("features"))
    records, photos = read_jsonl(spec.path("pairs")), read_photos(spec.path("photos"))
    pairs = Pairs(vision, records, photos, settings["max_length"])
    before = _whole_logps(pairs)
    tuned = setup.add_adapter(model, settings)
    execution = Execution(spec.work, **{name: spec.hints[name] for name in EXECUTION})
    outcome = resolve_name(ENGINES[settings["engine"]])(tuned, pairs, settings, execution)
    watched = {"before": before, "after": _whole_logps(pairs)}
    if ranks.rank() == 0:
        if not all(weight.isfinite().all() for weight in outcome.weights.values()):
            raise setup.diverged()
        write_json(spec.folder / "training.json", {"steps": outcome.steps, "logps": watched})
        previous = spec.optional_path("adapter")
        adapters.save(
            spec.folder / "adapter", tuned, outcome.weights, previous, spec.hints["model"]
        )


@torch.no_grad()
def _whole_logps(pairs: Pairs) -> Record:
    """Means over a fixed sample. Margins alone would hide that `chosen` is sinking too."""
    model = pairs.model
    model.network.eval()
    trees = pairs.trees(range(min(WATCHED_PAIRS, len(pairs))))
    logps = torch.stack([branch_logps(model, pack(model, [tree])) for tree in trees])
    return dict(zip(SIDES, logps.mean(0).tolist(), strict=True))
