"""The work that each side of the GPU's benchmark would do, counted with no GPU and no weights.

Ours comes from the engine's own packing, sizing and scheduling, with the arithmetic left out.
"""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from tabulate import tabulate
from torch import Tensor

from apasi.bench import generation, standins, training
from apasi.bench.subject import GPU_SHAPE, PHOTO_SIZE, Subject
from apasi.engine.asking import Draft, Request
from apasi.engine.device import Device
from apasi.engine.families.base import Picture
from apasi.engine.generation import Generator
from apasi.engine.memory import GIB
from apasi.engine.model import Model
from apasi.engine.slots import Prefilled
from apasi.engine.trees import Row
from apasi.engine.vision import Vision
from apasi.errors import UserError
from apasi.records.files import Record
from apasi.records.photos import Photo
from apasi.train import fast, setup
from apasi.train.batches import draw_steps, split_steps
from apasi.train.execution import Execution
from apasi.train.memory import fit_rows
from apasi.train.pairs import Pairs

CARD_BYTES = 78 * GIB  # what an H100 has free
HEADERS = {
    "name": "stage",
    "tokens": "decoder tokens",
    "backward": "with a backward pass",
    "head": "head positions",
    "vision": "vision passes",
    "passes": "forward passes",
}


@dataclass
class Work:
    tokens: int = 0  # through the decoder, with padding and free slots
    backward: int = 0  # those of them that a backward pass follows
    head: int = 0
    vision: int = 0  # photos through the tower
    passes: int = 0

    def add_pass(self, tokens: int, head: int, trains: bool = False) -> None:
        self.tokens += tokens
        self.backward += tokens * trains
        self.head += head
        self.passes += 1


class Weightless(Model):
    """Sizes its work as it would on a GPU with this much memory."""

    def __init__(self, shape: standins.Shape, card_bytes: float = CARD_BYTES) -> None:
        super().__init__(*standins.build(shape, torch.bfloat16, torch.device("meta")))
        self.device, self.device_kind, self.card_bytes = torch.device("cpu"), Device.GPU, card_bytes

    def free_bytes(self) -> float:
        return self.card_bytes - sum(weight.nbytes for weight in self.network.parameters())

    def add_adapter(self, settings: Record) -> None:
        with torch.device("meta"):
            setup.add_adapter(self, settings)


class _Subject(Subject):
    @property
    def on_gpu(self) -> bool:
        return True

    def photos(self, count: int) -> list[Photo]:
        return [Photo(str(number), "", str(number)) for number in range(count)]


class _Vision(Vision):
    """The benchmark's photos all have one size, so one stands for all."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.work, self.item = Work(), self._processed(Image.new("RGB", PHOTO_SIZE))
        self.picture = {"ids": self.item["input_ids"][0]}
        if "image_grid_thw" in self.item:
            self.picture["grid"] = self.item["image_grid_thw"][0]

    def pixels(self, photo: Photo) -> dict[str, Tensor]:
        return self.item

    def _look(self, batch: list[dict[str, Tensor]]) -> list[Picture]:
        self.work.vision += len(batch)
        return [self.picture] * len(batch)


class _Slots:
    """Counts what `Slots` would compute."""

    def __init__(self, work: Work, model: Model, count: int, room: int, *_: Any) -> None:
        self.work, self.count, self.room = work, count, room
        self.token = torch.zeros(count, dtype=torch.long)

    def fill(self, slots: list[int], row: Row) -> Prefilled | None:
        self.work.add_pass(len(row.ids), head=0)
        return self.fill_from(slots, Prefilled([], row.paths, [], self.token))

    def fill_from(self, slots: list[int], prefilled: Prefilled) -> Prefilled | None:
        self.work.head += len(slots)
        left = prefilled.paths[len(slots) :]
        return Prefilled([], left, [], self.token) if left else None

    def step(self, used: int) -> None:
        self.work.add_pass(self.count, self.count)  # a CUDA graph computes every slot

    def _ignored(self, *_: Any) -> None:
        """Nothing is computed."""

    give_lots = free = move = _ignored


def counted(model: str | None = None, scale: float = 1) -> list[Record]:
    """For each stage a record of ours, and one for each batch size that its peer would try."""
    subject = _Subject(model or GPU_SHAPE, scale, 1, Path())
    if not subject.shape:
        raise UserError(f"To count, --model must be one of {', '.join(standins.FULL_SIZE)}.")
    weightless = Weightless(subject.shape)
    weightless.end_ids, end_ids = [], weightless.end_ids
    stages = {
        name: list(_generating(weightless, *inputs(subject)))
        for name, inputs in generation.INPUTS.items()
    }
    weightless.end_ids = end_ids
    stages = {"train": list(_training(weightless, *training.inputs(subject)))} | stages
    return [
        {"name": name, "side": side} | asdict(work)
        for name, sides in stages.items()
        for side, work in sides
    ]


def as_table(records: list[Record]) -> str:
    table = tabulate(records, headers=HEADERS, intfmt=",")
    return f"{table}\n\nThese are counts of work on a GPU of {CARD_BYTES // GIB} GiB, not speeds."


def _generating(
    model: Model, requests: list[Request], batches: list[int]
) -> Iterator[tuple[str, Work]]:
    vision = _Vision(model)
    generator: Any = Generator(model, vision)
    generator.slots_kind, generator.check_first = partial(_Slots, vision.work), False
    generator.answer(requests, "count")
    yield "ours", vision.work

    lengths = [
        len(model.prompt_ids(r.prompt, vision.picture if r.photo else None))
        + len(Draft(model, 0, r).start)
        for r in requests
    ]
    for batch in batches:
        work = Work(vision=sum(request.photo is not None for request in requests))
        for first in range(0, len(requests), batch):
            part = requests[first : first + batch]
            work.add_pass(len(part) * max(lengths[first : first + batch]), len(part))
            for _ in range(max(request.max_new_tokens for request in part) - 1):
                work.add_pass(len(part), len(part))
        yield generation.PEER.format(batch), work


def _training(
    model: Weightless, photos: list[Photo], settings: Record, micro_batches: list[int]
) -> Iterator[tuple[str, Work]]:
    model.add_adapter(settings)
    vision = _Vision(model)
    pairs = Pairs(vision, list(map(training.pair_of, photos)), photos, settings["max_length"])
    steps = draw_steps(len(pairs), settings)

    def rows_of(most: int) -> list[Record]:
        return split_steps(steps, math.ceil(len(steps[0]) / most))

    rows = rows_of(fit_rows(pairs, Execution(Path())))
    for trains, some in ((False, fast.reference_rows(rows, settings)), (True, rows)):
        for row in (pairs.row(one["numbers"]) for one in some):
            vision.work.add_pass(len(row.ids), len(row.source), trains)
    yield "ours", Work(**asdict(vision.work))

    trees = pairs.trees(range(len(pairs)))
    lengths = [len(tree.trunk) + max(map(len, tree.branches)) for tree in trees]
    for size in micro_batches:
        work = Work()
        # Each side is a sequence with its own photo, through the model and then its reference.
        for numbers in (row["numbers"] for row in rows_of(size)):
            tokens = 2 * len(numbers) * max(lengths[number] for number in numbers)
            answers = sum(len(ids) for number in numbers for ids in trees[number].branches)
            for trains in (True, False):
                work.add_pass(tokens, answers, trains)
                work.vision += 2 * len(numbers)
        yield training.PEER.format(size), work
