"""DPO over packed trees: the same loss and gradients as two sequences a pair, for less work."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
import torch.nn.functional as F
import transformers
from torch import Tensor

from apasi.engine import parity
from apasi.engine.forward import TREE_ATTENTION, attention, branch_logps, token_logps
from apasi.engine.linears import training_linears
from apasi.engine.model import Model
from apasi.engine.trees import Row, pack
from apasi.progress import Progress
from apasi.records.files import Record
from apasi.records.journal import resumed
from apasi.train import ranks
from apasi.train.batches import draw_steps
from apasi.train.execution import Execution
from apasi.train.loop import Loop, LoopTrainer, Outcome
from apasi.train.memory import fit_rows
from apasi.train.pairs import Pairs
from apasi.train.parts import TrainedParts


class Margins(TrainedParts):
    """log p(chosen) - log p(rejected) of each pair in a row."""

    def forward(self, row: Row) -> Tensor:
        logps = branch_logps(self.engine, row)
        return logps[0::2] - logps[1::2]


class _TreeTrainer(LoopTrainer):
    pairs: Pairs
    reference: Tensor

    def compute_loss(self, model: Any, inputs: Any, *_: Any, **__: Any) -> Tensor:
        gain = model(self.pairs.row(inputs["numbers"])) - self.reference[inputs["numbers"]]
        loss = -F.logsigmoid(self.loop.settings["beta"] * gain).sum()
        return self.loop.weighted(loss, inputs["weight"])


def make_trainer(tuned: Any, pairs: Pairs, settings: Record, execution: Execution) -> LoopTrainer:
    model = pairs.model
    steps = draw_steps(len(pairs), settings)
    loop = Loop(tuned, model, steps, fit_rows(pairs, execution), settings, execution)
    margins = Margins(model)
    if model.on_gpu:
        check(pairs, loop.rows[0]["numbers"], execution.compiles(model))
    # With the new adapter off, the network is the last iteration's model.
    with tuned.disable_adapter():
        reference = _reference(margins.eval(), pairs, loop)
    trainer = _TreeTrainer(
        margins,
        loop.arguments(transformers.TrainingArguments),
        data_collator=lambda batch: batch[0],
        train_dataset=loop.rows_left,
    )
    trainer.loop, trainer.pairs, trainer.reference = loop, pairs, reference
    return trainer


@contextmanager
def training(model: Model) -> Iterator[None]:
    """Held throughout, because checkpointed layers run again in the backward pass."""
    in_trees = attention(model, TREE_ATTENTION) if model.is_fast else nullcontext()
    with in_trees, training_linears(model):
        yield


def train(tuned: Any, pairs: Pairs, settings: Record, execution: Execution) -> Outcome:
    with training(pairs.model):
        trainer = make_trainer(tuned, pairs, settings, execution)
        return trainer.loop.run(trainer)


def reference_rows(rows: list[Record], settings: Record) -> list[Record]:
    """The first epoch's own, so that its first loss is ln 2 in any precision."""
    return [row for row in rows[: len(rows) // settings["epochs"]] if row["weight"]]


@torch.no_grad()
def _reference(margins: Margins, pairs: Pairs, loop: Loop) -> Tensor:
    own = reference_rows(loop.rows, loop.settings)[ranks.rank() :: ranks.count()]
    rows = [row["numbers"] for row in own]
    numbers = [number for row in rows for number in row]

    def computed(missing: list[int]) -> Iterator[tuple[int, float]]:
        index_of = {numbers[place]: index for index, place in enumerate(missing)}
        progress = Progress("reference", len(missing), "pair")
        for row in rows:
            if left := [number for number in row if number in index_of]:
                yield from zip(
                    map(index_of.__getitem__, left), margins(pairs.row(left)).tolist(), strict=True
                )
                progress.advance(len(left))

    values = resumed(loop.execution.work, [str(number) for number in numbers], computed)
    reference = torch.zeros(len(pairs), device=pairs.model.device)
    reference[numbers] = reference.new_tensor(values)
    return ranks.total(reference)


def compile_layers(model: Model) -> None:
    for layer in model.decoder.layers:
        layer.compile(dynamic=True)


@torch.no_grad()
def check(pairs: Pairs, numbers: list[int], compiled: bool) -> None:
    model, trees, plain = pairs.model, pairs.trees(numbers), []
    for number, tree in zip(numbers, trees, strict=True):
        plain += [parity.plain_logps(model, pairs.request(number), ids) for ids in tree.branches]
    if compiled:
        compile_layers(model)
    parity.compare(model, token_logps(model, pack(model, trees)), torch.cat(plain), "training")
