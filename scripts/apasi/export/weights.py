"""A network's weights with its adapter merged in, written a shard at a time."""

import copy
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import split_torch_state_dict_into_shards
from safetensors.torch import save_file
from torch import Tensor
from transformers.core_model_loading import revert_weight_conversion
from transformers.utils import CONFIG_NAME, SAFE_WEIGHTS_INDEX_NAME

from apasi.errors import UserError
from apasi.export.destination import check_room
from apasi.progress import Progress
from apasi.records.files import write_json

SHARD_BYTES = 2 * 10**9
Trained = Callable[[str, Tensor], Tensor]  # from a weight's name and its untuned value


@dataclass
class Survival:
    """Of the update of some weights, once they are rounded."""

    whole: float = 0
    along: float = 0
    astray: float = 0

    def add(self, untuned: Tensor, trained: Tensor, dtype: torch.dtype) -> None:
        update = trained.float() - untuned.float()
        left = trained.to(dtype).float() - untuned.to(dtype).float()
        self.whole += float(update.square().sum())
        self.along += float((left * update).sum())
        self.astray += float((left - update).square().sum())

    def __str__(self) -> str:
        kept, error = self.along / self.whole, (self.astray / self.whole) ** 0.5
        return f"{kept:.1%} of its update is kept, with an error of {error:.1%} of its size"


def stored_weights(network: Any) -> dict[str, Tensor]:
    """A weight that is tied to another is stored once."""
    distinct = dict(network.named_parameters()) | dict(network.named_buffers())
    return {name: tensor for name, tensor in network.state_dict().items() if name in distinct}


def survival(
    network: Any, trained: Trained, dtype: torch.dtype, projector: str | None
) -> dict[str, Survival]:
    """The projector learns faster, and its update would hide the loss of the rest."""
    parts: dict[str, Survival] = defaultdict(Survival)
    for name, untuned in stored_weights(network).items():
        part = "projector" if name.startswith(f"model.{projector}.") else "rest of the model"
        parts[part].add(untuned, trained(name, untuned), dtype)
    return {part: found for part, found in parts.items() if found.whole}


def save(folder: Path, network: Any, trained: Trained, dtype: torch.dtype) -> None:
    """`save_pretrained` would need them all at once, which is 52 GB for a 13B model in fp32."""
    _config_in(network.config, dtype).save_pretrained(folder)
    untuned = stored_weights(network)
    split = split_torch_state_dict_into_shards(
        {name: _cast(tensor.to("meta"), dtype) for name, tensor in untuned.items()},
        max_shard_size=SHARD_BYTES,
    )
    check_room(folder, split.metadata["total_size"])
    progress, files = Progress("export", len(untuned), "weight"), dict[str, str]()
    for file, names in split.filename_to_tensors.items():
        shard = {}
        for name in progress.over(names):
            shard[name] = _cast(trained(name, untuned[name]), dtype)
            if shard[name].isinf().any() and not untuned[name].isinf().any():
                raise UserError(f"{name} is too large for {dtype}. Leave out --dtype.")
        # By the base model's names, which other programs than transformers expect.
        shard = {n: t.contiguous() for n, t in revert_weight_conversion(network, shard).items()}
        save_file(shard, folder / file, {"format": "pt"})
        (folder / file).chmod((folder / CONFIG_NAME).stat().st_mode)  # it is made private
        files |= dict.fromkeys(shard, file)
    if split.is_sharded:
        index = {"metadata": split.metadata, "weight_map": files}
        write_json(folder / SAFE_WEIGHTS_INDEX_NAME, index)


def _cast(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    return tensor.to(dtype) if tensor.is_floating_point() else tensor


def _config_in(config: Any, dtype: torch.dtype) -> Any:
    """A plain `from_pretrained` rounds the weights to whatever the config says."""
    config = copy.copy(config)
    config.dtype = dtype
    for name in config.sub_configs:
        if isinstance(part := getattr(config, name), transformers.PreTrainedConfig):
            setattr(config, name, _config_in(part, dtype))
    return config
