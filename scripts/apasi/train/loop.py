"""`Trainer`'s loop for every engine: exact batches on any number of ranks, with checkpoints."""

import math
import time
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from torch import Tensor

from apasi.engine.model import Model
from apasi.plan.models import trains_all
from apasi.progress import Progress, log
from apasi.records.draws import generator
from apasi.records.files import Record
from apasi.train import ranks, setup
from apasi.train.batches import split_steps
from apasi.train.execution import Execution
from apasi.train.state import WEIGHT, State, load_or_start
from apasi.train.tracking import Trackers

# In fp16 a step can overflow and be skipped. This many in a row will not recover.
MOST_BAD_STEPS = 5
LOGGED = ("loss", "grad_norm", "learning_rate")


@dataclass(frozen=True)
class Outcome:
    steps: list[Record]
    weights: dict[str, Tensor]  # whole, on the first rank


class Loop(transformers.TrainerCallback):
    """The trainer is given only the steps that the checkpoint lacks, as one epoch of rows."""

    def __init__(
        self,
        tuned: Any,
        model: Model,
        steps: list[list[int]],
        most_a_row: int,
        settings: Record,
        execution: Execution,
    ) -> None:
        self.model, self.settings, self.execution = model, settings, execution
        self.weights = setup.trained_weights(tuned)
        self.checkpoint = execution.work / "checkpoint.pt"
        self.saved = load_or_start(self.checkpoint, self.weights)
        self.log: list[Record] = list(self.saved["log"])
        self.watched: dict[str, Tensor] = {}
        self.trackers = Trackers(execution.work)

        self.total_steps = len(steps)
        self.rows_a_rank = math.ceil(len(steps[0]) / ranks.count() / most_a_row)
        self.rows_a_step = self.rows_a_rank * ranks.count()
        self.rows = split_steps(steps, self.rows_a_step)

    @property
    def rows_left(self) -> list[Record]:
        return self.rows[len(self.log) * self.rows_a_step :]

    def weighted(self, loss: Tensor, weight: float) -> Tensor:
        """From a sum over a row. `Trainer` then divides by the rows of all ranks."""
        return loss * weight * self.rows_a_step

    def watch(self, weight: float, **sums: Tensor) -> None:
        """Sums over a row, to be logged as means over its step."""
        for name, value in sums.items():
            self.watched[name] = self.watched.get(name, 0) + value.detach().float() * weight

    def arguments(self, kind: type, **own: Any) -> Any:
        """`kind` is `TrainingArguments` or a subclass."""
        model = self.model
        if self.execution.zero:
            from apasi.train import zero

            own["deepspeed"] = zero.config(self.execution, model.decoder.config.hidden_size)
        made = kind(
            output_dir=str(self.execution.work),
            per_device_train_batch_size=1,
            gradient_accumulation_steps=self.rows_a_rank,
            num_train_epochs=1,
            train_sampling_strategy="sequential",
            max_grad_norm=self.settings["max_grad_norm"],
            use_cpu=not model.on_gpu,
            bf16=model.dtype == torch.bfloat16,
            fp16=model.dtype == torch.float16 and model.on_gpu,
            # LLaVA reads its tower below the last layer.
            ddp_find_unused_parameters=trains_all(self.settings),
            ddp_broadcast_buffers=False,
            logging_steps=1,
            logging_nan_inf_filter=False,
            save_strategy="no",
            report_to=[],  # `Trackers` has its callbacks
            disable_tqdm=True,
            remove_unused_columns=False,
            dataloader_pin_memory=False,
            **own,
        )
        # With several GPUs in sight of one process, Trainer would multiply the batch by them.
        made._n_gpu = min(made.n_gpu, 1)
        return made

    def run(self, trainer: "LoopTrainer", kept_in: torch.dtype = torch.float32) -> Outcome:
        if self.log:
            log.info("Resuming after step %d of %d.", len(self.log), self.total_steps)
        # Before DeepSpeed makes its rounded copies of them.
        for name, tensor in self.saved[WEIGHT].items():
            self.weights[name].data.copy_(tensor)
        self.adam = setup.optimiser(self.weights, self.settings)
        kind = State
        if self.execution.zero:
            from apasi.train.zero import ShardedState as kind
        self.state = kind(trainer, self.weights, self.adam)
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.add_callback(self)
        try:
            trainer.train()
        finally:
            self.trackers.end(failed=len(self.log) < self.total_steps)
        weights = self.state.whole(WEIGHT, kept_in)
        if not all(weight.isfinite().all() for weight in weights.values()):
            raise setup.diverged(self.settings)
        return Outcome(self.log, weights)

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.trackers.begin(args, state, control, len(self.log))
        self.state.restore(self.saved)
        self.saved, self.saved_at = {}, time.monotonic()
        self.progress = Progress("train", self.total_steps - len(self.log), "step")

    def on_step_begin(self, *_: Any, **__: Any) -> None:
        # Dropout then draws the same after a resume, and differently on each rank.
        place = self.settings["seed"], self.settings["iteration"], len(self.log), ranks.rank()
        torch.manual_seed(generator("dropout", *place).getrandbits(31))

    def on_log(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        if "loss" not in (logs := given["logs"]):
            return
        self.log.append({"step": len(self.log) + 1} | {k: logs[k] for k in LOGGED if k in logs})
        self.log[-1] |= {name: float(ranks.total(value)) for name, value in self.watched.items()}
        self.watched = {}
        # `Trainer`'s epoch is the part of this job's steps that is done.
        values = {k: v for k, v in (logs | self.log[-1]).items() if k not in ("step", "epoch")}
        self.trackers.log(args, state, control, len(self.log), values)
        self.progress.advance(note=f"loss {logs['loss']:.4f}")
        recent = self.log[-MOST_BAD_STEPS:]
        if sum(not math.isfinite(step["loss"]) for step in recent) == MOST_BAD_STEPS:
            raise setup.diverged(self.settings)
        # By the clock, since SLURM's SIGKILL can follow its SIGTERM at once.
        minutes = ranks.least(time.monotonic() - self.saved_at) / 60
        interval = self.execution.checkpoint_minutes
        if interval is not None and minutes >= interval and len(self.log) < self.total_steps:
            self.state.save(self.checkpoint, self.log)
            self.saved_at = time.monotonic()


class LoopTrainer(transformers.Trainer):
    """With DeepSpeed, `Trainer` accepts no ready optimiser or schedule."""

    loop: Loop

    def create_optimizer(self, *_: Any, **__: Any) -> torch.optim.Optimizer:
        self.optimizer = self.loop.adam
        return self.loop.adam

    def create_scheduler(self, *_: Any, **__: Any) -> Any:
        loop = self.loop
        self.lr_scheduler = setup.schedule(
            loop.adam, loop.settings, loop.total_steps, loop.saved["schedule_steps"]
        )
        return self.lr_scheduler
