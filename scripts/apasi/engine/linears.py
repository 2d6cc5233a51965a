"""Frozen fp32 layers on a CPU through oneDNN. torch's default is up to 1.7 times slower."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from apasi.engine.model import Model

MOST_BYTES = 4 * 2**30  # a larger model would miss the memory that a second copy takes


class PackedLinears:
    """With their weights laid out for it once, which pays where the rows are few."""

    def __init__(self, model: Model) -> None:
        self.layers = _frozen(model)
        if sum(layer.weight.nbytes for layer in self.layers) > MOST_BYTES:
            self.layers = []
        self.packed: dict[nn.Linear, Tensor] = {}

    @contextmanager
    def used(self) -> Iterator[None]:
        """Without gradients."""
        with _replaced(self.layers, self._forward), torch.no_grad():
            yield

    def _forward(self, layer: nn.Linear, input: Tensor) -> Tensor:
        if layer not in self.packed:
            self.packed[layer] = torch.ops.mkldnn._reorder_linear_weight(layer.weight)
        return _product(input, self.packed[layer], layer.bias)


class _PassingGradients(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, layer: nn.Linear, input: Tensor) -> Tensor:
        context.layer = layer
        return _product(input, layer.weight, layer.bias)

    @staticmethod
    def backward(context: Any, *gradient: Tensor) -> tuple[None, Tensor]:
        return None, _product(gradient[0], context.layer.weight.T, None)


def training_linears(model: Model) -> AbstractContextManager[None]:
    """With gradients for their inputs, and no second copy of the weights."""
    return _replaced(_frozen(model), _PassingGradients.apply)


def _frozen(model: Model) -> list[nn.Linear]:
    if model.on_gpu or model.dtype != torch.float32 or not torch.backends.mkldnn.is_available():
        return []
    layers = [layer for layer in model.network.modules() if type(layer) is nn.Linear]
    return [layer for layer in layers if not layer.weight.requires_grad]


def _product(input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(input, weight, bias, "none", [], "")


@contextmanager
def _replaced(layers: list[nn.Linear], forward: Callable[..., Tensor]) -> Iterator[None]:
    """Outside it the network is transformers' own, which tests rely on."""
    outer = [vars(layer).get("forward") for layer in layers]
    for layer in layers:
        vars(layer)["forward"] = partial(forward, layer)
    try:
        yield
    finally:
        for layer, before in zip(layers, outer, strict=True):
            del vars(layer)["forward"]
            if before:
                vars(layer)["forward"] = before
