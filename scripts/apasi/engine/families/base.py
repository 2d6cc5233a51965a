"""What the engine needs to know about a family of models."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

import torch
from torch import Tensor
from transformers import AutoProcessor

# One photo as the model needs it. `ids` are the tokens that stand for it in a prompt, `features`
# is the vision tower's output, and a family may add its own entries, such as a grid's size.
Picture = dict[str, Tensor]


class Family:
    """How a model is prompted and what is trained, which is all that `generate()` and TRL need."""

    processor_options: ClassVar[dict[str, Any]] = {}
    projector: str | None  # the trained module between tower and language model, in `network.model`
    answer_space = ""  # put before an answer that is tokenised alone
    template = ""  # one of the original LLaVA's, in place of the usual; other families have no use

    @classmethod
    def load_processor(cls, folder: Path, options: dict[str, Any]) -> Any:
        return AutoProcessor.from_pretrained(folder, trust_remote_code=False, **options)

    def __init__(self, network: Any, processor: Any) -> None:
        self.network, self.processor = network, processor

    @property
    def marker(self) -> str:
        """What stands for an image in a prompt's text."""
        return self.processor.image_token

    def end_ids(self) -> list[int]:
        """The tokens that end an answer. Training appends the first."""
        ids = self.network.generation_config.eos_token_id
        if ids is None:
            ids = self.processor.tokenizer.eos_token_id
        return [ids] if isinstance(ids, int) else list(ids)

    def render(self, prompt: str, with_image: bool, image_last: bool) -> str:
        """All text before the answer, special tokens included, with one marker for the image."""
        content = [{"type": "image"}] * with_image + [{"type": "text", "text": prompt}]
        turn = {"role": "user", "content": content[::-1] if image_last else content}
        return self.processor.apply_chat_template([turn], add_generation_prompt=True)


class FastFamily(Family, ABC):
    """The fast engine also runs the two halves of the vision path apart."""

    projector: str
    smaller_photos: tuple[str, ...] = ()  # how a user makes a photo take less memory

    def largest_photo(self) -> tuple[int, int]:
        """The width and height of one that takes the most tokens."""
        return 2048, 2048

    def tower_shape(self, item: dict[str, Tensor]) -> tuple[int, int]:
        """The tower's layers, and the numbers that one of them is given for this photo."""
        config = self.network.config.vision_config
        patches = item["pixel_values"].numel() // (config.num_channels * config.patch_size**2)
        return config.num_hidden_layers, patches * config.hidden_size

    @abstractmethod
    def look(self, batch: list[dict[str, Tensor]]) -> list[Picture]:
        """The frozen part of the vision path. Each item is what the processor made of one photo."""

    def over_tiles(
        self, tower: Callable[[Tensor], Tensor], batch: list[dict[str, Tensor]]
    ) -> list[Picture]:
        """`look` for a tower that takes [tiles, 3, height, width]."""
        tiles = [item["pixel_values"].flatten(0, -4) for item in batch]
        features = tower(torch.cat(tiles).to(self.network.device, self.network.dtype))
        return [{"features": part} for part in features.split([len(part) for part in tiles])]

    def project(self, pictures: list[Picture]) -> Tensor:
        """In one call, since ZeRO-3 needs every rank to make the same calls."""
        features = torch.cat([picture["features"].to(self.network.device) for picture in pictures])
        return self.network.model.get_submodule(self.projector)(features)

    def embed(self, pictures: list[Picture]) -> Tensor:
        """[image tokens, width]: one vector for each image token of the pictures, in order."""
        return self.project(pictures).flatten(0, -2)

    def positions(self, ids: list[int], picture: Picture | None) -> Tensor:
        """[axes, tokens]. Tokens that follow go on from the largest position."""
        return torch.arange(len(ids))[None]
