"""DPO over packed trees: the same loss and gradients as two sequences a pair, for less work."""

import math
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
import transformers
from torch import Tensor

from apasi.engine import selfcheck
from apasi.engine.forward import TREE_ATTENTION, attention, branch_logps, token_logps
from apasi.engine.model import Model
from apasi.engine.trees import Row, pack
from apasi.progress import Progress
from apasi.records.files import Record
from apasi.train import setup
from apasi.train.batches import draw_steps, split_steps
from apasi.train.memory import fit_rows
from apasi.train.pairs import Pairs


class Margins(torch.nn.Module):
    """log p(chosen) - log p(rejected) of each pair in a row.

    One `forward` covers projector, layers and head, since `Trainer` wraps nothing else.
    """

    def __init__(self, model: Model, tuned: Any) -> None:
        super().__init__()
        self.engine, self.tuned = model, tuned

    def forward(self, row: Row) -> Tensor:
        logps = branch_logps(self.engine, row)
        return logps[0::2] - logps[1::2]


class _TreeTrainer(transformers.Trainer):
    pairs: Pairs
    reference: Tensor
    beta: float

    def compute_loss(self, model: Any, inputs: Any, *_: Any, **__: Any) -> Tensor:
        gain = model(self.pairs.row(inputs["pairs"])) - self.reference[inputs["pairs"]]
        # Trainer divides by the number of rows; the weight already divides by the step's pairs.
        weight = inputs["weight"] * self.args.gradient_accumulation_steps
        return -F.logsigmoid(self.beta * gain).sum() * weight


def make_trainer(
    tuned: Any, pairs: Pairs, settings: Record, micro_batch: int | None, scratch: Path
) -> transformers.Trainer:
    model, steps = pairs.model, draw_steps(len(pairs), settings)
    rows_a_step = math.ceil(len(steps[0]) / fit_rows(pairs, micro_batch))
    rows = split_steps(steps, rows_a_step)
    margins = Margins(model, tuned)
    if model.on_gpu:
        compile_and_check(pairs, rows[0]["pairs"])
    trainer = _TreeTrainer(
        margins,
        setup.arguments(
            transformers.TrainingArguments,
            pairs,
            settings,
            scratch,
            per_device_train_batch_size=1,
            gradient_accumulation_steps=rows_a_step,
            num_train_epochs=1,
            train_sampling_strategy="sequential",
        ),
        data_collator=lambda batch: batch[0],
        train_dataset=rows,
        optimizers=(setup.optimiser(tuned, settings), None),
    )
    trainer.pairs, trainer.beta = pairs, settings["beta"]
    trainer.reference = _reference(margins, pairs, rows[: len(rows) // settings["epochs"]])
    return trainer


def train(
    tuned: Any, pairs: Pairs, settings: Record, micro_batch: int | None, scratch: Path
) -> list[Record]:
    # Held throughout, because checkpointed layers run again in the backward pass.
    with attention(pairs.model, TREE_ATTENTION):
        return setup.run(make_trainer(tuned, pairs, settings, micro_batch, scratch))


@torch.no_grad()
def _reference(margins: Margins, pairs: Pairs, first_epoch: list[Record]) -> Tensor:
    """With the new adapter off, the network is the last iteration's model.

    The first epoch's own rows are used, so that its first loss is ln 2 in any precision.
    """
    reference = torch.zeros(len(pairs), device=pairs.model.device)
    progress = Progress("reference", len(pairs), "pair")
    with margins.eval().tuned.disable_adapter():
        for numbers in (row["pairs"] for row in first_epoch if row["weight"]):
            reference[numbers] = margins(pairs.row(numbers))
            progress.advance(len(numbers))
    return reference


def compile_layers(model: Model) -> None:
    for layer in model.decoder.layers:
        layer.compile(dynamic=True)


@torch.no_grad()
def compile_and_check(pairs: Pairs, numbers: list[int]) -> None:
    model, trees, plain = pairs.model, pairs.trees(numbers), []
    for number, tree in zip(numbers, trees, strict=True):
        asked = selfcheck.Asked(pairs.records[number]["prompt"], pairs.photos[number])
        plain += [selfcheck.plain_logps(model, asked, ids) for ids in tree.branches]
    if model.on_gpu:
        compile_layers(model)
    selfcheck.compare(model, token_logps(model, pack(model, trees)), torch.cat(plain), "training")
