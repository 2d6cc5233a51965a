"""How long a generator's rows are, and how many slots it has."""

import math
from collections import Counter
from functools import cache

from apasi.engine.asking import Draft
from apasi.engine.device import Device
from apasi.engine.memory import (
    IN_USE,
    LOGIT_BYTES,
    Size,
    padded,
    pass_bytes,
    too_small,
    with_margin,
)
from apasi.engine.model import Model
from apasi.engine.slots import cache_shape
from apasi.engine.vision import Vision
from apasi.progress import log

# A dense mask computes the masked part of a row too, so its rows are short.
ROW_TOKENS = {Device.CPU: 512, Device.OLD_GPU: 2048, Device.GPU: 8192}
ROW_SHARE = 0.25  # of free memory at most, so that a small GPU keeps most of it for slots
# More slots than this gain little on either device.
CPU_SLOTS, GPU_SLOTS = 96, 256
CPU_CACHE_BYTES = 2 * 2**30
SPARE_TOKENS = 32  # lets later prompts be a little longer than the first without a new cache
ROOM_STEP = 1.5  # a GPU compiles for each size of cache, so it uses few sizes
LOGIT_COPIES = 4  # sampling copies a slot's logits, in a step's CUDA graph and again in a refill


def cache_bytes(model: Model, tokens: int) -> int:
    return math.prod(cache_shape(model, 1, tokens)) * model.dtype.itemsize


def slot_bytes(model: Model, room: int) -> int:
    return cache_bytes(model, room) + model.decoder.config.vocab_size * LOGIT_BYTES * LOGIT_COPIES


class Capacity:
    """On a GPU, for the worst that the drafts can bring, so that a job that starts can end."""

    def __init__(self, vision: Vision, most_slots: int | None, tree_tokens: int) -> None:
        self.vision, self.model, self.most_slots = vision, vision.model, most_slots
        self.row_tokens, self.tree_tokens = ROW_TOKENS[self.model.device_kind], tree_tokens
        self.most_room = 0  # that any draft may need
        self.spare = SPARE_TOKENS
        self.working = 0  # bytes beside the slots
        self.has_begun = False  # from then on, what the margin is for has been spent
        if self.model.on_gpu:
            a_cell = IN_USE.bytes_a_cell(self.model) + cache_bytes(self.model, 1)
            self.row_tokens = int(
                min(self.row_tokens, ROW_SHARE * self.model.free_bytes() / a_cell)
            )
            self.tree_tokens = min(tree_tokens, self.row_tokens)

    def expect(self, drafts: list[Draft]) -> None:
        if not (self.model.on_gpu and drafts):
            return
        model, text_tokens = self.model, cache(self.model.text_tokens)
        longest, of_photo = 0, Counter[str]()
        for draft in drafts:
            asked = draft.request
            text = text_tokens(asked.prompt, bool(asked.photo), asked.image_last) + len(draft.start)
            longest = max(longest, text)
            if asked.photo:
                of_photo[asked.photo.sha256] += text
        photo = self.vision.most_tokens() if of_photo else 0
        self.most_room = photo + longest + max(draft.request.max_new_tokens for draft in drafts)
        self.spare = 0 if of_photo else SPARE_TOKENS  # blind completions come in waves
        # A tree is closed once it is past its limit.
        tree = photo + max(longest, min(self.tree_tokens + longest, max([0, *of_photo.values()])))
        row = pass_bytes(model, Size(max(tree, self.row_tokens)))
        tower = self.vision.most_bytes() if of_photo else 0
        # A row's last tree keeps its keys and values while some of its questions wait for a slot.
        may_wait = sum(bool(draft.request.photo) for draft in drafts) > len(of_photo)
        self.working = max(row, tower) + cache_bytes(model, tree) * may_wait

    def room_for(self, tokens: int) -> int:
        room = float(max(self.most_room, tokens))
        while room / ROOM_STEP >= tokens:
            room /= ROOM_STEP
        return padded(math.ceil(room) + self.spare)

    def slots_of(self, room: int) -> int:
        """Call it while no cache exists."""
        model, asked = self.model, self.most_slots
        if not model.on_gpu:
            return asked or max(1, min(CPU_SLOTS, CPU_CACHE_BYTES // cache_bytes(model, room)))
        free, beside = model.free_bytes(), with_margin(self.working)
        needed = beside + slot_bytes(model, self.room_for(self.most_room))
        if needed > free and not (asked or self.has_begun):
            raise too_small(
                f"one answer of up to {self.most_room} tokens with its prompt",
                needed,
                free,
                *model.fast.smaller_photos,
                "set `execution.slots: 1` to try anyway",
            )
        self.has_begun = True
        most = int(max(1, min(asked or GPU_SLOTS, (free - beside) / slot_bytes(model, room))))
        if asked and most < asked:
            log.warning("`execution.slots` is %d, but only %d are sure to fit.", asked, most)
        log.info(
            "Up to %d slots of %d tokens, and rows of %d.", asked or most, room, self.row_tokens
        )
        return asked or most
