"""Frozen fp32 layers on a CPU through oneDNN, with their weights laid out for it once.

torch's default multiplies a few rows by a matrix up to 1.7 times slower, which is most of decoding.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor, nn

from apasi.engine.model import Model

MOST_BYTES = 4 * 2**30  # a larger model would miss the memory that a second copy takes


class PackedLinears:
    def __init__(self, model: Model) -> None:
        layers = [layer for layer in model.network.modules() if type(layer) is nn.Linear]
        self.layers = [layer for layer in layers if not layer.weight.requires_grad]
        fits = sum(layer.weight.nbytes for layer in self.layers) <= MOST_BYTES
        is_plain_cpu = not model.on_gpu and model.dtype == torch.float32
        if not (fits and is_plain_cpu and torch.backends.mkldnn.is_available()):
            self.layers = []
        self.packed: dict[nn.Linear, Tensor] = {}

    @contextmanager
    def used(self) -> Iterator[None]:
        """Without gradients. Outside it the network is transformers' own, which tests rely on."""
        for layer in self.layers:
            vars(layer)["forward"] = partial(self._forward, layer)
        try:
            with torch.no_grad():
                yield
        finally:
            for layer in self.layers:
                del vars(layer)["forward"]

    def _forward(self, layer: nn.Linear, input: Tensor) -> Tensor:
        ops = torch.ops.mkldnn
        if layer not in self.packed:
            self.packed[layer] = ops._reorder_linear_weight(layer.weight)
        return ops._linear_pointwise(input, self.packed[layer], layer.bias, "none", [], "")
