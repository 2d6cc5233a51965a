"""How many pairs go in a row, and whether layers are checkpointed."""

from os.path import commonprefix

import torch

from apasi.records.files import Record
from apasi.train.pairs import SIDES, Pairs

# A CPU computes the masked part of a row too, so its rows are short.
CPU_PAIRS_A_ROW, GPU_PAIRS_A_ROW = 2, 8
# Numbers that a layer keeps for the backward pass, for each token and unit of width. This is with
# LoRA dropout, going by LLaVA-1.5-7B's peak memory on an H200.
ACTIVATIONS = 28
LOGIT_BYTES = 10  # the logits, their fp32 copy and its softmax
STATE_BYTES = 12  # a trained weight's gradient and Adam's two moments


def fit_rows(pairs: Pairs, micro_batch: int | None) -> int:
    """Pairs in a row. Turns checkpointing on if a GPU cannot hold the row otherwise."""
    model = pairs.model
    if not model.on_gpu:
        return micro_batch or CPU_PAIRS_A_ROW
    config = model.decoder.config
    largest = pairs.row([max(range(len(pairs)), key=lambda n: _tree_size(pairs.records[n]))])
    trained = sum(weight.numel() for weight in model.network.parameters() if weight.requires_grad)
    free = 0.9 * (torch.cuda.mem_get_info()[0] - STATE_BYTES * trained)

    def fitting(kept: int) -> int:
        layers = len(largest.ids) * config.hidden_size * kept * model.dtype.itemsize
        return int(free // (layers + len(largest.target) * config.vocab_size * LOGIT_BYTES))

    most = fitting(config.num_hidden_layers * ACTIVATIONS)
    if most < (micro_batch or 1):
        model.decoder.gradient_checkpointing_enable({"use_reentrant": False})
        most = fitting(config.num_hidden_layers + 2 * ACTIVATIONS)
    return micro_batch or max(1, min(most, GPU_PAIRS_A_ROW))


def _tree_size(pair: Record) -> int:
    """In characters."""
    sides = [pair[side] for side in SIDES]
    return sum(map(len, sides)) - len(commonprefix(sides))  # noqa: RUF071 (these are not paths)
