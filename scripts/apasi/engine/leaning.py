"""How far a model leans to yes: the log-odds of "Yes" against "No" as an answer's start."""

from collections.abc import Iterator, Sequence
from os.path import commonprefix

import torch
from torch import Tensor

from apasi.engine import parity, plain
from apasi.engine.asking import Request
from apasi.engine.families.base import Picture
from apasi.engine.forward import row_states
from apasi.engine.linears import PackedLinears
from apasi.engine.memory import Size
from apasi.engine.trees import pack, shared_tree
from apasi.engine.vision import Vision
from apasi.records.photos import Photo

Asked = tuple[Photo, list[str]]  # a photo, and one or more questions


class Leaning:
    def __init__(self, vision: Vision) -> None:
        self.vision, self.model, self.linears = vision, vision.model, PackedLinears(vision.model)
        yes, no = (self.model.answer_ids(word, finished=False) for word in ("Yes", "No"))
        # Some tokenizers start both with the same token, a space.
        self.start = list(commonprefix([yes, no]))  # noqa: RUF071 (these are not paths)
        self.yes_and_no = [ids[len(self.start)] for ids in (yes, no)]

    @torch.no_grad()
    def of(self, asked: Sequence[Asked]) -> Iterator[list[float]]:
        """For each photo, that of each question."""
        for logps in self._in_trees(asked) if self.model.is_fast else map(self._plain, asked):
            yield (logps[:, 0] - logps[:, 1]).tolist()

    def _in_trees(self, asked: Sequence[Asked]) -> Iterator[Tensor]:
        self.vision.require("the self-check", (self._size(questions) for _, questions in asked))
        pictures = self.vision.pictures(photo for photo, _ in asked)
        for number, ((photo, questions), picture) in enumerate(zip(asked, pictures, strict=True)):
            logps = self._in_one_tree(picture, questions)
            if self.model.on_gpu and not number:
                parity.compare(self.model, logps, self._plain((photo, questions)), "the self-check")
            yield logps

    def _size(self, questions: list[str]) -> Size:
        """At most: questions that start alike share that start."""
        text = sum(self.model.text_tokens(question) + len(self.start) for question in questions)
        return Size(self.vision.most_tokens() + text, len(questions))

    def _in_one_tree(self, picture: Picture, questions: list[str]) -> Tensor:
        model = self.model
        prompts = [model.prompt_ids(question, picture) + self.start for question in questions]
        row = pack(model, [shared_tree(prompts, picture)])
        with self.linears.used(), model.autocast():
            states = row_states(model, row)[[path[-1] for path in row.paths]]
            return self._of_yes_and_no(model.network.lm_head(states))

    def _plain(self, asked: Asked) -> Tensor:
        (photo, questions), answer = asked, [*self.start, self.yes_and_no[0]]
        logits = [plain.logits(self.model, Request(q, photo, 0), answer)[-1] for q in questions]
        return self._of_yes_and_no(torch.stack(logits))

    def _of_yes_and_no(self, logits: Tensor) -> Tensor:
        return logits.float().log_softmax(-1)[:, self.yes_and_no]
