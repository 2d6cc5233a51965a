"""LLaVA-1.5: one tile of the whole photo."""

from pathlib import Path
from typing import Any, ClassVar

from transformers import LlavaImageProcessor

from apasi.engine.families.vicuna import Vicuna


class Llava(Vicuna):
    # The original pads a photo to a square; the port to transformers crops it unless told.
    processor_options: ClassVar[dict[str, Any]] = {"do_pad": True}

    @classmethod
    def load_processor(cls, folder: Path, options: dict[str, Any]) -> Any:
        processor = super().load_processor(folder, options)
        # The hub names CLIP's image processor, which accepts `do_pad` and still crops.
        processor.image_processor = LlavaImageProcessor.from_pretrained(folder, **options)
        return processor
