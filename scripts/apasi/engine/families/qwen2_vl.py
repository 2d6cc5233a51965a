"""Qwen2-VL: a photo at its own resolution, with positions in time, height and width."""

import math
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from apasi.engine.families.base import FastFamily, Picture
from apasi.errors import UserError

AXES = 3
MOST_ASPECT = 200  # the processor refuses a thinner photo


class Qwen2VL(FastFamily):
    projector = "visual.merger"
    smaller_photos = ("lower `processor.max_pixels`",)

    @classmethod
    def load_processor(cls, folder: Path, options: dict[str, Any]) -> Any:
        # The hub's `min_pixels` and `max_pixels` would override it without a word.
        if "size" in options:
            raise UserError("For Qwen2-VL, set `processor.min_pixels` or `max_pixels`, not `size`.")
        return super().load_processor(folder, options)

    def largest_photo(self) -> tuple[int, int]:
        """A square would leave part of `max_pixels` unused."""
        images = self.processor.image_processor
        side = images.patch_size * images.merge_size
        tokens = max(1, images.size["longest_edge"] // side**2)
        heights = range(math.isqrt(tokens), math.isqrt(tokens // MOST_ASPECT), -1)
        height = min(heights, key=lambda height: tokens % height)
        return tokens // height * side, height * side

    def tower_shape(self, item: dict[str, Tensor]) -> tuple[int, int]:
        config = self.network.config.vision_config
        return config.depth, len(item["pixel_values"]) * config.embed_dim

    def look(self, batch: list[dict[str, Tensor]]) -> list[Picture]:
        network, visual = self.network, self.network.model.visual
        patches = torch.cat([item["pixel_values"] for item in batch])
        grids = torch.cat([item["image_grid_thw"] for item in batch])
        # The tower ends by calling the merger, which is trained and which ZeRO-3 shards.
        merger, visual.merger = visual.merger, torch.nn.Identity()
        try:
            seen = visual(patches.to(network.device, network.dtype), grids.to(network.device))
        finally:
            visual.merger = merger
        parts = seen.last_hidden_state.split(grids.prod(1).tolist())
        return [{"features": part, "grid": grid} for part, grid in zip(parts, grids, strict=True)]

    def positions(self, ids: list[int], picture: Picture | None) -> Tensor:
        if picture is None:
            return torch.arange(len(ids)).expand(AXES, -1)
        tokens = torch.tensor([ids])
        positions, _ = self.network.model.get_rope_index(
            tokens,
            mm_token_type_ids=(tokens == self.network.config.image_token_id).int(),
            image_grid_thw=picture["grid"][None],
        )
        return positions[:, 0]
