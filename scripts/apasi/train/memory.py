"""How many pairs or examples go in a row, and whether layers are checkpointed."""

from typing import Protocol

import torch

from apasi.engine.model import Model
from apasi.engine.trees import Row
from apasi.engine.vision import Vision
from apasi.train import ranks
from apasi.train.execution import Execution
from apasi.train.setup import trained_weights

# A dense mask computes the masked part of a row too, so its rows are short.
DENSE_PAIRS_A_ROW, BLOCK_PAIRS_A_ROW = 2, 8
# Numbers that a layer keeps for the backward pass, for each token and unit of width. This is with
# LoRA dropout, going by LLaVA-1.5-7B's peak memory on an H200.
ACTIVATIONS = 28
UNCOMPILED = 2  # a guess at how many times more an eager layer keeps, on the safe side
LOGIT_BYTES = 10  # the logits, their fp32 copy and its softmax
STATE_BYTES = 12  # a trained weight's gradient and Adam's two moments
COPY_BYTES = 4  # DDP's second copy of its gradient, or ZeRO's of the weight


class Samples(Protocol):
    vision: Vision
    max_length: int

    def longest(self) -> Row:
        """Of the one with the most text."""


def fit_rows(samples: Samples, execution: Execution) -> int:
    """Samples in a row. Turns checkpointing on if a GPU cannot hold the row otherwise."""
    model, micro_batch = samples.vision.model, execution.micro_batch
    if not model.on_gpu:
        return micro_batch or DENSE_PAIRS_A_ROW
    config = model.decoder.config
    largest = samples.longest()
    # The longest text may come with a small photo, where photos differ in their number of tokens.
    image = min(samples.vision.most_tokens(), samples.max_length)
    tokens = len(largest.ids) - len(largest.pictures[0]["ids"]) + image
    free = 0.9 * (ranks.least(torch.cuda.mem_get_info()[0]) - _bytes_to_come(model, execution))
    activations = ACTIVATIONS * (1 if execution.compiles(model) else UNCOMPILED)

    def fitting(kept: int) -> int:
        layers = tokens * config.hidden_size * kept * model.dtype.itemsize
        return int(free // (layers + len(largest.target) * config.vocab_size * LOGIT_BYTES))

    most = fitting(config.num_hidden_layers * activations)
    if most < (micro_batch or 1):
        model.decoder.gradient_checkpointing_enable({"use_reentrant": False})
        most = fitting(config.num_hidden_layers + 2 * activations)
    return micro_batch or max(
        1, min(most, BLOCK_PAIRS_A_ROW if model.compiles else DENSE_PAIRS_A_ROW)
    )


def _bytes_to_come(model: Model, execution: Execution) -> float:
    """What training adds to a GPU that holds the model, less what ZeRO-3 takes off it."""
    trained = sum(weight.numel() for weight in trained_weights(model.network).values())
    if not execution.zero:
        return trained * (STATE_BYTES + COPY_BYTES * (ranks.count() > 1))
    share = 0 if execution.offload else 1 / ranks.count()
    sharded = sum(weight.nbytes for weight in model.decoder.parameters()) * (execution.zero == 3)
    return trained * (STATE_BYTES + COPY_BYTES) * share - sharded * (1 - share)
