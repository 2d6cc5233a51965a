"""SmolVLM, which transformers loads as Idefics3."""

from typing import Any, ClassVar

from torch import Tensor

from apasi.engine.families.base import FastFamily, Picture


class SmolVLM(FastFamily):
    projector = "connector"
    # Splitting makes up to 17 tiles of one photo, and the tower is the largest cost on a CPU.
    processor_options: ClassVar[dict[str, Any]] = {"do_image_splitting": False}
    answer_space = " "
    smaller_photos = ("turn `processor.do_image_splitting` off",)

    def look(self, batch: list[dict[str, Tensor]]) -> list[Picture]:
        tower = self.network.model.vision_model
        return self.over_tiles(lambda tiles: tower(tiles).last_hidden_state, batch)
