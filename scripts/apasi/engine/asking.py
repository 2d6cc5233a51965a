"""What a model is asked, and what it answers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from apasi.engine.model import Model
from apasi.records.draws import generator
from apasi.records.photos import Photo

CONTEXT_TOKENS = 4


@dataclass(frozen=True)
class Request:
    prompt: str
    photo: Photo | None
    max_new_tokens: int
    start: str = ""  # text that the answer continues
    is_complete: Callable[[str], bool] | None = None  # asked of the new text after each token
    image_last: bool = False  # the photo follows the prompt


@dataclass(frozen=True)
class Answer:
    ids: list[int]
    text: str  # the new text alone, with any space that joins it to `start`
    finished: bool  # the model ended it, not a limit or `is_complete`


class Draft:
    """A request's answer while it is written."""

    def __init__(self, model: Model, number: int, request: Request) -> None:
        self.model, self.number, self.request = model, number, request
        self.start = model.answer_ids(request.start, finished=False) if request.start else []
        self.new: list[int] = []

    @cached_property
    def lots(self) -> list[float]:
        """One for each token, if it is sampled."""
        request = self.request
        rng = generator("sample", request.photo.sha256 if request.photo else "", request.prompt)
        return [rng.random() for _ in range(request.max_new_tokens)]

    def add(self, token: int) -> bool:
        """Whether the answer ends with this token."""
        self.new.append(token)
        if token in self.model.end_ids or len(self.new) == self.request.max_new_tokens:
            return True
        return self.request.is_complete is not None and self.request.is_complete(self._text())

    def answer(self) -> Answer:
        return Answer(self.new, self._text(), self.new[-1] in self.model.end_ids)

    def forget(self) -> None:
        """What was written: a job holds all its drafts until the last has ended."""
        self.new = []
        vars(self).pop("lots", None)

    def _text(self) -> str:
        # Decoded alone, the first new token can lose the space before it.
        before = self.start[-CONTEXT_TOKENS:]
        return self.model.decode(before + self.new)[len(self.model.decode(before)) :]
