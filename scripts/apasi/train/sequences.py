"""Examples as packed trees: a photo is the trunk, and all that a loss scores branches off."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from os.path import commonprefix

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from apasi.engine import plain
from apasi.engine.asking import Request
from apasi.engine.forward import token_logits
from apasi.engine.memory import Size
from apasi.engine.trees import Row, pack, shared_tree
from apasi.engine.vision import Vision
from apasi.records.files import Record
from apasi.records.photos import Photo


@dataclass(frozen=True)
class Scored:
    """The start of an answer. Its tokens from `first` on are scored."""

    ids: list[int]
    first: int = 0


Asked = Sequence[tuple[int, Scored]]  # each with the number of its example


class Sequences(ABC):
    def __init__(
        self,
        vision: Vision,
        records: list[Record],
        photos: list[Photo],
        photo_key: str,
        answers: list[list[int]],
    ) -> None:
        self.model, self.vision, self.records = vision.model, vision, records
        by_id = {photo.id: photo for photo in photos}
        self.photos = [by_id[record[photo_key]] for record in records]
        self.answers = list(map(Scored, answers))

    @abstractmethod
    def others(self, number: int) -> list[Scored]:
        """What the loss scores besides the example's answer."""

    def request(self, number: int) -> Request:
        return Request(self.records[number]["prompt"], self.photos[number], max_new_tokens=0)

    def sizes(self) -> Iterator[Size]:
        """Of each example's tree, if it came with the largest photo and shared it with none."""
        for number, (record, answer) in enumerate(zip(self.records, self.answers, strict=True)):
            # Each distinct start of a sequence predicts a token. The empty one needs no cell.
            starts = sorted(one.ids[:-1] for one in (answer, *self.others(number)))
            shared = (len(commonprefix(both)) for both in pairwise(starts))  # noqa: RUF071
            cells = sum(map(len, starts)) - sum(shared)
            prompt = self.vision.most_tokens() + self.model.text_tokens(record["prompt"])
            yield Size(prompt + cells, cells + 1)

    def row(self, asked: Asked, trains_tower: bool = False) -> Row:
        """Its targets are the scored tokens, in the order in which they were asked for."""
        by_photo: dict[Photo, list[int]] = defaultdict(list)
        for place, (number, _) in enumerate(asked):
            by_photo[self.photos[number]].append(place)
        look = self.vision.trained_pictures if trains_tower else self.vision.pictures
        trees = []
        for places, picture in zip(by_photo.values(), look(list(by_photo)), strict=True):
            own = [asked[place] for place in places]
            texts = {number: self.records[number]["prompt"] for number, _ in own}
            prompts = {n: self.model.prompt_ids(text, picture) for n, text in texts.items()}
            # A last token is only predicted, so a value of one token needs no cell at all.
            trees.append(shared_tree([prompts[n] + one.ids[:-1] for n, one in own], picture))
        row = pack(self.model, trees)
        order = (place for places in by_photo.values() for place in places)
        paths = dict(zip(order, row.paths, strict=True))
        source, target, owner = _columns(asked, paths, self.model.device)
        return replace(row, source=source, target=target, owner=owner)

    def logps(self, asked: Asked, trains_tower: bool = False) -> Tensor:
        """Of each sequence's scored tokens together."""
        logits, source, target, owner = self._predictions(asked, trains_tower)
        token_logps = logits.float().log_softmax(-1)[source, target]
        return token_logps.new_zeros(len(asked)).index_add(0, owner, token_logps)

    def _predictions(
        self, asked: Asked, trains_tower: bool
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Logits; and for each scored token its row of them, itself, and its place in `asked`."""
        if not self.model.is_fast:
            return self._plain_predictions(asked)
        row = self.row(asked, trains_tower)
        cells, source = row.source.unique(return_inverse=True)
        return token_logits(self.model, replace(row, source=cells)), source, row.target, row.owner

    def _plain_predictions(self, asked: Asked) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """A pass for each sequence that no longer one starts with."""
        logits: list[Tensor] = []
        paths: dict[int, list[int]] = {}
        passed: dict[tuple[int, ...], list[int]] = {}
        for place, (number, one) in sorted(enumerate(asked), key=lambda a: -len(a[1][1].ids)):
            if (start := (number, *one.ids[:-1])) not in passed:
                first = sum(map(len, logits))
                work = partial(plain.logits, self.model, self.request(number), one.ids)
                # Later passes are computed again for their gradients, so that memory holds few.
                logits.append(checkpoint(work, use_reentrant=False) if logits else work())
                for count in range(1, len(start) + 1):
                    passed[start[:count]] = list(range(first, first + count))
            paths[place] = passed[start]
        return torch.cat(logits), *_columns(asked, paths, self.model.device)


def _columns(
    asked: Asked, paths: dict[int, list[int]], device: torch.device
) -> tuple[Tensor, Tensor, Tensor]:
    """As a row's `source`, `target` and `owner`. A path ends where its last token is predicted."""
    entries = [
        (paths[place][index - len(one.ids)], one.ids[index], place)
        for place, (_, one) in enumerate(asked)
        for index in range(one.first, len(one.ids))
    ]
    source, target, owner = torch.tensor(entries, device=device).T
    return source, target, owner
