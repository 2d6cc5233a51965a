"""GVF's `train` stage, as each rank runs it."""

import shutil
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from apasi.engine import adapters
from apasi.engine.model import Model
from apasi.engine.vision import Vision
from apasi.errors import UserError
from apasi.gvf.rows import Examples
from apasi.gvf.training import draw_steps, make_trainer
from apasi.plan.models import trained_part, trains_all
from apasi.records.files import atomic, read_json, read_jsonl, write_json
from apasi.records.photos import read_photos
from apasi.records.spec import Spec
from apasi.train import ranks, setup
from apasi.train.execution import Execution
from apasi.train.fast import training


def finetune(spec: Spec) -> None:
    settings, model, records = spec.settings, Model.of_spec(spec), read_jsonl(spec.path("examples"))
    execution, is_whole = Execution.of_spec(spec, model), trains_all(settings)
    vision = Vision(model, spec.optional_path("features"))
    examples = Examples(vision, records, read_photos(spec.path("photos")))
    matched = spec.optional_path("matched")
    steps = draw_steps(
        records, settings, read_json(matched)["examples"] if matched else len(records)
    )
    tuned = _unfrozen(model, execution) if is_whole else setup.add_adapter(model, settings)
    with training(model):
        trainer = make_trainer(tuned, examples, steps, settings, execution)
        # Every forward pass saw the whole model rounded, so that is the model that was trained.
        outcome = trainer.loop.run(trainer, model.dtype if is_whole else torch.float32)
    if ranks.rank() == 0:
        write_json(spec.folder / "training.json", {"steps": outcome.steps})
        folder = spec.folder / trained_part(settings)
        if is_whole:
            _save_whole(folder, model, outcome.weights)
        else:
            adapters.save(folder, tuned, outcome.weights, None, spec.hints["model"])


def _unfrozen(model: Model, execution: Execution) -> Any:
    try:
        return setup.unfreeze(model, execution)
    except torch.OutOfMemoryError as error:
        raise UserError(
            "This GPU is too small to hold every weight in fp32. Set `execution.zero: 3` and "
            "`execution.offload: true`, or `finetune.weights: lora`."
        ) from error


def _save_whole(folder: Path, model: Model, trained: dict[str, Tensor]) -> None:
    """`trained` has the weights whole: under ZeRO the network's own are sharded."""
    network = model.network.to(model.dtype)  # its config takes the precision from it
    stored = network.state_dict()
    buffers = {name: buffer for name, buffer in network.named_buffers() if name in stored}
    with atomic(folder) as scratch:
        network.save_pretrained(scratch, state_dict=trained | buffers, max_shard_size="5GB")
        model.processor.save_pretrained(scratch)
        for path in scratch.glob("*.safetensors"):  # these are made private, whatever the umask
            shutil.copymode(scratch / "config.json", path)
