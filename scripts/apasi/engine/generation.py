"""Answers to any mix of requests. A slot is refilled as soon as its answer ends."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, islice
from os.path import commonprefix

import torch

from apasi.engine import parity, plain
from apasi.engine.asking import Answer, Draft, Request
from apasi.engine.capacity import Capacity
from apasi.engine.decoding import Decoding
from apasi.engine.families.base import Picture
from apasi.engine.linears import PackedLinears
from apasi.engine.model import Model
from apasi.engine.slots import Prefilled, Slots
from apasi.engine.trees import Row, pack, shared_tree
from apasi.engine.vision import Vision
from apasi.progress import Progress

TREE_TOKENS = 8192  # of text. A photo with more questions than that starts another tree.
REFILLS_A_CACHE = 16  # a refill waits until this share of the slots is free, to fill its row


@dataclass
class _Group:
    """Drafts that enter one row together, so that their image's tokens are computed once."""

    picture: Picture | None
    drafts: list[Draft]
    prompts: list[list[int]]

    @property
    def longest(self) -> int:
        return max(map(len, self.prompts))

    @property
    def cells(self) -> int:
        """At most: branches that start alike share more."""
        trunk = len(commonprefix(self.prompts))  # noqa: RUF071 (these are not paths)
        return trunk + sum(len(ids) - trunk for ids in self.prompts)

    @property
    def room(self) -> int:
        return self.longest + max(draft.request.max_new_tokens for draft in self.drafts)


