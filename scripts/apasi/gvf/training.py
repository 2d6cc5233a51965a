"""Fine-tuning on examples, with LoRA or every weight."""

import math
from collections import defaultdict
from itertools import chain, count, islice
from typing import Any

import torch
import transformers
from torch import Tensor

from apasi.engine import parity
from apasi.engine.forward import token_logps
from apasi.gvf.loss import Losses
from apasi.gvf.rows import Examples
from apasi.plan.models import trains_all
from apasi.records.files import Record
from apasi.train.batches import draw_epoch, in_steps
from apasi.train.execution import Execution
from apasi.train.fast import compile_layers
from apasi.train.loop import Loop, LoopTrainer
from apasi.train.memory import fit_rows


def draw_steps(records: list[Record], settings: Record, an_epoch: int) -> list[list[int]]:
    """An epoch has `an_epoch` examples. If that is more than there are, it goes round again."""
    groups: dict[object, list[int]] = defaultdict(list)
    for number, record in enumerate(records):
        groups[record["photo"] if settings["shuffle"] == "photos" else number].append(number)
    listed = list(groups.values())
    rounds = (draw_epoch(len(listed), settings, number) for number in count())
    order = (number for group in chain.from_iterable(rounds) for number in listed[group])
    epochs = (list(islice(order, an_epoch)) for _ in range(settings["epochs"]))
    return [step for epoch in epochs for step in in_steps(epoch, settings["batch"])]


class _Trainer(LoopTrainer):
    mean_lengths: list[float]  # of each step's answers

    def compute_loss(self, model: Any, inputs: Any, *_: Any, **__: Any) -> Tensor:
        """Cross-entropy is a mean over the step's tokens, and the rest over its examples."""
        sums = model(inputs["numbers"])
        sums["cross_entropy"] = sums["cross_entropy"] / self.mean_lengths[inputs["step"]]
        self.loop.watch(inputs["weight"], **sums)
        loss = sums["cross_entropy"] + self.loop.settings["lambda"] * sums["contradiction"]
        return self.loop.weighted(loss, inputs["weight"])


def make_trainer(
    tuned: Any, examples: Examples, steps: list[list[int]], settings: Record, execution: Execution
) -> LoopTrainer:
    model = examples.model
    loop = Loop(
        tuned, model, steps, _most_a_row(examples, settings, execution), settings, execution
    )
    if model.on_gpu and model.is_fast:
        check(examples, loop.rows[0]["numbers"], execution.compiles(model))
    trainer = _Trainer(
        Losses(examples, settings["gamma"], trains_all(settings)),
        loop.arguments(transformers.TrainingArguments),
        data_collator=lambda batch: batch[0],
        train_dataset=loop.rows_left,
    )
    lengths = [len(answer.ids) for answer in examples.answers]
    trainer.mean_lengths = [sum(lengths[n] for n in step) / len(step) for step in steps]
    trainer.loop = loop
    return trainer


def _most_a_row(examples: Examples, settings: Record, execution: Execution) -> int:
    if not examples.model.is_fast:
        return execution.micro_batch or 1
    most = fit_rows(examples, execution)
    if settings["shuffle"] == "photos" and not (examples.model.on_gpu or execution.micro_batch):
        # A CPU's row is short because of its mask, and a photo's examples add little to that.
        return most * math.ceil(len(examples.photos) / len(set(examples.photos)))
    return most


@torch.no_grad()
def check(examples: Examples, numbers: list[int], compiled: bool) -> None:
    model, asked = examples.model, [(n, examples.answers[n]) for n in numbers]
    plain = [parity.plain_logps(model, examples.request(n), one.ids) for n, one in asked]
    if compiled:
        compile_layers(model)
    parity.compare(model, token_logps(model, examples.row(asked)), torch.cat(plain), "training")
