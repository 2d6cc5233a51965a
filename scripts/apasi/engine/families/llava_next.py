"""LLaVA-1.6 with Vicuna: a tile of the whole photo, and a grid of tiles that follows its shape."""

import torch
from torch import Tensor

from apasi.engine.families.base import Picture
from apasi.engine.families.vicuna import Vicuna


class LlavaNext(Vicuna):
    def look(self, batch: list[dict[str, Tensor]]) -> list[Picture]:
        seen = zip(super().look(batch), batch, strict=True)
        return [picture | {"size": item["image_sizes"][0]} for picture, item in seen]

    def embed(self, pictures: list[Picture]) -> Tensor:
        """The grid loses its padding, and each of its rows ends with the frozen newline."""
        inner = self.network.model
        packed, _ = inner.pack_image_features(
            self.project(pictures).split([len(picture["features"]) for picture in pictures]),
            [picture["size"] for picture in pictures],
            self.network.config.vision_feature_select_strategy,
            inner.image_newline,
        )
        return torch.cat(packed)
