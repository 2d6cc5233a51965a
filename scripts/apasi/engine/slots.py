"""A fixed key-value cache in which each running answer owns a slot."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention.flex_attention import BlockMask
from transformers import AttentionInterface, RepetitionPenaltyLogitsProcessor

from apasi.engine.asking import Draft
from apasi.engine.decoding import Decoding, sampled
from apasi.engine.forward import Keeper, attend, attention, row_states
from apasi.engine.linears import PackedLinears
from apasi.engine.model import Model
from apasi.engine.trees import GPU_BLOCK, Row

SLOT_ATTENTION = "apasi_slots"
KEY_BLOCK = 64


def cache_shape(model: Model, count: int, room: int) -> tuple[int, ...]:
    layers, heads = model.decoder.layers, model.decoder.config.num_key_value_heads
    return len(layers), 2, count, heads, room, layers[0].self_attn.head_dim


@dataclass(frozen=True)
class Prefilled:
    """Branches of a row that were computed when no slot was free for them."""

    layers: list[tuple[Tensor, Tensor]]  # keys and values, [1, heads, cells, width]
    paths: list[list[int]]
    next_position: list[int]
    state: Tensor


class Slots:
    """`token[slot]` is an answer's newest token. `fill` gives the first, and `step` each next."""

    def __init__(
        self, model: Model, count: int, room: int, decoding: Decoding, linears: PackedLinears
    ) -> None:
        self.model, self.count, self.room, self.linears = model, count, room, linears
        self.temperature, self.penalty = decoding.temperature, None
        if decoding.repetition_penalty != 1:
            self.penalty = RepetitionPenaltyLogitsProcessor(decoding.repetition_penalty)

        def zeros(*shape: int, dtype: torch.dtype = torch.long) -> Tensor:
            return torch.zeros(shape, dtype=dtype, device=model.device)

        self.cache = zeros(*cache_shape(model, count, room), dtype=model.dtype)
        self.state = zeros(count, model.decoder.config.hidden_size, dtype=model.dtype)
        self.token = zeros(count)
        self.index = zeros(count)  # where the token's key goes; 0 marks a free slot
        self.position = zeros(count)  # apart from the index, as an image can take fewer positions
        self.written = zeros(count, room)  # the answer's own tokens, which the penalty is on
        self.lots = zeros(count, room, dtype=torch.float32)  # the first is for the next token
        self.every = torch.arange(count, device=model.device)
        config = model.decoder.config
        self.group = config.num_attention_heads // config.num_key_value_heads
        self.replay: Callable[[], None] | None = None
        if model.compiles:
            self.blocks = zeros(count, 1, 1, dtype=torch.int32) + 1
            self.block_mask = self._block_mask()
            self.replay = self._captured_step()

    def fill(self, slots: list[int], row: Row) -> Prefilled | None:
        """Start one answer in each slot, from the row's first branches. Returns the other ones."""
        write, layers = self._writer(slots, row.paths), []
        # From the trunk of the first branch that gets no slot.
        first = min((path[0] for path in row.paths[len(slots) :]), default=len(row.ids))

        def keep(layer: int, key: Tensor, value: Tensor) -> None:
            write(layer, key, value)
            layers.append((key[:, :, first:].clone(), value[:, :, first:].clone()))

        with self.linears.used():
            states = row_states(self.model, row, keep)
        state = states[self._column([path[-1] for path in row.paths])]
        paths = [[cell - first for cell in path] for path in row.paths]
        return self._begin(slots, Prefilled(layers, paths, row.next_position, state))

    def fill_from(self, slots: list[int], prefilled: Prefilled) -> Prefilled | None:
        """As `fill`, with nothing to compute."""
        write = self._writer(slots, prefilled.paths)
        for layer, (key, value) in enumerate(prefilled.layers):
            write(layer, key, value)
        return self._begin(slots, prefilled)

    def _column(self, values: list[int]) -> Tensor:
        return torch.tensor(values, device=self.model.device)

    def _writer(self, slots: list[int], paths: list[list[int]]) -> Keeper:
        paths = paths[: len(slots)]
        cells = self._column([cell for path in paths for cell in path])
        indexes = self._column([index for path in paths for index in range(len(path))])
        owners = self._column(slots).repeat_interleave(self._column(list(map(len, paths))))

        def write(layer: int, key: Tensor, value: Tensor) -> None:
            for cache, new in zip(self.cache[layer], (key, value), strict=True):
                cache[owners, :, indexes] = new[0].transpose(0, 1)[cells]

        return write

    def _begin(self, slots: list[int], prefilled: Prefilled) -> Prefilled | None:
        count, chosen = len(slots), self._column(slots)
        paths, position, state = prefilled.paths, prefilled.next_position, prefilled.state
        with self.linears.used():
            token = self._next(chosen, self.model.network.lm_head(state[:count]))
        self.state[chosen], self.token[chosen] = state[:count], token
        self.written[chosen] = token[:, None]
        self.index[chosen] = self._column([len(path) for path in paths[:count]])
        self.position[chosen] = self._column(position[:count])
        if count == len(paths):
            return None
        return Prefilled(prefilled.layers, paths[count:], position[count:], state[count:])

    def _next(self, slots: Tensor, logits: Tensor) -> Tensor:
        if not self.temperature:
            return logits.argmax(-1)
        lots = self.lots[slots]
        self.lots[slots] = lots.roll(-1, 1)
        return sampled(logits, self.temperature, lots[:, 0])

    def give_lots(self, slots: list[int], drafts: list[Draft]) -> None:
        """Before these slots are filled with the first of the drafts."""
        for slot, draft in zip(slots if self.temperature else [], drafts, strict=False):
            self.lots[slot, : len(draft.lots)] = self.lots.new_tensor(draft.lots)

    def free(self, slot: int) -> None:
        self.index[slot] = 0

    def move(self, source: int, target: int) -> None:
        filled = int(self.index[source])
        self.cache[:, :, target, :, :filled] = self.cache[:, :, source, :, :filled]
        for column in (self.token, self.index, self.position, self.written, self.lots):
            column[target] = column[source]
        self.free(source)

    def step(self, used: int) -> None:
        """Advance the answers in the first `used` slots. A CUDA graph computes them all."""
        if self.replay:
            self.replay()
        else:
            with self.linears.used():
                self._decode(used)

    def _decode(self, used: int) -> None:
        every, token, index = self.every[:used], self.token[:used], self.index[:used]
        mask: BlockMask | Tensor
        if self.model.compiles:
            self.blocks.copy_((index // KEY_BLOCK + 1)[:, None, None])
            span, mask = self.room, self.block_mask
        else:
            span = int(index.max()) + 1
            cells = torch.arange(span, device=self.model.device)
            mask = _filled(index)(every[:, None], 0, 0, cells)[:, None, None]

        def attend_to_cache(layer: int, q: Tensor, k: Tensor, v: Tensor, scale: float) -> Tensor:
            keys, values = self.cache[layer, :, :used, :, :span]
            keys[every, :, index], values[every, :, index] = k[:, :, 0], v[:, :, 0]
            # The heads that share a key lie along the token axis, so that each key is read once.
            folded = q.reshape(used, -1, self.group, q.shape[-1])
            out = attend(folded, keys, values, mask, scale, dynamic=False)
            return out.reshape(used, 1, -1, q.shape[-1])

        with attention(self.model, SLOT_ATTENTION):
            self.state[:used] = self.model.decoder(
                input_ids=token[:, None],
                position_ids=self.position[:used, None],
                use_cache=False,
                attend_to_cache=attend_to_cache,
            ).last_hidden_state[:, 0]
        logits = self.model.network.lm_head(self.state[:used])
        if self.penalty:
            self.written[every, index] = token
            logits = self.penalty(self.written[:used], logits.float())
        token.copy_(self._next(every, logits))
        self.position[:used].add_(index > 0)
        index.add_(index > 0)

    def _block_mask(self) -> BlockMask:
        order = torch.arange(self.room // KEY_BLOCK, dtype=torch.int32, device=self.model.device)
        return BlockMask.from_kv_blocks(
            self.blocks,
            order.expand(self.count, 1, 1, -1).contiguous(),
            BLOCK_SIZE=(GPU_BLOCK, KEY_BLOCK),
            mask_mod=_filled(self.index),
            seq_lengths=(self.group, self.room),
        )

    def _captured_step(self) -> Callable[[], None]:
        for layer in self.model.decoder.layers:
            for part in (layer.mlp, layer.input_layernorm, layer.post_attention_layernorm):
                part.compile(dynamic=True)
        self._decode(self.count)  # compiles, which a capture may not do
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            self._decode(self.count)
        return graph.replay


def _filled(index: Tensor) -> Callable[[Tensor, Any, Any, Tensor], Tensor]:
    """The mask rule of a step, on both devices."""
    return lambda slot, _head, _query, key: key <= index[slot]


def _slot_attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    scaling: float,
    attend_to_cache: Callable[..., Tensor],
    **_: Any,
) -> tuple[Tensor, None]:
    return attend_to_cache(module.layer_idx, query, key, value, scaling), None


AttentionInterface.register(SLOT_ATTENTION, _slot_attention)
