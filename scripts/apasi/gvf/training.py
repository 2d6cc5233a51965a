"""Fine-tuning on examples, with LoRA or every weight."""

import math
from collections import defaultdict
from itertools import chain, count, islice
from typing import Any

from apasi.gvf.loss import Losses
from apasi.gvf.rows import Examples
from apasi.plan.models import trains_all
from apasi.records.files import Record
from apasi.train import supervised
from apasi.train.batches import draw_epoch, in_steps
from apasi.train.execution import Execution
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


def make_trainer(
    tuned: Any, examples: Examples, steps: list[list[int]], settings: Record, execution: Execution
) -> LoopTrainer:
    model = examples.model
    loop = Loop(
        tuned, model, steps, _most_a_row(examples, settings, execution), settings, execution
    )
    losses = Losses(examples, settings["gamma"], trains_all(settings))
    return supervised.make_trainer(losses, {"contradiction": settings["lambda"]}, loop, steps)


def _most_a_row(examples: Examples, settings: Record, execution: Execution) -> int:
    most = fit_rows(examples, execution)
    is_dense = examples.model.is_fast and not (examples.model.on_gpu or execution.micro_batch)
    if settings["shuffle"] == "photos" and is_dense:
        # A CPU's row is short because of its mask, and a photo's examples add little to that.
        return most * math.ceil(len(examples.photos) / len(set(examples.photos)))
    return most
