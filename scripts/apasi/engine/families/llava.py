"""LLaVA-1.5, prompted as its authors' `vicuna_v1` template does."""

from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from torch import Tensor
from transformers import LlavaImageProcessor

from apasi.engine.families.base import Family

SYSTEM = (
    "A chat between a curious user and an artificial intelligence assistant. "
    "The assistant gives helpful, detailed, and polite answers to the user's questions."
)


class Llava(Family):
    projector = "multi_modal_projector"
    # The original pads a photo to a square; the port to transformers crops it unless told.
    processor_options: ClassVar[dict[str, Any]] = {"do_pad": True}
    answer_space = ""  # SentencePiece marks the start of a text as a space by itself

    @classmethod
    def load_processor(cls, folder: Path, options: dict[str, Any]) -> Any:
        processor = super().load_processor(folder, options)
        # The hub names CLIP's image processor, which accepts `do_pad` and still crops.
        processor.image_processor = LlavaImageProcessor.from_pretrained(folder, **options)
        return processor

    @cached_property
    def _restart(self) -> str:
        """The original tokenises the text after <s> and after the image as texts of their own.

        Some forms of Llama's tokenizer do that after any special token; the others need a space.
        """
        tokenizer = self.processor.tokenizer
        restarts = tokenizer.tokenize(f"{tokenizer.bos_token}A")[1:] == tokenizer.tokenize("A")
        return "" if restarts else " "

    def render(self, prompt: str, with_image: bool) -> str:
        start = self.processor.tokenizer.bos_token + self._restart
        image = f"{self.processor.image_token}{self._restart}\n" if with_image else ""
        return f"{start}{SYSTEM} USER: {image}{prompt} ASSISTANT:"

    def tower(self, tiles: Tensor) -> Tensor:
        config = self.network.config
        layers = self.network.model.vision_tower(tiles, output_hidden_states=True).hidden_states
        drop_class_token = int(config.vision_feature_select_strategy == "default")
        return layers[config.vision_feature_layer][:, drop_class_token:]
