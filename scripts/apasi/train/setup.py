"""What the two engines share: the new adapter, the optimiser and `Trainer`'s settings."""

import math
from pathlib import Path
from typing import Any

import peft
import torch
import transformers

from apasi.engine.adapters import keep_in_fp32
from apasi.engine.model import Model
from apasi.errors import UserError
from apasi.progress import Progress
from apasi.records.draws import generator
from apasi.records.files import Record
from apasi.train.batches import draw_steps
from apasi.train.pairs import Pairs

# In fp16 a step can overflow and be skipped. This many in a row will not recover.
MOST_BAD_STEPS = 5


def _seed(settings: Record) -> int:
    return generator("train", settings["seed"], settings["iteration"]).getrandbits(31)


def add_adapter(model: Model, settings: Record) -> Any:
    """LoRA on every linear layer of the language model but its head, and the whole projector."""
    decoder = next(name for name, part in model.network.named_modules() if part is model.decoder)
    linears = {
        name.rpartition(".")[2]
        for name, part in model.decoder.named_modules()
        if isinstance(part, torch.nn.Linear)
    }
    config = peft.LoraConfig(
        r=settings["rank"],
        lora_alpha=settings["alpha"],
        lora_dropout=settings["dropout"],
        target_modules=rf"{decoder}\..*\.({'|'.join(sorted(linears))})",
        modules_to_save=[model.family.projector],
    )
    keep_in_fp32(model.network, model.family.projector)
    transformers.set_seed(_seed(settings))
    return peft.get_peft_model(model.network, config).eval()


def optimiser(tuned: Any, settings: Record) -> torch.optim.Optimizer:
    trained = {name: weight for name, weight in tuned.named_parameters() if weight.requires_grad}
    groups = [
        {"params": [w for name, w in trained.items() if ("lora_" in name) == is_lora], "lr": rate}
        for is_lora, rate in ((True, settings["lr"]), (False, settings["projector_lr"]))
    ]
    return torch.optim.AdamW(groups, weight_decay=0, fused=True)


def arguments(kind: type, pairs: Pairs, settings: Record, scratch: Path, **own: Any) -> Any:
    """`kind` is `TrainingArguments` or a subclass."""
    model, steps = pairs.model, len(draw_steps(len(pairs), settings))
    made = kind(
        output_dir=str(scratch),
        learning_rate=settings["lr"],
        lr_scheduler_type="cosine",
        # A warm-up starts at a rate of 0, so it must not take the only step.
        warmup_steps=min(math.ceil(settings["warmup"] * steps), steps - 1),
        max_grad_norm=settings["max_grad_norm"],
        seed=_seed(settings),
        use_cpu=not model.on_gpu,
        bf16=model.dtype == torch.bfloat16,
        fp16=model.dtype == torch.float16 and model.on_gpu,
        logging_steps=1,
        logging_nan_inf_filter=False,
        save_strategy="no",
        report_to=[],
        disable_tqdm=True,
        remove_unused_columns=False,
        dataloader_pin_memory=False,
        **own,
    )
    # With several GPUs in sight, Trainer would multiply the batch by their number.
    made._n_gpu = min(made.n_gpu, 1)
    return made


class _Watch(transformers.TrainerCallback):
    def __init__(self) -> None:
        self.steps: list[Record] = []

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.progress = Progress("train", state.max_steps, "step")

    def on_log(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        if "loss" in (logs := given["logs"]):
            shown = {
                key: logs[key] for key in ("loss", "grad_norm", "learning_rate") if key in logs
            }
            self.steps.append({"step": state.global_step} | shown)
            self.progress.advance(note=f"loss {logs['loss']:.4f}")
            recent = self.steps[-MOST_BAD_STEPS:]
            if sum(not math.isfinite(step["loss"]) for step in recent) == MOST_BAD_STEPS:
                raise diverged()


def diverged() -> UserError:
    return UserError(
        "Training diverged: its loss or weights are not finite, so no adapter was saved. "
        "Lower `train.lr`, set `train.max_grad_norm`, or use `precision: bf16` in place of fp16."
    )


def run(trainer: transformers.Trainer) -> list[Record]:
    """Train, and return each step's log."""
    watch = _Watch()
    trainer.remove_callback(transformers.PrinterCallback)
    trainer.add_callback(watch)
    trainer.train()
    return watch.steps
