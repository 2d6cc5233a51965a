"""How many pairs or examples go in a row, and whether layers are checkpointed."""

from collections.abc import Iterable
from heapq import nlargest
from typing import Protocol

import torch

from apasi.engine.memory import Size, Widths, padded, pass_bytes, too_small, with_margin
from apasi.engine.model import Model
from apasi.engine.vision import Vision
from apasi.progress import log
from apasi.train import ranks
from apasi.train.execution import Execution
from apasi.train.setup import trained_weights

# A dense mask computes the masked part of a row too, so its rows are short.
DENSE_PAIRS_A_ROW, BLOCK_PAIRS_A_ROW = 2, 8
# What a layer keeps for the backward pass, by whether it is compiled and has LoRA dropout. Compiled
# layers are fitted to LLaVA-1.5-7B's peaks on an H200, and eager ones to what autograd saves.
KEPT = {
    (True, False): Widths(hidden=9, mlp=3),
    (True, True): Widths(hidden=14, mlp=4),
    (False, False): Widths(hidden=17, mlp=4),
    (False, True): Widths(hidden=29, mlp=6),
}
LAYER_INPUT = Widths(hidden=1, mlp=0)  # all that a checkpointed layer keeps
STATE_BYTES = 12  # a trained weight's gradient and Adam's two moments
COPY_BYTES = 4  # DDP's second copy of its gradient, or ZeRO's of the weight
ROUNDED_BYTES = 2  # autocast's copy of the weight
GATHERED_LAYERS = 8  # ZeRO-3's whole weights and unsent gradients, as layers' weights


class Samples(Protocol):
    vision: Vision

    def sizes(self) -> Iterable[Size]:
        """Of each one's tree, if it came with the largest photo."""


def fit_rows(samples: Samples, execution: Execution) -> int:
    """Samples in a row. Turns checkpointing on if a GPU cannot hold the row otherwise."""
    vision, model, asked = samples.vision, samples.vision.model, execution.micro_batch
    if not model.is_fast:
        return asked or 1
    if not model.on_gpu:
        return asked or DENSE_PAIRS_A_ROW
    sizes, free = list(samples.sizes()), ranks.least(model.free_bytes())
    counts = range(1, 1 + (asked or (BLOCK_PAIRS_A_ROW if model.compiles else DENSE_PAIRS_A_ROW)))
    cells = nlargest(counts[-1], (size.cells for size in sizes))
    scored = nlargest(counts[-1], (size.scored for size in sizes))
    to_come = bytes_to_come(model, execution)
    trains_all = model.decoder.embed_tokens.weight.requires_grad

    def needed(count: int, checkpointed: bool) -> float:
        """If the largest samples all meet in one row."""
        row = Size(sum(cells[:count]), sum(scored[:count]))
        layers = row_bytes(model, row, execution, checkpointed)
        if trains_all:
            working = layers + count * vision.trained_bytes()
        else:
            working = max(layers, vision.most_bytes())
        # The parity check and the reference pass come before ZeRO-3 takes any weight off.
        before = with_margin(pass_bytes(model, row))
        return max(before, to_come + with_margin(working))

    checkpointed = trains_all  # `unfreeze` has seen to that
    if not checkpointed and needed(asked or 1, checkpointed) > free:
        model.decoder.gradient_checkpointing_enable({"use_reentrant": False})
        checkpointed = True
    most = max((count for count in counts if needed(count, checkpointed) <= free), default=0)
    if asked and most < asked:
        log.warning("`execution.micro_batch` is %d, but only %d are sure to fit.", asked, most)
    elif not most:
        raise too_small(
            f"training on the longest sample, of {cells[0]} tokens,",
            needed(1, checkpointed),
            free,
            "set `execution.zero: 3` and `execution.offload: true`",
            *model.fast.smaller_photos,
            "set `execution.micro_batch: 1` to try anyway",
        )
    log.info(
        "Rows of up to %d, %s checkpointing.", asked or most, "with" + "out" * (not checkpointed)
    )
    return asked or most


def row_bytes(model: Model, row: Size, execution: Execution, checkpointed: bool) -> int:
    """At the peak of a row's forward and backward pass."""
    parts, layers = model.decoder.modules(), len(model.decoder.layers)
    drops = any(isinstance(part, torch.nn.Dropout) and part.p > 0 for part in parts)
    kept = padded(row.cells) * KEPT[execution.compiles(model), drops].bytes_a_cell(model)
    if not model.compiles:
        kept += row.cells**2 * model.dtype.itemsize  # each layer's own copy of the dense mask
    inputs = layers * padded(row.cells) * LAYER_INPUT.bytes_a_cell(model)
    return pass_bytes(model, row) + (inputs + kept if checkpointed else layers * kept)


def bytes_to_come(model: Model, execution: Execution) -> float:
    """What training adds to a GPU that holds the model, less what ZeRO-3 takes off it."""
    trained = sum(weight.numel() for weight in trained_weights(model.network).values())
    if not execution.zero:
        return trained * (STATE_BYTES + ROUNDED_BYTES + COPY_BYTES * (ranks.count() > 1))
    share = 0 if execution.offload else 1 / ranks.count()
    state = trained * (STATE_BYTES + COPY_BYTES) * share
    if execution.zero < 3:
        return state
    whole = sum(weight.nbytes for weight in model.decoder.parameters())
    return state - whole * (1 - share) + whole * min(1, GATHERED_LAYERS / len(model.decoder.layers))
