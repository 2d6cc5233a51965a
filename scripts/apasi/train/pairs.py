"""Preference pairs as packed trees."""

from collections.abc import Iterator, Sequence
from functools import cache
from os.path import commonprefix

import torch

from apasi.engine import plain
from apasi.engine.asking import Request
from apasi.engine.forward import branch_logps
from apasi.engine.memory import Size
from apasi.engine.model import Model
from apasi.engine.trees import Row, Tree, pack, shared_tree
from apasi.engine.vision import Vision
from apasi.errors import UserError
from apasi.records.files import Record
from apasi.records.photos import Photo

SIDES = ("chosen", "rejected")
TOKENISED_AT_ONCE = 1024


class Pairs:
    def __init__(
        self, vision: Vision, records: list[Record], photos: list[Photo], max_length: int
    ) -> None:
        self.model: Model = vision.model
        self.vision, self.records, self.max_length = vision, records, max_length
        by_id = {photo.id: photo for photo in photos}
        self.photos = [by_id[record["id"]] for record in records]

    def __len__(self) -> int:
        return len(self.records)

    def request(self, number: int) -> Request:
        return Request(self.records[number]["prompt"], self.photos[number], max_new_tokens=0)

    def answers(self, number: int, prompt_tokens: int) -> list[list[int]]:
        """Both sides, cut to the room that the prompt leaves."""
        if (left := self.max_length - prompt_tokens) < 1:
            raise UserError(
                f"`train.max_length` is {self.max_length}, but the image and prompt of "
                f"{self.photos[number].image} alone take {prompt_tokens} tokens. Set it to at "
                f"least {prompt_tokens + 1}, and higher to leave room for the answers."
            )
        record = self.records[number]
        return [self.model.answer_ids(record[side], record["finished"])[:left] for side in SIDES]

    def plain_answers(self, number: int) -> list[list[int]]:
        """The same, for any model: the prompt is measured by the processor alone."""
        inputs = plain.inputs_of(self.model, [self.request(number)], [[]])
        return self.answers(number, inputs["input_ids"].shape[1])

    def trees(self, numbers: Sequence[int]) -> list[Tree]:
        """The prompt as trunk, and the two whole answers as branches."""
        return list(self._trees(numbers))

    def _trees(self, numbers: Sequence[int]) -> Iterator[Tree]:
        pictures = self.vision.pictures(self.photos[number] for number in numbers)
        for number, picture in zip(numbers, pictures, strict=True):
            prompt = self.model.prompt_ids(self.records[number]["prompt"], picture)
            yield Tree(prompt, self.answers(number, len(prompt)), picture)

    def forked(self, numbers: Sequence[int]) -> list[Tree]:
        """The answers' common start joins the trunk, since it cancels in their margin."""
        return [
            shared_tree([tree.trunk + ids for ids in tree.branches], tree.picture)
            for tree in self.trees(numbers)
        ]

    def row(self, numbers: Sequence[int]) -> Row:
        return pack(self.model, self.forked(numbers))

    def sizes(self, forked: bool = True) -> Iterator[Size]:
        """Of each pair's tree, if it came with the largest photo."""
        model, limit = self.model, self.max_length
        photo, text_tokens = min(self.vision.most_tokens(), limit), cache(model.text_tokens)
        for first in range(0, len(self), TOKENISED_AT_ONCE):
            records = self.records[first : first + TOKENISED_AT_ONCE]
            sides = [model.unfinished_ids([record[side] for record in records]) for side in SIDES]
            for record, *both in zip(records, *sides, strict=True):
                both = [(ids + model.end_ids[: record["finished"]])[:limit] for ids in both]
                common = len(commonprefix(both)) * forked  # noqa: RUF071 (these are not paths)
                scored = sum(map(len, both)) - 2 * common
                yield Size(photo + text_tokens(record["prompt"]) + common + scored, scored)

    @torch.no_grad()
    def whole_logps(self, numbers: Sequence[int]) -> Iterator[torch.Tensor]:
        """Of both sides of each pair, with the start that a margin leaves out."""
        if self.model.is_fast:
            for tree in self._trees(numbers):
                yield branch_logps(self.model, pack(self.model, [tree]))
            return
        for number in numbers:
            request, answers = self.request(number), self.plain_answers(number)
            yield torch.stack([plain.logps(self.model, request, ids).sum() for ids in answers])
