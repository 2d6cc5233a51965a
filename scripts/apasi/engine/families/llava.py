"""LLaVA-1.5, prompted as its authors' `vicuna_v1` template does."""

from typing import Any, ClassVar

from torch import Tensor

from apasi.engine.families.base import Family

SYSTEM = (
    "A chat between a curious user and an artificial intelligence assistant. "
    "The assistant gives helpful, detailed, and polite answers to the user's questions."
)


class Llava(Family):
    projector = "multi_modal_projector"
    # The original pads a photo to a square; the port to transformers crops it unless told.
    processor_options: ClassVar[dict[str, Any]] = {"do_pad": True}

    def render(self, prompt: str, with_image: bool) -> str:
        image = f"{self.processor.image_token}\n" if with_image else ""
        # The space is the word marker that SentencePiece puts before the start of a text.
        return f"{self.processor.tokenizer.bos_token} {SYSTEM} USER: {image}{prompt} ASSISTANT:"

    def tower(self, tiles: Tensor) -> Tensor:
        config = self.network.config
        layers = self.network.model.vision_tower(tiles, output_hidden_states=True).hidden_states
        drop_class_token = int(config.vision_feature_select_strategy == "default")
        return layers[config.vision_feature_layer][:, drop_class_token:]
