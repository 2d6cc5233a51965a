"""GVF's loss: cross-entropy, and the probability of claims that contradict the anchors.

The paper's indicator of a contradiction has no gradient. Its expectation has.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from apasi.gvf.rows import Examples
from apasi.gvf.scored import Claim, claims_of
from apasi.train.supervised import Objective


class Losses(Objective):
    def __init__(self, examples: Examples, gamma: dict[str, float], trains_tower: bool) -> None:
        super().__init__(examples, trains_tower)
        self.gamma = gamma

    def forward(self, numbers: Sequence[int]) -> dict[str, Tensor]:
        """`indicator` is the paper's equation 3, and `contradiction` its expectation."""
        examples = self.examples
        claims = [(n, c) for n in numbers for c in claims_of(examples.model, examples.records[n])]
        asked = [(number, examples.answers[number]) for number in numbers]
        asked += [(number, value) for number, claim in claims for value in claim.values]
        logps = examples.logps(asked, self.trains_tower)
        answers, *values = logps.split([len(numbers), *(len(c.values) for _, c in claims)])
        contradiction = indicator = logps.new_zeros(())
        for (_, claim), own in zip(claims, values, strict=True):
            chances, is_wrong = _chances(claim, own)
            contradiction = contradiction + self.gamma[claim.type] * (chances * is_wrong).sum()
            indicator = indicator + self.gamma[claim.type] * is_wrong[chances.argmax()]
        return {
            "cross_entropy": -answers.sum(),
            "contradiction": contradiction,
            "indicator": indicator,
        }


def _chances(claim: Claim, logps: Tensor) -> tuple[Tensor, Tensor]:
    """Of each thing that the model may claim, and 1 for those that contradict.

    Listed values are weighed against each other alone. Otherwise the model would learn to escape
    the loss with a wording that is not listed, such as "There is only one" for every count.
    """
    started = (logps if claim.is_literal else logps - logps.detach().max()).exp()
    # The longest value that fits is the one claimed: "left and upward" is not "left".
    inner = [(place, outer) for place, outer in enumerate(claim.within) if outer is not None]
    longer, shorter = torch.tensor(inner, dtype=torch.long, device=logps.device).view(-1, 2).T
    chances = started.index_add(0, shorter, started[longer], alpha=-1)
    if claim.is_literal:
        rest = 1 - chances.sum(0, keepdim=True)
        return torch.cat([chances, rest]), logps.new_tensor([*claim.contradicts, True])
    return chances / chances.sum(), logps.new_tensor(claim.contradicts)