class Generator:
    slots_kind = Slots

    def __init__(
        self, model: Model, vision: Vision, slots: int | None = None, **decoding: float
    ) -> None:
        self.model, self.vision = model, vision
        self.most_slots, self.decoding = slots, Decoding(**decoding)
        self.linears = PackedLinears(model)  # kept when a larger cache replaces the slots
        self.slots: Slots | None = None
        self.check_first = model.on_gpu

    @cached_property
    def capacity(self) -> Capacity:
        return Capacity(self.vision, self.most_slots, TREE_TOKENS)

    def answer(self, requests: list[Request], label: str = "generate") -> list[Answer]:
        """In the order of the requests, whose order and company change no answer."""
        answers = dict(self.as_they_end(requests, label))
        return [answers[number] for number in range(len(requests))]

    @torch.no_grad()
    def as_they_end(self, requests: list[Request], label: str) -> Iterator[tuple[int, Answer]]:
        """Each answer with the number of its request."""
        progress = Progress(label, len(requests), "answer")
        drafts = [Draft(self.model, number, request) for number, request in enumerate(requests)]
        if self.model.is_fast:
            ended = self._written(drafts, progress)
        else:
            ended = plain.written(self.model, drafts, self.most_slots, self.decoding)
        for draft in progress.over(ended):
            yield draft.number, draft.answer()
            draft.forget()

    def _written(self, drafts: list[Draft], progress: Progress) -> Iterator[Draft]:
        self.capacity.expect(drafts)
        coming = self._groups(drafts)
        waiting = deque(islice(coming, 1))
        longest = max((draft.request.max_new_tokens for draft in drafts), default=0)
        while waiting:
            self._make_room(waiting[0].longest + longest, len(drafts) - progress.count)
            yield from self._run(waiting, coming, progress)

    def _groups(self, drafts: list[Draft]) -> Iterator[_Group]:
        """The longest starts first. Photos are told apart by their content."""
        by_photo: dict[str | None, list[Draft]] = defaultdict(list)
        for draft in sorted(drafts, key=lambda draft: -len(draft.start)):
            by_photo[draft.request.photo.sha256 if draft.request.photo else None].append(draft)
        photos = (own[0].request.photo for own in by_photo.values())
        pictures = self.vision.pictures(photo for photo in photos if photo)
        for digest, own in by_photo.items():
            picture = next(pictures) if digest else None
            shared, tokens = _Group(picture, [], []), 0
            for draft in own:
                request = draft.request
                ids = self.model.prompt_ids(request.prompt, picture, request.image_last)
                ids += draft.start
                if picture is None or request.image_last:  # no image is in the common start
                    yield _Group(picture, [draft], [ids])
                    continue
                if tokens > self.capacity.tree_tokens:
                    yield shared
                    shared, tokens = _Group(picture, [], []), 0
                shared.drafts.append(draft)
                shared.prompts.append(ids)
                tokens += len(ids) - len(picture["ids"])
            if shared.drafts:
                yield shared

    def _make_room(self, tokens: int, answers: int) -> None:
        if self.slots is None or self.slots.room < tokens:
            self.slots = None  # frees its memory before that is measured
            room = self.capacity.room_for(tokens)
            count = min(answers, self.capacity.slots_of(room))
            self.slots = self.slots_kind(self.model, count, room, self.decoding, self.linears)

    def _run(
        self, waiting: deque[_Group], coming: Iterator[_Group], progress: Progress
    ) -> Iterator[Draft]:
        """Yield drafts as they end, until none is left or the next needs a larger cache."""
        slots = self.slots
        assert slots is not None
        running: dict[int, Draft] = {}
        # A row's last group may outnumber the free slots. The rest wait here, already computed.
        held: list[Draft] = []
        prefilled: Prefilled | None = None

        def next_fits() -> bool:
            return bool(waiting) and waiting[0].room <= slots.room

        def take_row(free: int) -> list[_Group]:
            groups: list[_Group] = []
            budget = self.capacity.row_tokens
            while next_fits() and free > 0:
                budget -= waiting[0].cells
                if groups and budget < 0:
                    break
                groups.append(waiting.popleft())
                free -= len(groups[-1].drafts)
                waiting.extend(islice(coming, 1))
                progress.advance(0)
            return groups

        while running or held or next_fits():
            free = [slot for slot in range(slots.count) if slot not in running]
            if len(free) >= slots.count / REFILLS_A_CACHE:
                while free and (held or next_fits()):
                    if prefilled:
                        slots.give_lots(taken := free[: len(held)], held)
                        prefilled = slots.fill_from(taken, prefilled)
                    else:
                        groups = take_row(len(free))
                        held = [draft for group in groups for draft in group.drafts]
                        prefilled = self._start(slots, taken := free[: len(held)], groups, held)
                    running |= zip(taken, held, strict=False)
                    free, held = free[len(taken) :], held[len(taken) :]
            tokens = slots.token.tolist()
            for slot, draft in list(running.items()):
                if draft.add(tokens[slot]):
                    slots.free(slot)
                    yield running.pop(slot)
            if not (held or next_fits()):
                _close_gaps(slots, running)
            if running:
                slots.step(max(running) + 1)
                progress.advance(0, f"{len(running)} being written")

    def _start(
        self, slots: Slots, taken: list[int], groups: list[_Group], drafts: list[Draft]
    ) -> Prefilled | None:
        row = self._row(groups)
        if self.check_first:
            self.check_first = False
            requests = [draft.request for draft in drafts[: len(taken)]]
            parity.check_slots(self.model, slots, taken, row, requests)
        slots.give_lots(taken, drafts)
        return slots.fill(taken, row)

    def _row(self, groups: list[_Group]) -> Row:
        trees = []
        for is_blind, alike in groupby(groups, lambda group: group.picture is None):
            if is_blind:  # these share the template's start
                trees.append(shared_tree([ids for group in alike for ids in group.prompts], None))
            else:
                trees += [shared_tree(group.prompts, group.picture) for group in alike]
        return pack(self.model, trees)


def _close_gaps(slots: Slots, running: dict[int, Draft]) -> None:
    """Keep the last answers in the first slots, so that a step computes no free slot."""
    for target in range(len(running)):
        if target not in running:
            source = max(running)
            slots.move(source, target)
            running[target] = running.pop(source)
