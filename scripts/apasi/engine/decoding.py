"""How the next token is chosen."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class Decoding:
    repetition_penalty: float = 1  # on the answer's own tokens
    temperature: float = 0  # 0 is greedy


def sampled(logits: Tensor, temperature: float, lots: Tensor) -> Tensor:
    """For each row, the token on which its lot from [0, 1) falls.

    Each answer brings its own lots, so its company in a batch changes nothing.
    """
    cumulative = (logits.float() / temperature).softmax(-1).cumsum(-1)
    return (cumulative[:, :-1] <= lots[:, None] * cumulative[:, -1:]).sum(-1)
