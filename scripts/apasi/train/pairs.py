"""Preference pairs as packed trees."""

from collections.abc import Iterator, Sequence
from os.path import commonprefix

import torch

from apasi.engine import plain
from apasi.engine.asking import Request
from apasi.engine.forward import branch_logps
from apasi.engine.model import Model
from apasi.engine.trees import Row, Tree, pack, shared_tree
from apasi.engine.vision import Vision
from apasi.errors import UserError
from apasi.records.files import Record
from apasi.records.photos import Photo

SIDES = ("chosen", "rejected")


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
        trees = []
        pictures = self.vision.pictures(self.photos[number] for number in numbers)
        for number, picture in zip(numbers, pictures, strict=True):
            prompt = self.model.prompt_ids(self.records[number]["prompt"], picture)
            trees.append(Tree(prompt, self.answers(number, len(prompt)), picture))
        return trees

    def forked(self, numbers: Sequence[int]) -> list[Tree]:
        """The answers' common start joins the trunk, since it cancels in their margin."""
        return [
            shared_tree([tree.trunk + ids for ids in tree.branches], tree.picture)
            for tree in self.trees(numbers)
        ]

    def row(self, numbers: Sequence[int]) -> Row:
        return pack(self.model, self.forked(numbers))

    def longest(self) -> Row:
        return self.row([max(range(len(self)), key=lambda n: _tree_size(self.records[n]))])

    @torch.no_grad()
    def whole_logps(self, numbers: Sequence[int]) -> Iterator[torch.Tensor]:
        """Of both sides of each pair, with the start that a margin leaves out."""
        for number in numbers:
            if self.model.is_fast:
                yield branch_logps(self.model, pack(self.model, self.trees([number])))
            else:
                request, answers = self.request(number), self.plain_answers(number)
                yield torch.stack([plain.logps(self.model, request, ids).sum() for ids in answers])


def _tree_size(pair: Record) -> int:
    """In characters."""
    sides = [pair[side] for side in SIDES]
    return sum(map(len, sides)) - len(commonprefix(sides))  # noqa: RUF071 (these are not paths)
