"""The Checklist recipe's loss: the edited answer is made likelier, and its faults less likely."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from apasi.engine.memory import Size
from apasi.engine.model import Model
from apasi.engine.vision import Vision
from apasi.records.files import Record, read_jsonl
from apasi.records.photos import Photo, read_photos
from apasi.records.spec import Spec
from apasi.train import setup, supervised
from apasi.train.batches import draw_steps
from apasi.train.execution import Execution
from apasi.train.fast import training
from apasi.train.loop import Loop, LoopTrainer
from apasi.train.memory import fit_rows
from apasi.train.sequences import Scored, Sequences
from apasi.train.stage import drawn_share, save

LIKELIEST = -1e-4  # a log-probability that rounds to 0 would make the penalty infinite


class Checklists(Sequences):
    """The answer that example n rehearses is example `count` + n, and shares its row."""

    def __init__(self, vision: Vision, records: list[Record], photos: list[Photo]) -> None:
        self.count = len(records)
        records = records + [record["rehearsed"] | {"id": record["id"]} for record in records]
        answers = [vision.model.answer_ids(r["text"], r["finished"]) for r in records]
        super().__init__(vision, records, photos, "id", answers)

    def sizes(self) -> Iterator[Size]:
        sizes, photo = list(super().sizes()), self.vision.most_tokens()
        for own, rehearsed in zip(sizes[: self.count], sizes[self.count :], strict=True):
            yield Size(own.cells + rehearsed.cells - photo, own.scored + rehearsed.scored)

    def others(self, number: int) -> list[Scored]:
        """Each discouraged word where the model wrote it, and each item in every later place."""
        if number >= self.count:
            return []
        record = self.records[number]
        spans = record["items"] + record["discouraged"]
        ids, ranges = self.model.tokens_at(record["original"], spans)
        items, words = ranges[: len(record["items"])], ranges[len(record["items"]) :]
        return [Scored(ids[:end], start) for start, end in words] + [
            Scored(ids[:place] + ids[start:end], place)
            for count, (place, _) in enumerate(items)
            for start, end in items[:count]
        ]


class Losses(supervised.Objective):
    examples: Checklists
    per_token = ("cross_entropy", "unlikelihood")

    def forward(self, numbers: Sequence[int]) -> dict[str, Tensor]:
        """Without the rehearsed answers, the model would answer any open question with a list."""
        examples = self.examples
        both = [*numbers, *(examples.count + number for number in numbers)]
        asked = [(number, examples.answers[number]) for number in both]
        faults = [(number, fault) for number in numbers for fault in examples.others(number)]
        answers, wrong = examples.logps(asked + faults).split([len(asked), len(faults)])
        avoided = torch.log1p(-wrong.clamp(max=LIKELIEST).exp())
        return {"cross_entropy": -answers.sum(), "unlikelihood": -avoided.sum()}


def make_trainer(
    tuned: Any, examples: Checklists, settings: Record, execution: Execution
) -> LoopTrainer:
    steps = draw_steps(examples.count, settings)
    loop = Loop(tuned, examples.model, steps, fit_rows(examples, execution), settings, execution)
    weights = {"unlikelihood": settings["penalty"]}
    return supervised.make_trainer(Losses(examples), weights, loop, steps)


def train_adapter(spec: Spec) -> None:
    settings, model = spec.settings, Model.of_spec(spec)
    vision = Vision(model, spec.optional_path("features"))
    records = drawn_share(read_jsonl(spec.path("checklists")), spec)
    examples = Checklists(vision, records, read_photos(spec.path("photos")))
    tuned = setup.add_adapter(model, settings)
    with training(model):
        trainer = make_trainer(tuned, examples, settings, Execution.of_spec(spec, model))
        save(spec, tuned, trainer.loop.run(trainer))
