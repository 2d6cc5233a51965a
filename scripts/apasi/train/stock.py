"""`engine: trl`: the same pairs, order and optimiser through TRL's own loss and collator."""

from typing import Any

import datasets
import trl
from torch import Tensor

from apasi.records.files import Record
from apasi.train.batches import draw_steps
from apasi.train.execution import Execution
from apasi.train.loop import Loop, LoopTrainer, Outcome
from apasi.train.pairs import SIDES, Pairs

CPU_PAIRS_A_PASS, GPU_PAIRS_A_PASS = 1, 4
CPU_WORKERS, GPU_WORKERS = 0, 4  # processes that prepare photos


class _RowTrainer(LoopTrainer, trl.DPOTrainer):
    def compute_loss(self, model: Any, inputs: Any, *_: Any, **__: Any) -> Tensor:
        row = inputs.pop("row")
        mean = super().compute_loss(model, inputs)
        return self.loop.weighted(mean * len(row["numbers"]), row["weight"])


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


def make_trainer(tuned: Any, pairs: Pairs, settings: Record, execution: Execution) -> LoopTrainer:
    model, examples = pairs.model, _dataset(pairs)
    most = execution.micro_batch or (GPU_PAIRS_A_PASS if model.on_gpu else CPU_PAIRS_A_PASS)
    workers = GPU_WORKERS if model.on_gpu else CPU_WORKERS
    loop = Loop(tuned, model, draw_steps(len(pairs), settings), most, settings, execution)
    trainer = _RowTrainer(
        tuned,
        args=loop.arguments(
            trl.DPOConfig,
            beta=settings["beta"],
            max_length=settings["max_length"],
            disable_dropout=False,
            gradient_checkpointing=False,
            dataloader_num_workers=workers,
            # Python's default would pickle the collator, and the model with it.
            dataloader_multiprocessing_context="fork" if workers else None,
        ),
        train_dataset=examples,
        processing_class=model.processor,
    )
    collate = trainer.data_collator

    def collate_row(batch: list[Record]) -> Record:
        return dict(collate([examples[number] for number in batch[0]["numbers"]])) | {
            "row": batch[0]
        }

    trainer.loop, trainer.train_dataset, trainer.data_collator = loop, loop.rows_left, collate_row
    return trainer


def train(tuned: Any, pairs: Pairs, settings: Record, execution: Execution) -> Outcome:
    trainer = make_trainer(tuned, pairs, settings, execution)
    return trainer.loop.run(trainer)
