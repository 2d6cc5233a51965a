"""`engine: trl`: the same pairs, order and optimiser through TRL's own loss and collator."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import datasets
import torch
import trl

from apasi.records.files import Record
from apasi.train import setup
from apasi.train.batches import draw_steps
from apasi.train.pairs import SIDES, Pairs

CPU_PAIRS_A_PASS, GPU_PAIRS_A_PASS = 1, 4


class _EpochOrder(torch.utils.data.Sampler[int]):
    def __init__(self, pairs: int, settings: Record) -> None:
        self.pairs, self.epoch = pairs, 0
        self.order = [number for step in draw_steps(pairs, settings) for number in step]

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return self.pairs

    def __iter__(self) -> Iterator[int]:
        return iter(self.order[self.epoch * self.pairs :][: self.pairs])


class _OrderedTrainer(trl.DPOTrainer):
    order: _EpochOrder

    def _get_train_sampler(self, train_dataset: Any = None) -> _EpochOrder:
        return self.order


def _dataset(pairs: Pairs) -> datasets.Dataset:
    model = pairs.model
    space = model.family.answer_space
    end = model.tokenizer.convert_ids_to_tokens(model.end_ids[0])

    def examples(batch: Record) -> Record:
        records = [pairs.records[number] for number in batch["number"]]
        return {
            "images": [[pairs.photos[number].open()] for number in batch["number"]],
            "prompt": [model.render(record["prompt"], with_image=True) for record in records],
        } | {side: [space + r[side] + end * r["finished"] for r in records] for side in SIDES}

    return datasets.Dataset.from_dict({"number": range(len(pairs))}).with_transform(examples)


def make_trainer(
    tuned: Any, pairs: Pairs, settings: Record, micro_batch: int | None, scratch: Path
) -> trl.DPOTrainer:
    model, batch = pairs.model, settings["batch"]
    most = micro_batch or (GPU_PAIRS_A_PASS if model.on_gpu else CPU_PAIRS_A_PASS)
    # TRL averages the means of its passes, which is the step's mean only if all are equally large.
    size = max(n for n in range(1, most + 1) if math.gcd(batch, len(pairs)) % n == 0)
    trainer = _OrderedTrainer(
        tuned,
        args=setup.arguments(
            trl.DPOConfig,
            pairs,
            settings,
            scratch,
            per_device_train_batch_size=size,
            gradient_accumulation_steps=batch // size,
            num_train_epochs=settings["epochs"],
            beta=settings["beta"],
            max_length=settings["max_length"],
            disable_dropout=False,
            gradient_checkpointing=False,
            dataloader_num_workers=4 if model.on_gpu else 0,
        ),
        train_dataset=_dataset(pairs),
        processing_class=model.processor,
        optimizers=(setup.optimiser(tuned, settings), None),
    )
    trainer.order = _EpochOrder(len(pairs), settings)
    return trainer


def train(
    tuned: Any, pairs: Pairs, settings: Record, micro_batch: int | None, scratch: Path
) -> list[Record]:
    return setup.run(make_trainer(tuned, pairs, settings, micro_batch, scratch))
