"""A loaded model: its network, its processor and its text as tokens."""

from functools import cached_property
from pathlib import Path
from typing import Any, Self

import torch
import transformers
from huggingface_hub.errors import StrictDataclassError
from PIL import Image

from apasi.engine import adapters
from apasi.engine.device import Device, best_device, check_device, kind_of
from apasi.engine.families import FAMILIES
from apasi.engine.families.base import Picture
from apasi.errors import UserError
from apasi.records.files import Record
from apasi.records.spec import Spec

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


class Model:
    def __init__(self, network: Any, processor: Any) -> None:
        self.network = network.eval().requires_grad_(False)
        self.processor, self.tokenizer = processor, processor.tokenizer
        self.family = FAMILIES[network.config.model_type](network, processor)
        self.decoder = network.get_decoder()
        self.device: torch.device = network.device
        self.dtype: torch.dtype = network.dtype
        self.device_kind = kind_of(self.device)
        # By default cuDNN rounds the tower's fp32 convolution to 10 bits.
        torch.backends.cudnn.allow_tf32 = False

    @property
    def on_gpu(self) -> bool:
        return self.device_kind != Device.CPU

    @property
    def compiles(self) -> bool:
        return self.device_kind == Device.GPU

    @classmethod
    def load(
        cls,
        folder: Path,
        precision: str = "fp32",
        processor_options: Record | None = None,
        adapter: Path | None = None,
    ) -> Self:
        check_device(precision)
        transformers.logging.disable_progress_bar()
        try:
            kind = transformers.AutoConfig.from_pretrained(folder).model_type
            if kind not in FAMILIES:
                raise ValueError(f"its type is {kind}, not one of {', '.join(FAMILIES)}")
            options = FAMILIES[kind].processor_options | (processor_options or {})
            processor = FAMILIES[kind].load_processor(folder, options)
            _check_options(processor, options)
            network = transformers.AutoModelForImageTextToText.from_pretrained(
                folder, dtype=DTYPES[precision], device_map=best_device(), use_safetensors=True
            )
        except (OSError, ValueError) as error:
            raise UserError(
                f"Cannot load the model in {folder.resolve()}: {error}\n"
                "Set `model` to SmolVLM or LLaVA-1.5 in the transformers format, with safetensors."
            ) from error
        model = cls(network, processor)
        if adapter:
            adapters.apply(adapter, network, model.family.projector)
        return model

    @classmethod
    def of_spec(cls, spec: Spec) -> Self:
        precision, options = spec.settings["precision"], spec.settings["processor"]
        return cls.load(spec.path("model"), precision, options, spec.optional_path("adapter"))

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32)

    @cached_property
    def end_ids(self) -> list[int]:
        """The tokens that end an answer. Training appends the first."""
        ids = self.network.generation_config.eos_token_id
        return [ids] if isinstance(ids, int) else list(ids)

    def render(self, prompt: str, with_image: bool) -> str:
        # A marker in the user's own text would stand for an image that is not there.
        while self.processor.image_token in prompt:
            prompt = prompt.replace(self.processor.image_token, "")
        return self.family.render(prompt.strip(), with_image)

    def prompt_ids(self, prompt: str, picture: Picture | None) -> list[int]:
        text = self.render(prompt, with_image=picture is not None)
        ids: list[int] = self.tokenizer.encode(text, add_special_tokens=False)
        if picture is not None:
            marker = ids.index(self.network.config.image_token_id)
            ids[marker : marker + 1] = picture["ids"].tolist()
        return ids

    def answer_ids(self, text: str, finished: bool) -> list[int]:
        """An answer, or its start, as it follows a prompt. Only a finished one has an end token."""
        text = self.family.answer_space + text
        ids = self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)
        return ids + self.end_ids[:finished]

    def decode(self, ids: list[int]) -> str:
        return self.tokenizer.decode(
            ids, skip_special_tokens=True, clean_up_tokenization_spaces=False
        )


def _check_options(processor: Any, options: Record) -> None:
    images = processor.image_processor
    if unknown := [name for name in options if not hasattr(images, name)]:
        raise UserError(
            f"`processor.{unknown[0]}` is not an option of this model's image processor. "
            f"Its options are {', '.join(images.to_dict())}."
        )
    try:
        processor(text=[processor.image_token], images=[[Image.new("RGB", (32, 24))]])
    except (StrictDataclassError, KeyError, TypeError, ValueError) as error:
        raise UserError(f"The image processor refuses `processor: {options}`: {error}") from error
