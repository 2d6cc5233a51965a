"""What a pass takes of a GPU, worked out from the model's shape alone."""

from dataclasses import dataclass

from apasi.engine.model import Model
from apasi.engine.trees import GPU_BLOCK
from apasi.errors import UserError

GIB = 2**30
SPARE_BYTES = GIB  # for compiled kernels, libraries' workspaces and a CUDA graph
SLACK = 1.1  # rows of many widths leave gaps in the allocator's blocks
LOGIT_BYTES = 12  # a logit, and the fp32 copies that a softmax and its gradient make of it
MASK_BYTES = 7  # an entry of a dense mask: three steps of its rule, and SDPA's copy as numbers


@dataclass(frozen=True)
class Size:
    """Of a tree or a row."""

    cells: int
    scored: int = 0  # cells that go through the head


@dataclass(frozen=True)
class Widths:
    """Numbers for each cell, as multiples of the model's two widths."""

    hidden: int
    mlp: int

    def bytes_a_cell(self, model: Model) -> int:
        config = model.decoder.config
        numbers = self.hidden * config.hidden_size + self.mlp * config.intermediate_size
        return numbers * model.decoder.embed_tokens.weight.itemsize


IN_USE = Widths(hidden=8, mlp=4)  # at once, by the layer that is being computed


def padded(cells: int) -> int:
    return cells + -cells % GPU_BLOCK


def pass_bytes(model: Model, row: Size) -> int:
    """At the peak of a pass that keeps nothing."""
    mask = 0 if model.compiles else row.cells**2 * MASK_BYTES
    logits = row.scored * model.decoder.config.vocab_size * LOGIT_BYTES
    return padded(row.cells) * IN_USE.bytes_a_cell(model) + mask + logits


def with_margin(working: float) -> float:
    return SLACK * working + SPARE_BYTES


def too_small(work: str, needed: float, free: float, *remedies: str) -> UserError:
    return UserError(
        f"This GPU is too small: {work} needs about {needed / GIB:.1f} GiB beside the model, and "
        f"{free / GIB:.1f} GiB are free. Use a larger GPU or a smaller `model`"
        + "".join(f", or {remedy}" for remedy in remedies)
        + "."
    )
