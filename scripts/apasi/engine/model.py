"""A loaded model: its network, its processor and its text as tokens."""

import gc
import math
from bisect import bisect_left, bisect_right
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self

import torch
import transformers
from huggingface_hub.errors import StrictDataclassError
from PIL import Image
from safetensors import SafetensorError

from apasi.engine import adapters
from apasi.engine.device import Device, best_device, check_device, kind_of
from apasi.engine.families import family_of
from apasi.engine.families.base import Family, FastFamily, Picture
from apasi.errors import UserError
from apasi.progress import log
from apasi.records.files import Record
from apasi.records.spec import Spec

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


class Model:
    def __init__(self, network: Any, processor: Any) -> None:
        self.network = network.eval().requires_grad_(False)
        self.processor, self.tokenizer = processor, processor.tokenizer
        self.family = _family(network.config)(network, processor)
        self.end_ids = self.family.end_ids()
        if self.tokenizer.pad_token is None:
            self.tokenizer.pad_token = self.tokenizer.eos_token
        # Whatever sampling or penalty the model comes with is left out.
        network.generation_config = transformers.GenerationConfig(
            bos_token_id=self.tokenizer.bos_token_id,
            eos_token_id=list(self.end_ids),
            pad_token_id=self.tokenizer.pad_token_id,
        )
        self.decoder = network.get_decoder()
        self.device: torch.device = network.device
        self.dtype: torch.dtype = network.dtype
        self.device_kind = kind_of(self.device)
        # By default cuDNN rounds the tower's fp32 convolution to 10 bits.
        torch.backends.cudnn.allow_tf32 = False

    @property
    def is_fast(self) -> bool:
        return isinstance(self.family, FastFamily)

    @property
    def fast(self) -> FastFamily:
        assert isinstance(self.family, FastFamily)
        return self.family

    @property
    def on_gpu(self) -> bool:
        return self.device_kind != Device.CPU

    @property
    def compiles(self) -> bool:
        return self.device_kind == Device.GPU

    def free_bytes(self) -> float:
        """Of the GPU."""
        if self.device.type != "cuda":
            return math.inf
        gc.collect()
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info()[0]

    @classmethod
    def load(
        cls,
        folder: Path,
        precision: str = "fp32",
        processor_options: Record | None = None,
        adapter: Path | None = None,
        weights: Path | None = None,
    ) -> Self:
        """`weights` is a folder of the same model with every weight trained."""
        check_device(precision)
        transformers.logging.disable_progress_bar()
        try:
            config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
            family = _family(config)
            options = family.processor_options | (processor_options or {})
            processor = family.load_processor(folder, options)
            network = transformers.AutoModelForImageTextToText.from_pretrained(
                weights or folder,
                dtype=DTYPES[precision],
                device_map=best_device(),
                use_safetensors=True,
                trust_remote_code=False,
            )
            model = cls(network, processor)
        except torch.OutOfMemoryError as error:
            raise UserError(
                f"This GPU is too small for the weights in {(weights or folder).resolve()} in "
                f"{precision}. Use a larger GPU, a smaller `model` or a 16-bit `precision`."
            ) from error
        except (ImportError, OSError, SafetensorError, ValueError) as error:
            raise UserError(
                f"Cannot load the model in {(weights or folder).resolve()}: {error}\n"
                "Set `model` to an image-text model that transformers loads, with safetensors."
            ) from error
        _check_options(model, options)
        if not model.is_fast:
            log.warning(
                "This %s model is of no family that the fast engine runs. It answers through plain "
                "generate() and trains through TRL or plain passes, which is slower.",
                config.model_type,
            )
        if adapter:
            adapters.apply(adapter, network, model.family.projector)
        return model

    @classmethod
    def of_spec(cls, spec: Spec) -> Self:
        precision, options = spec.settings["precision"], spec.settings["processor"]
        tuned = spec.optional_path("adapter"), spec.optional_path("weights")
        model = cls.load(spec.path("model"), precision, options, *tuned)
        model.family.template = spec.settings.get("template", "")
        return model

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32)

    def render(self, prompt: str, with_image: bool, image_last: bool = False) -> str:
        # A marker in the user's own text would stand for an image that is not there.
        while self.family.marker in prompt:
            prompt = prompt.replace(self.family.marker, "")
        return self.family.render(prompt.strip(), with_image, image_last)

    def prompt_ids(
        self, prompt: str, picture: Picture | None, image_last: bool = False
    ) -> list[int]:
        text = self.render(prompt, picture is not None, image_last)
        ids: list[int] = self.tokenizer.encode(text, add_special_tokens=False)
        if picture is not None:
            marker = ids.index(self.network.config.image_token_id)
            ids[marker : marker + 1] = picture["ids"].tolist()
        return ids

    def text_tokens(self, prompt: str, with_image: bool = True, image_last: bool = False) -> int:
        """A prompt's length, less its photo."""
        nothing = {"ids": torch.empty(0)} if with_image else None
        return len(self.prompt_ids(prompt, nothing, image_last))

    def answer_ids(self, text: str, finished: bool) -> list[int]:
        """An answer, or its start, as it follows a prompt. Only a finished one has an end token."""
        return self.unfinished_ids([text])[0] + self.end_ids[:finished]

    def unfinished_ids(self, texts: list[str]) -> list[list[int]]:
        """Of many answers at once, which uses every core."""
        texts = [self.family.answer_space + text for text in texts]
        return self.tokenizer(texts, add_special_tokens=False, split_special_tokens=True).input_ids

    def tokens_at(self, text: str, spans: list[list[int]]) -> tuple[list[int], list[list[int]]]:
        """An unfinished answer's tokens, and those spans of its characters as spans of them.

        Each takes in a space before it, which most tokenizers join to most words but not to all.
        """
        text, shift = self.family.answer_space + text, len(self.family.answer_space)
        found = self.tokenizer(
            text, add_special_tokens=False, split_special_tokens=True, return_offsets_mapping=True
        )
        starts, ends = zip(*found.offset_mapping, strict=True)
        firsts = (len(text[: shift + start].removesuffix(" ")) for start, _ in spans)
        return found.input_ids, [
            [bisect_right(ends, first), bisect_left(starts, shift + end)]
            for first, (_, end) in zip(firsts, spans, strict=True)
        ]

    def decode(self, ids: list[int]) -> str:
        return self.tokenizer.decode(
            ids, skip_special_tokens=True, clean_up_tokenization_spaces=False
        )


def _family(config: Any) -> type[Family]:
    return resolve_name(family_of(config.to_dict()))


def _check_options(model: Model, options: Record) -> None:
    images = model.processor.image_processor
    known = images.valid_kwargs.__annotations__
    if unknown := [name for name in options if not (name in known or hasattr(images, name))]:
        raise UserError(
            f"`processor.{unknown[0]}` is not an option of this model's image processor. "
            f"Its options are {', '.join(known)}."
        )
    try:
        model.processor(text=[model.render("", True)], images=[[Image.new("RGB", (64, 48))]])
    except (StrictDataclassError, KeyError, TypeError, ValueError) as error:
        raise UserError(f"The image processor refuses `processor: {options}`: {error}") from error
