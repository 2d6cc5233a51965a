"""Training on given answers: cross-entropy, and the terms that a method adds to it."""

from collections.abc import Sequence
from typing import Any

import torch
import transformers
from torch import Tensor

from apasi.engine import parity
from apasi.engine.forward import token_logps
from apasi.train.fast import compile_layers
from apasi.train.loop import Loop, LoopTrainer
from apasi.train.parts import TrainedParts
from apasi.train.sequences import Sequences


class Objective(TrainedParts):
    """Its `forward` gives sums over some examples, by the name under which each is logged."""

    # Means over a step's tokens. The other terms are means over its examples.
    per_token: Sequence[str] = ("cross_entropy",)

    def __init__(self, examples: Sequences, trains_tower: bool = False) -> None:
        super().__init__(examples.model, trains_tower)
        self.examples, self.trains_tower = examples, trains_tower


class _Trainer(LoopTrainer):
    per_token: Sequence[str]
    weights: dict[str, float]
    mean_lengths: list[float]  # of each step's answers

    def compute_loss(self, model: Any, inputs: Any, *_: Any, **__: Any) -> Tensor:
        sums = model(inputs["numbers"])
        sums |= {name: sums[name] / self.mean_lengths[inputs["step"]] for name in self.per_token}
        self.loop.watch(inputs["weight"], **sums)
        added = sum(weight * sums[name] for name, weight in self.weights.items())
        return self.loop.weighted(sums["cross_entropy"] + added, inputs["weight"])


def make_trainer(
    objective: Objective, weights: dict[str, float], loop: Loop, steps: list[list[int]]
) -> LoopTrainer:
    """`weights` are those of the terms that are added to cross-entropy."""
    examples, model = objective.examples, objective.examples.model
    if model.on_gpu and model.is_fast:
        check(examples, loop.rows[0]["numbers"], loop.execution.compiles(model))
    trainer = _Trainer(
        objective,
        loop.arguments(transformers.TrainingArguments),
        data_collator=lambda batch: batch[0],
        train_dataset=loop.rows_left,
    )
    lengths = [len(answer.ids) for answer in examples.answers]
    trainer.mean_lengths = [sum(lengths[n] for n in step) / len(step) for step in steps]
    trainer.loop, trainer.per_token, trainer.weights = loop, objective.per_token, weights
    return trainer


@torch.no_grad()
def check(examples: Sequences, numbers: list[int], compiled: bool) -> None:
    model, asked = examples.model, [(n, examples.answers[n]) for n in numbers]
    plain = [parity.plain_logps(model, examples.request(n), one.ids) for n, one in asked]
    if compiled:
        compile_layers(model)
    parity.compare(model, token_logps(model, examples.row(asked)), torch.cat(plain), "training")
