"""Greedy answers to any mix of requests. A slot is refilled as soon as its answer ends."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import groupby, islice

import torch

from apasi.engine import selfcheck
from apasi.engine.device import Device
from apasi.engine.families.base import Picture
from apasi.engine.model import Model
from apasi.engine.slots import Slots, slots_that_fit
from apasi.engine.trees import GPU_BLOCK, Row, pack, shared_tree
from apasi.engine.vision import Vision
from apasi.progress import Progress
from apasi.records.photos import Photo

# A dense mask computes the masked part of a row too, so its rows are short.
ROW_TOKENS = {Device.CPU: 512, Device.OLD_GPU: 2048, Device.GPU: 8192}
SPARE_TOKENS = 32  # lets later prompts be a little longer than the first without a new cache
REFILLS_A_CACHE = 16  # a refill waits until this share of the slots is free, to fill its row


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


@dataclass
class _Task:
    number: int
    request: Request
    picture: Picture | None
    prompt: list[int]
    new: list[int] = field(default_factory=list)

    @property
    def room(self) -> int:
        return len(self.prompt) + self.request.max_new_tokens


class Generator:
    def __init__(
        self, model: Model, vision: Vision, slots: int | None = None, repetition_penalty: float = 1
    ) -> None:
        self.model, self.vision = model, vision
        self.most_slots, self.repetition_penalty = slots, repetition_penalty
        self.slots: Slots | None = None
        self.check_first = model.on_gpu

    def answer(self, requests: list[Request], label: str = "generate") -> list[Answer]:
        """In the order of the requests, whose order and company change no answer."""
        answers = dict(self.as_they_end(requests, label))
        return [answers[number] for number in range(len(requests))]

    @torch.no_grad()
    def as_they_end(self, requests: list[Request], label: str) -> Iterator[tuple[int, Answer]]:
        """Each answer with the number of its request."""
        progress = Progress(label, len(requests), "answer")
        coming = self._tasks(requests)
        waiting = deque(islice(coming, 1))
        longest = max((request.max_new_tokens for request in requests), default=0)
        while waiting:
            self._make_room(len(waiting[0].prompt) + longest, len(requests) - progress.count)
            for task in self._run(waiting, coming, progress):
                finished = task.new[-1] in self.model.end_ids
                yield task.number, Answer(task.new, self._text(task), finished)

    def _tasks(self, requests: list[Request]) -> Iterator[_Task]:
        """A photo's requests together, so that they share a trunk; the longest first."""
        by_photo: dict[Photo | None, list[int]] = defaultdict(list)
        for number, request in sorted(enumerate(requests), key=lambda item: -len(item[1].start)):
            by_photo[request.photo].append(number)
        pictures = self.vision.pictures(photo for photo in by_photo if photo)
        for photo, numbers in by_photo.items():
            picture = next(pictures) if photo else None
            for number in numbers:
                request = requests[number]
                ids = self.model.prompt_ids(request.prompt, picture)
                if request.start:
                    ids += self.model.answer_ids(request.start, finished=False)
                yield _Task(number, request, picture, ids)

    def _make_room(self, tokens: int, answers: int) -> None:
        if self.slots is None or self.slots.room < tokens:
            self.slots = None  # frees its memory before that is measured
            room = -(-(tokens + SPARE_TOKENS) // GPU_BLOCK) * GPU_BLOCK
            count = min(answers, self.most_slots or slots_that_fit(self.model, room))
            self.slots = Slots(self.model, count, room, self.repetition_penalty)

    def _run(
        self, waiting: deque[_Task], coming: Iterator[_Task], progress: Progress
    ) -> Iterator[_Task]:
        """Yield tasks as they end, until none is left or the next needs a larger cache."""
        slots = self.slots
        assert slots is not None
        running: dict[int, _Task] = {}

        def next_fits() -> bool:
            return bool(waiting) and waiting[0].room <= slots.room

        def take_row(most: int) -> list[_Task]:
            tasks: list[_Task] = []
            budget = ROW_TOKENS[self.model.device_kind]
            while next_fits() and len(tasks) < most:
                photo = waiting[0].request.photo
                if not (tasks and photo and photo == tasks[-1].request.photo):  # a new trunk
                    budget -= len(waiting[0].prompt)
                    if tasks and budget < 0:
                        break
                tasks.append(waiting.popleft())
                waiting.extend(islice(coming, 1))
                progress.advance(0)
            return tasks

        while running or next_fits():
            free = [slot for slot in range(slots.count) if slot not in running]
            if len(free) >= slots.count / REFILLS_A_CACHE:
                while tasks := take_row(len(free)):
                    taken, free = free[: len(tasks)], free[len(tasks) :]
                    self._start(slots, taken, tasks)
                    running |= zip(taken, tasks, strict=True)
            tokens = slots.token.tolist()
            for slot, task in list(running.items()):
                task.new.append(tokens[slot])
                if self._has_ended(task):
                    slots.free(slot)
                    progress.advance()
                    yield running.pop(slot)
            if not next_fits():
                _close_gaps(slots, running)
            if running:
                slots.step(max(running) + 1)
                progress.advance(0, f"{len(running)} being written")

    def _start(self, slots: Slots, taken: list[int], tasks: list[_Task]) -> None:
        row = self._row(tasks)
        if self.check_first:
            self.check_first = False
            asked = [
                selfcheck.Asked(t.request.prompt, t.request.photo, t.request.start) for t in tasks
            ]
            selfcheck.check_slots(self.model, slots, taken, row, asked)
        slots.fill(taken, row)

    def _row(self, tasks: list[_Task]) -> Row:
        groups = [list(group) for _, group in groupby(tasks, lambda task: task.request.photo)]
        trees = [shared_tree([task.prompt for task in g], g[0].picture) for g in groups]
        for task in tasks:
            task.picture = None  # only the cache needs it from here on
        return pack(self.model, trees)

    def _has_ended(self, task: _Task) -> bool:
        request = task.request
        if task.new[-1] in self.model.end_ids or len(task.new) == request.max_new_tokens:
            return True
        return request.is_complete is not None and request.is_complete(self._text(task))

    def _text(self, task: _Task) -> str:
        # Decoded alone, the first new token can lose the space before it.
        before = task.prompt[-4:] if task.request.start else []
        return self.model.decode(before + task.new)[len(self.model.decode(before)) :]


def _close_gaps(slots: Slots, running: dict[int, _Task]) -> None:
    """Keep the last answers in the first slots, so that a step computes no free slot."""
    for target in range(len(running)):
        if target not in running:
            source = max(running)
            slots.move(source, target)
            running[target] = running.pop(source)
