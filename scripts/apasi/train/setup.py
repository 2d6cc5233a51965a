"""What the engines share: the weights that train, the optimiser and its schedule."""

import math
from typing import Any

import peft
import torch
import transformers
from torch import Tensor

from apasi.engine.adapters import keep_in_fp32
from apasi.engine.model import Model
from apasi.errors import UserError
from apasi.progress import log
from apasi.records.draws import generator
from apasi.records.files import Record
from apasi.train.execution import Execution


def lora_config(network: Any, projector: str | None, settings: Record) -> Any:
    """LoRA on every linear layer of the language model but its head, and the whole projector."""
    decoder = network.get_decoder()
    path = next(name for name, part in network.named_modules() if part is decoder)
    linears = {
        name.rpartition(".")[2]
        for name, part in decoder.named_modules()
        if isinstance(part, torch.nn.Linear)
    }
    return peft.LoraConfig(
        r=settings["rank"],
        lora_alpha=settings["alpha"],
        lora_dropout=settings["dropout"],
        target_modules=rf"{path}\..*\.({'|'.join(sorted(linears))})",
        modules_to_save=[projector] if projector else None,
    )


def add_adapter(model: Model, settings: Record) -> Any:
    projector = model.family.projector
    config = lora_config(model.network, projector, settings)
    if projector:
        keep_in_fp32(model.network, projector)
    else:
        log.warning("No projector was found in this model, so only its language model is trained.")
    transformers.set_seed(
        generator("train", settings["seed"], settings["iteration"]).getrandbits(31)
    )
    return peft.get_peft_model(model.network, config).eval()


def unfreeze(model: Model, execution: Execution) -> Any:
    """Every weight. Its layers are checkpointed, as in LLaVA's own fine-tuning."""
    network = model.network.requires_grad_(True)
    network.gradient_checkpointing_enable({"use_reentrant": False})
    return network if execution.zero else network.float()  # ZeRO keeps fp32 copies of its own


def trained_weights(tuned: Any) -> dict[str, Tensor]:
    return {name: weight for name, weight in tuned.named_parameters() if weight.requires_grad}


def optimiser(weights: dict[str, Tensor], settings: Record) -> torch.optim.Optimizer:
    rates: dict[str, list[Tensor]] = {"lr": [], "projector_lr": []}
    for name, weight in weights.items():
        rates["projector_lr" if "modules_to_save" in name else "lr"].append(weight)
    groups = [
        {"params": group, "lr": settings[rate], "initial_lr": settings[rate]}
        for rate, group in rates.items()
        if group
    ]
    return torch.optim.AdamW(groups, weight_decay=0, fused=True)


def schedule(adam: torch.optim.Optimizer, settings: Record, steps: int, done: int) -> Any:
    # A warm-up starts at a rate of 0, so it must not take the only step.
    warmup = min(math.ceil(settings["warmup"] * steps), steps - 1)
    return transformers.get_cosine_schedule_with_warmup(adam, warmup, steps, last_epoch=done - 1)


def diverged(settings: Record) -> UserError:
    section = "finetune" if "finetune" in settings else "train"
    return UserError(
        "Training diverged: its loss or weights are not finite, so nothing was saved. Lower "
        f"`{section}.lr`, set `{section}.max_grad_norm`, or use `precision: bf16` in place of fp16."
    )
