"""What the engine needs to know about a family of models."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar

import torch
from torch import Tensor
from transformers import AutoProcessor

# One photo as the model needs it. `ids` are the tokens that stand for it in a prompt, `features`
# is the vision tower's output, and a family may add its own entries, such as a grid's size.
Picture = dict[str, Tensor]


class Family(ABC):
    projector: ClassVar[
        str
    ]  # the trained module between tower and language model, in `network.model`
    processor_options: ClassVar[dict[str, Any]] = {}
    answer_space: ClassVar[str] = " "  # put before an answer that is tokenised alone

    @classmethod
    def load_processor(cls, folder: Path, options: dict[str, Any]) -> Any:
        return AutoProcessor.from_pretrained(folder, **options)

    def __init__(self, network: Any, processor: Any) -> None:
        self.network, self.processor = network, processor

    @abstractmethod
    def render(self, prompt: str, with_image: bool) -> str:
        """All text before the answer, special tokens included, with one marker for the image."""

    @abstractmethod
    def tower(self, tiles: Tensor) -> Tensor:
        """The frozen part of the vision path, from [tiles, 3, height, width]."""

    def look(self, batch: list[dict[str, Tensor]]) -> list[Picture]:
        """Each item is what the processor made of one photo."""
        tiles = [item["pixel_values"].flatten(0, -4) for item in batch]
        features = self.tower(torch.cat(tiles).to(self.network.device, self.network.dtype))
        return [{"features": part} for part in features.split([len(part) for part in tiles])]

    def embed(self, pictures: list[Picture]) -> Tensor:
        """[image tokens, width]: one vector for each image token of the pictures, in order."""
        features = torch.cat([picture["features"].to(self.network.device) for picture in pictures])
        return self.network.model.get_submodule(self.projector)(features).flatten(0, -2)

    def positions(self, ids: list[int], picture: Picture | None) -> Tensor:
        """[axes, tokens]. Tokens that follow go on from the largest position."""
        return torch.arange(len(ids))[None]
