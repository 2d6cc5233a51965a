"""The `adapter` stage: a LoRA of the original LLaVA as an adapter of its port to transformers."""

import pickle
import re
from pathlib import Path
from typing import Any

import peft
import torch
import transformers
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from apasi.engine import adapters
from apasi.engine.families import LLAVA_TYPES
from apasi.engine.families.vicuna import Vicuna
from apasi.errors import UserError
from apasi.plan.published import CONFIG, PROJECTOR, factors_file
from apasi.records.files import Record, read_json
from apasi.records.spec import Spec
from apasi.train.setup import lora_config

REMEDY = "Set `published.adapter` to a whole LoRA of the original LLaVA, and `model` to its port."
# The original's names, less the prefixes of whatever wrapped the model when it was saved.
WRAPPERS = re.compile(r"^(?:base_model\.|model\.)*")
PORTED = {
    "layers.": "language_model.layers.",
    "mm_projector.0.": f"{Vicuna.projector}.linear_1.",
    "mm_projector.2.": f"{Vicuna.projector}.linear_2.",
}
# With any of these, the update is not alpha / r times the factors' product.
OTHER_KINDS = ("use_rslora", "use_dora", "alpha_pattern", "rank_pattern")


def convert(spec: Spec) -> None:
    folder = spec.path("published")
    files = [factors_file(folder), folder / PROJECTOR]
    network = _empty_network(spec)
    config = lora_config(network, Vicuna.projector, _settings(folder / CONFIG))
    with torch.device("meta"):
        tuned = peft.get_peft_model(network, config)
    expected = peft.get_peft_model_state_dict(tuned, save_embedding_layers=False)
    weights: dict[str, Tensor] = {}
    for file, holds_factors in zip(files, (True, False), strict=True):
        part = {n: t for n, t in expected.items() if (".lora_" in n) == holds_factors}
        weights |= _fitted(_load(file), part, file)
    previous = spec.optional_path("adapter")
    adapters.write(spec.folder / "adapter", config, weights, previous, spec.hints["model"])


def _empty_network(spec: Spec) -> Any:
    """Only its shapes are needed."""
    config = transformers.AutoConfig.from_pretrained(spec.path("model"), trust_remote_code=False)
    if config.model_type not in LLAVA_TYPES:
        raise UserError(f"The model {spec.hints['model']} is not a LLaVA. {REMEDY}")
    with torch.device("meta"):
        return transformers.AutoModelForImageTextToText.from_config(config)


def _settings(file: Path) -> Record:
    match config := read_json(file):
        case {"r": int(rank), "lora_alpha": int(alpha) | float(alpha)} if (
            rank > 0 and alpha > 0 and not any(map(config.get, OTHER_KINDS))
        ):
            return {"rank": rank, "alpha": alpha, "dropout": 0.0}
    raise UserError(f"{file} is not that of a plain LoRA, with `r` and `lora_alpha`. {REMEDY}")


def _load(file: Path) -> dict[str, Tensor]:
    try:
        if file.suffix == ".safetensors":
            return load_file(file)
        found = torch.load(file, map_location="cpu", weights_only=True)
    except (EOFError, OSError, RuntimeError, SafetensorError, pickle.UnpicklingError):
        found = None
    if not (isinstance(found, dict) and all(isinstance(t, Tensor) for t in found.values())):
        raise UserError(
            f"{file} is cut short, or holds more than named tensors and so could run code. "
            "Download it again."
        )
    return found


def _fitted(
    theirs: dict[str, Tensor], expected: dict[str, Tensor], file: Path
) -> dict[str, Tensor]:
    """By our names. A weight that was dropped, or left as it was, would go unnoticed in scores."""
    ours = {}
    for name, tensor in theirs.items():
        ported = _ported(name)
        if ported not in expected or tensor.shape != expected[ported].shape:
            raise UserError(
                f"{file} holds {name} of shape {list(tensor.shape)}, for which the model has no "
                f"place. {REMEDY}"
            )
        ours[ported] = tensor
    if lacking := sorted(expected.keys() - ours.keys()):
        raise UserError(
            f"{file} lacks {len(lacking)} weights, such as the port's "
            f"{lacking[0].removeprefix(adapters.PEFT_PREFIX)}. {REMEDY}"
        )
    return ours


def _ported(name: str) -> str:
    name = WRAPPERS.sub("", name)
    for theirs, ours in PORTED.items():
        if name.startswith(theirs):
            return f"{adapters.PEFT_PREFIX}model.{ours}{name.removeprefix(theirs)}"
    return name
