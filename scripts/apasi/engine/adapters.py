"""Cumulative adapters: the LoRA factors of all iterations joined along the rank, and the projector.

They are in PEFT's format. They are put on a network without peft, so that the network itself is
the last iteration's model: a new adapter starts from it, and switching that off comes back to it.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from safetensors.torch import save as serialise
from torch import Tensor, nn

from apasi.records.adapter import DOWN, UP, WEIGHTS, checked_config
from apasi.records.files import atomic

PEFT_PREFIX = "base_model.model."


class UnmergedLinear(nn.Linear):
    """A frozen layer with its update beside it, which half-precision weights would round away."""

    def __init__(self, layer: nn.Linear, down: Tensor, up: Tensor) -> None:
        super().__init__(layer.in_features, layer.out_features, device="meta")
        self.weight, self.bias = layer.weight, layer.bias
        self.down = nn.Buffer(down.to(layer.weight), persistent=False)
        self.up = nn.Buffer(up.to(layer.weight), persistent=False)

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input) + F.linear(F.linear(input, self.down), self.up)


class Update:
    """An adapter's tensors, by the network's own names."""

    def __init__(self, folder: Path) -> None:
        stored, self._scale = _read(folder)
        self._stored = {name.removeprefix(PEFT_PREFIX): tensor for name, tensor in stored.items()}
        self.layers = [name.removesuffix(DOWN) for name in self._stored if name.endswith(DOWN)]
        self.projector = {n: t for n, t in self._stored.items() if not n.endswith((DOWN, UP))}

    def factors(self, layer: str) -> tuple[Tensor, Tensor]:
        """Down, and up with the scale in it."""
        return self._stored[layer + DOWN], self._stored[layer + UP] * self._scale

    def merged(self, name: str, untuned: Tensor) -> Tensor:
        """A weight after training. One that changed is in fp32."""
        if (layer := name.removesuffix(".weight")) in self.layers:
            down, up = self.factors(layer)
            return untuned.float().addmm(up, down)
        return self.projector.get(name, untuned)


def apply(folder: Path, network: Any, projector: str | None) -> None:
    update = Update(folder)
    for name in update.layers:
        layer, (down, up) = network.get_submodule(name), update.factors(name)
        if layer.weight.dtype == torch.float32:
            layer.weight.data.addmm_(up.to(layer.weight), down.to(layer.weight))
        else:
            network.set_submodule(name, UnmergedLinear(layer, down, up))
    if projector:
        keep_in_fp32(network, projector).load_state_dict(
            {name.removeprefix(f"model.{projector}."): t for name, t in update.projector.items()}
        )


def keep_in_fp32(network: Any, projector: str) -> nn.Module:
    """The projector as fp32 weights, inside a network of any precision."""
    module, dtype = network.model.get_submodule(projector), network.dtype
    if next(module.parameters()).dtype != torch.float32:
        module.register_forward_pre_hook(_in_own_precision)
        module.register_forward_hook(lambda _, __, output: output.to(dtype))
    return module.float()


def _in_own_precision(module: nn.Module, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    """That is fp32, until DeepSpeed rounds its working copy of the weights."""
    return inputs[0].to(next(module.parameters()).dtype), *inputs[1:]


def save(
    folder: Path, tuned: Any, trained: dict[str, Tensor], previous: Path | None, base_name: str
) -> None:
    """Write `tuned`'s adapter, joined to the one that its network already carried.

    `trained` has its weights whole: under ZeRO the network's own are sharded or rounded.
    """
    from peft import get_peft_model_state_dict

    state = get_peft_model_state_dict(tuned, trained, save_embedding_layers=False)
    write(folder, tuned.active_peft_config, state, previous, base_name)


def write(
    folder: Path, config: Any, state: dict[str, Tensor], previous: Path | None, base_name: str
) -> None:
    """`config` is peft's, and `state` has the names of peft's files."""
    weights = {name: tensor.detach().float().cpu() for name, tensor in state.items()}
    scale, rank = config.lora_alpha / config.r, config.r
    if previous:
        earlier, earlier_scale = _read(previous)
        for name in [name.removesuffix(DOWN) for name in weights if name.endswith(DOWN)]:
            earlier_up = earlier[name + UP] * (earlier_scale / scale)
            weights[name + DOWN] = torch.cat([earlier[name + DOWN], weights[name + DOWN]])
            weights[name + UP] = torch.cat([earlier_up, weights[name + UP]], dim=1)
            rank = len(weights[name + DOWN])
    joined = replace(
        config,
        r=rank,
        lora_alpha=scale * rank,
        inference_mode=True,
        base_model_name_or_path=base_name,
    )
    with atomic(folder) as scratch:
        joined.save_pretrained(str(scratch))
        # save_file() would make it private, whatever the umask.
        (scratch / WEIGHTS).write_bytes(serialise(weights, metadata={"format": "pt"}))


def _read(folder: Path) -> tuple[dict[str, Tensor], float]:
    config = checked_config(folder)
    return load_file(folder / WEIGHTS), config["lora_alpha"] / config["r"]
