"""The model's own layers over a packed row, under the one mask rule that both devices use."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention.flex_attention import BlockMask, flex_attention
from transformers import AttentionInterface

from apasi.engine.model import Model
from apasi.engine.trees import GPU_BLOCK, Row

TREE_ATTENTION = "apasi_tree"
Keeper = Callable[[int, Tensor, Tensor], None]  # is handed each layer's keys and values

# Past this limit torch stops compiling without a word.
torch._dynamo.config.recompile_limit = 64
# Layers are compiled one by one, so DDP gains nothing by cutting their graphs at its buckets.
torch._dynamo.config.optimize_ddp = False
_flex_for_any_shape = torch.compile(flex_attention, dynamic=True)
_flex_for_one_shape = torch.compile(flex_attention, dynamic=False)


def tree_mask(row: Row, as_blocks: bool) -> BlockMask | Tensor:
    end, cells = row.end, len(row.ids)

    def sees(_batch: Any, _head: Any, q: Tensor, k: Tensor) -> Tensor:
        return (k <= q) & (q < end[k])

    if as_blocks:
        return BlockMask.from_kv_blocks(
            *_blocks(end), BLOCK_SIZE=GPU_BLOCK, mask_mod=sees, seq_lengths=(cells, cells)
        )
    every = torch.arange(cells, device=end.device)
    return sees(0, 0, every[:, None], every)[None, None]


def _blocks(end: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The key blocks that each query block sees in part, and those that it sees whole.

    `create_block_mask` finds the same from every pair of cells: gigabytes, in a long row.
    """
    ends = end.view(-1, GPU_BLOCK)
    starts = torch.arange(0, len(end), GPU_BLOCK, device=end.device)
    queries = starts[:, None]
    seen = (starts <= queries) & (queries < ends.amax(1))
    whole = (starts < queries) & (queries + GPU_BLOCK <= ends.amin(1))
    return *_listed(seen & ~whole), *_listed(whole)


def _listed(chosen: Tensor) -> tuple[Tensor, Tensor]:
    """How many each row has, and its columns with those first."""
    marks = chosen[None, None].int()
    return marks.sum(-1).int(), marks.argsort(dim=-1, descending=True, stable=True).int()


def attend(
    query: Tensor, key: Tensor, value: Tensor, mask: BlockMask | Tensor, scale: float, dynamic: bool
) -> Tensor:
    grouped = query.shape[1] != key.shape[1]
    if isinstance(mask, Tensor):
        if grouped and query.is_cuda:
            # CUDA's only kernel for grouped heads under a mask keeps every head's whole scores.
            times, grouped = query.shape[1] // key.shape[1], False
            key, value = key.repeat_interleave(times, 1), value.repeat_interleave(times, 1)
        return F.scaled_dot_product_attention(
            query, key, value, mask, scale=scale, enable_gqa=grouped
        )
    flex = _flex_for_any_shape if dynamic else _flex_for_one_shape
    return flex(query, key, value, block_mask=mask, scale=scale, enable_gqa=grouped)


def _tree_attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: BlockMask | Tensor,
    scaling: float,
    keeper: Keeper | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    if keeper is not None:
        keeper(module.layer_idx, key, value)
    return attend(query, key, value, attention_mask, scaling, dynamic=True).transpose(1, 2), None


AttentionInterface.register(TREE_ATTENTION, _tree_attention)


@contextmanager
def attention(model: Model, name: str) -> Iterator[None]:
    config = model.decoder.config
    before, config._attn_implementation = config._attn_implementation, name
    try:
        yield
    finally:
        config._attn_implementation = before


def row_states(model: Model, row: Row, keeper: Keeper | None = None) -> Tensor:
    """[cells, width]: what the head would read at each cell."""
    embeds = model.decoder.embed_tokens(row.ids)
    if row.pictures:
        is_image = row.ids == model.network.config.image_token_id
        seen = model.fast.embed(row.pictures).to(embeds.dtype)
        embeds = embeds.masked_scatter(is_image[:, None], seen)
    with attention(model, TREE_ATTENTION):
        return model.decoder(
            inputs_embeds=embeds[None].clone(),  # for a view, the first layer is compiled apart
            position_ids=row.position[:, None].squeeze(0),
            attention_mask=tree_mask(row, as_blocks=model.compiles),
            use_cache=False,
            keeper=keeper,
        ).last_hidden_state[0]


def logps_of(targets: Tensor, logits: Tensor) -> Tensor:
    return -F.cross_entropy(logits.float(), targets, reduction="none")


def token_logits(model: Model, row: Row) -> Tensor:
    """Those that predict each branch token. The trunk needs none."""
    with model.autocast():
        return model.network.lm_head(row_states(model, row)[row.source])


def token_logps(model: Model, row: Row) -> Tensor:
    return logps_of(row.target, token_logits(model, row))


def branch_logps(model: Model, row: Row) -> Tensor:
    logps = token_logps(model, row)
    return logps.new_zeros(len(row.paths)).index_add(0, row.owner, logps)
