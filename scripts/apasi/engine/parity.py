"""Compares the engine with transformers' plain forward pass, as each GPU job does when it starts.

The GPU's kernels depend on the card and the torch build, and tests rarely see either.
"""

import torch
from torch import Tensor

from apasi.engine import plain
from apasi.engine.asking import Request
from apasi.engine.forward import attention, logps_of
from apasi.engine.model import Model
from apasi.engine.slots import Slots
from apasi.engine.trees import Row
from apasi.errors import UserError
from apasi.progress import log

# Mean gap in a token's log-probability. Rounding alone has been seen to give 0.04 in bf16 and
# 0.006 in fp16; a wrong mask or wrong positions, 0.17 or more.
TOLERANCE = {torch.float32: 0.001, torch.float16: 0.03, torch.bfloat16: 0.1}
FORCED_TEXT = "There is a dog on the table, and a cat is near the window."
ANSWERS_CHECKED = 8


@torch.no_grad()
def plain_logps(model: Model, request: Request, answer: list[int]) -> Tensor:
    with attention(model, "sdpa"):
        return plain.logps(model, request, answer)


def compare(model: Model, ours: Tensor, theirs: Tensor, work: str) -> None:
    gap, tolerance = float((ours - theirs).abs().mean()), TOLERANCE[model.dtype]
    if not gap <= tolerance:
        device = torch.cuda.get_device_name() if model.device.type == "cuda" else "the CPU"
        raise UserError(
            f"In {work}, the engine disagrees with transformers on {device} with torch "
            f"{torch.__version__}: log-probabilities differ by {gap:.3g} a token, and rounding "
            f"explains at most {tolerance}. No result was written. Install the versions in envs/, "
            "and if this persists, report the output of `make gpu-check`."
        )
    log.info("Parity check of %s passed: %.2g a token from the plain pass.", work, gap)


def check_slots(
    model: Model, slots: Slots, taken: list[int], row: Row, asked: list[Request]
) -> None:
    """Fill the slots and feed them a fixed text, whose unlikely tokens show faults best."""
    slots.fill(taken, row)
    forced = model.answer_ids(FORCED_TEXT, finished=False)
    forced = forced[: slots.room - max(map(len, row.paths))]
    watched, steps = taken[-ANSWERS_CHECKED:], []
    for token in forced:
        slots.token[taken] = token
        steps.append(logps_of(slots.token[watched], model.network.lm_head(slots.state[watched])))
        slots.step(max(taken) + 1)
    theirs = [plain_logps(model, one, forced) for one in asked[-ANSWERS_CHECKED:]]
    compare(model, torch.stack(steps, dim=1), torch.stack(theirs), "generation")
