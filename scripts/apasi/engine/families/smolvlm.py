"""SmolVLM, which transformers loads as Idefics3."""

from typing import Any, ClassVar

from torch import Tensor

from apasi.engine.families.base import Family


class SmolVLM(Family):
    projector = "connector"
    # Splitting makes up to 17 tiles of one photo, and the tower is the largest cost on a CPU.
    processor_options: ClassVar[dict[str, Any]] = {"do_image_splitting": False}

    def render(self, prompt: str, with_image: bool) -> str:
        content = [{"type": "image"}] * with_image + [{"type": "text", "text": prompt}]
        turn = {"role": "user", "content": content}
        return self.processor.apply_chat_template([turn], add_generation_prompt=True)

    def tower(self, tiles: Tensor) -> Tensor:
        return self.network.model.vision_model(tiles).last_hidden_state
