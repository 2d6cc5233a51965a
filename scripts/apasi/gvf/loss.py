"""GVF's loss: cross-entropy, and the probability of claims that contradict the anchors.

The paper's indicator of a contradiction has no gradient. Its expectation has, and is exact here.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from apasi.gvf.rows import Examples
from apasi.gvf.scored import claims_of


class Losses(torch.nn.Module):
    """Sums over some examples. One `forward` covers all that trains, as `Trainer` needs."""

    def __init__(self, examples: Examples, gamma: dict[str, float], trains_tower: bool) -> None:
        super().__init__()
        self.examples, self.gamma, self.trains_tower = examples, gamma, trains_tower
        model, inner = examples.model, examples.model.network.model
        if trains_tower or not model.is_fast:
            self.network = model.network
            # ZeRO-3 gathers a weight when its module is called, and `inner` never is.
            for name, weight in inner.named_parameters(recurse=False):
                self.register_parameter(name, weight)
        else:  # ranks run a frozen tower unequally often, so ZeRO-3 must not see it
            self.projector = inner.get_submodule(model.fast.projector)
            self.decoder, self.head = model.decoder, model.network.lm_head

    def forward(self, numbers: Sequence[int]) -> dict[str, Tensor]:
        """`contradiction` is the paper's equation 3 in expectation; `indicator`, when greedy."""
        examples = self.examples
        asked = [(number, examples.answers[number]) for number in numbers]
        weights, unlisted = [0.0] * len(asked), 0.0
        for number in numbers:
            for claim in claims_of(examples.model, examples.records[number]):
                gamma = self.gamma[claim.type]
                asked += [(number, value) for value in claim.values]
                weights += [gamma * value.sign for value in claim.values]
                unlisted += gamma * claim.unlisted
        logits, source, target, owner = examples.predictions(asked, self.trains_tower)
        token_logps = logits.float().log_softmax(-1)[source, target]
        zeros, weight = token_logps.new_zeros(len(asked)), token_logps.new_tensor(weights)
        logps = zeros.index_add(0, owner, token_logps)
        strays = zeros.index_add(0, owner, (logits.argmax(-1)[source] != target).float())
        return {
            "cross_entropy": -logps[: len(numbers)].sum(),
            # Not a product of vectors, which autocast would round.
            "contradiction": unlisted + (weight * logps.exp()).sum(),
            "indicator": unlisted + weight[strays == 0].sum(),
        }
