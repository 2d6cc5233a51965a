"""Random-weight models of the real classes, with real processors, built with no download.

Speed does not depend on the weights' values, and neither does agreement with an oracle.
"""

import string
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers

from apasi.engine.families.vicuna import SYSTEM
from apasi.records.files import Record

OBJECTS = ["dog", "cat", "cup", "table", "tree", "car", "boat", "book", "lamp", "bird", "chair"]
OBJECTS += ["spoon", "flag", "horse", "clock", "apple"]
WORDS = [*OBJECTS, "the", "a", "is", "near", "on", "small", "red", "and", "with", "old", "two"]
SPECIAL = ["<unk>", "<pad>", "<s>", "</s>", "<image>"]
SMOLVLM_SPECIAL = ["<fake_token_around_image>", "<global-img>", "<end_of_utterance>"]
QWEN_SPECIAL = ["<|im_start|>", "<|im_end|>", "<|endoftext|>", "<|image_pad|>", "<|video_pad|>"]
QWEN_SPECIAL += ["<|vision_start|>", "<|vision_end|>"]
QWEN_TEMPLATE = (
    "<|im_start|>system\nYou are a helpful assistant.<|im_end|>\n<|im_start|>user\n"
    "{% for part in messages[0].content %}"
    "{{ part.text | default('<|vision_start|><|image_pad|><|vision_end|>') }}{% endfor %}"
    "<|im_end|>\n<|im_start|>assistant{{ '\n' }}"
)
GRIDS = [(1, 2), (2, 1), (2, 2), (3, 1), (1, 3)]  # LLaVA-1.6's, in tiles
SMOLVLM_TEMPLATE = (
    "<s>User:{% for part in messages[0].content %}{{ part.text | default('<image>') }}{% endfor %}"
    "<end_of_utterance>\nAssistant:"
)


@dataclass(frozen=True)
class Shape:
    family: str
    layers: int
    heads: int
    key_value_heads: int
    head_width: int
    mlp_width: int
    vocabulary: int
    tower_layers: int
    tower_width: int
    image_size: int
    patch_size: int


# By the name of the model's preset.
FULL_SIZE = {
    "llava-1.5-7b": Shape("llava", 32, 32, 32, 128, 11008, 32064, 24, 1024, 336, 14),
    "llava-1.6-7b": Shape("llava-next", 32, 32, 32, 128, 11008, 32064, 24, 1024, 336, 14),
    "qwen2-vl-7b": Shape("qwen2-vl", 28, 28, 4, 128, 18944, 152064, 32, 1280, 1002, 14),
}
TINY = {
    "llava": Shape("llava", 2, 2, 2, 64, 96, 256, 2, 64, 56, 14),
    "llava-next": Shape("llava-next", 2, 2, 2, 64, 64, 256, 2, 64, 42, 14),
    "qwen2-vl": Shape("qwen2-vl", 2, 2, 1, 64, 96, 256, 2, 80, 84, 7),
    "smolvlm": Shape("smolvlm", 2, 3, 1, 64, 96, 256, 2, 64, 64, 8),
}


def build(shape: Shape, dtype: torch.dtype, device: torch.device) -> tuple[Any, Any]:
    """The network and its processor."""
    config, processor = BUILDERS[shape.family](shape)
    config.image_token_id = processor.tokenizer.convert_tokens_to_ids(processor.image_token)
    torch.manual_seed(0)
    with device:
        network = transformers.AutoModelForImageTextToText.from_config(config, dtype=dtype)
    network.generation_config.update(**_ids(processor.tokenizer))
    return network, processor


def make_tokenizer(special: list[str], first_space: str, **roles: str) -> Any:
    """Each of WORDS and of LLaVA's system text is one token; other text is spelt out."""
    words = dict.fromkeys([*WORDS, *SYSTEM.replace(".", "").replace(",", "").split()])
    letters = "\u2581\n" + string.ascii_letters + string.digits + string.punctuation
    scores = dict.fromkeys([*SPECIAL, *special], -100.0)  # never made of ordinary text
    scores |= dict.fromkeys([*(f"\u2581{word}" for word in words), *letters], -1.0)
    core = Tokenizer(models.Unigram(list(scores.items()), unk_id=0))
    core.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme=first_space)
    core.decoder = decoders.Metaspace(prepend_scheme=first_space)
    usual = zip(("unk_token", "pad_token", "bos_token", "eos_token"), SPECIAL, strict=False)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, extra_special_tokens=["<image>", *special], **dict(usual) | roles
    )


def _ids(tokenizer: Any) -> Record:
    return {f"{n}_token_id": getattr(tokenizer, f"{n}_token_id") for n in ("pad", "bos", "eos")}


def text_config(shape: Shape, tokenizer: Any) -> Record:
    return _ids(tokenizer) | {
        "num_hidden_layers": shape.layers,
        "num_attention_heads": shape.heads,
        "num_key_value_heads": shape.key_value_heads,
        "hidden_size": shape.heads * shape.head_width,
        "intermediate_size": shape.mlp_width,
        "vocab_size": shape.vocabulary,
        "max_position_embeddings": 4096,
    }


def tower_config(shape: Shape) -> Record:
    return {
        "num_hidden_layers": shape.tower_layers,
        "num_attention_heads": shape.tower_width // 64,
        "hidden_size": shape.tower_width,
        "intermediate_size": 4 * shape.tower_width,
        "image_size": shape.image_size,
        "patch_size": shape.patch_size,
    }


def _llava(shape: Shape) -> tuple[Any, Any]:
    # Like the hub's LLaVA: CLIP's image processor, and a word marker after every special token.
    tokenizer = make_tokenizer(SMOLVLM_SPECIAL, "first")
    core = tokenizer.backend_tokenizer
    core.pre_tokenizer = None
    core.normalizer = normalizers.Sequence(
        [normalizers.Prepend("\u2581"), normalizers.Replace(" ", "\u2581")]
    )
    processor = transformers.LlavaProcessor(
        transformers.CLIPImageProcessor(**_clip_sizes(shape)), tokenizer, **_clip_tokens(shape)
    )
    return transformers.LlavaConfig(**_llama_and_clip(shape, tokenizer)), processor


def _llava_next(shape: Shape) -> tuple[Any, Any]:
    tokenizer = make_tokenizer([], "first")
    grids: Record = {"image_grid_pinpoints": [[shape.image_size * n for n in g] for g in GRIDS]}
    images = transformers.LlavaNextImageProcessor(**_clip_sizes(shape), **grids)
    processor = transformers.LlavaNextProcessor(images, tokenizer, **_clip_tokens(shape))
    return transformers.LlavaNextConfig(**_llama_and_clip(shape, tokenizer) | grids), processor


def _llama_and_clip(shape: Shape, tokenizer: Any) -> Record:
    return {
        "text_config": transformers.LlamaConfig(**text_config(shape, tokenizer)),
        "vision_config": transformers.CLIPVisionConfig(**tower_config(shape)),
    }


def _clip_sizes(shape: Shape) -> Record:
    side = shape.image_size
    return {"size": {"shortest_edge": side}, "crop_size": {"height": side, "width": side}}


def _clip_tokens(shape: Shape) -> Record:
    return {
        "patch_size": shape.patch_size,
        "vision_feature_select_strategy": "default",
        "num_additional_image_tokens": 1,
    }


def _qwen2_vl(shape: Shape) -> tuple[Any, Any]:
    """`image_size` is the side of the largest square that is not scaled down."""
    tokenizer = make_tokenizer(
        QWEN_SPECIAL, "never", eos_token="<|im_end|>", pad_token="<|endoftext|>"
    )
    patch = shape.patch_size
    images = transformers.Qwen2VLImageProcessor(
        min_pixels=(4 * patch) ** 2, max_pixels=shape.image_size**2, patch_size=patch
    )
    processor = transformers.Qwen2VLProcessor(
        images, tokenizer, transformers.Qwen2VLVideoProcessor(), QWEN_TEMPLATE
    )
    sections = [shape.head_width * share // 16 for share in (2, 3, 3)]
    rope = {"rope_type": "default", "rope_theta": 1e6, "mrope_section": sections}
    tower = {
        "depth": shape.tower_layers,
        "embed_dim": shape.tower_width,
        "num_heads": shape.tower_width // 80,
        "hidden_size": shape.heads * shape.head_width,
        "patch_size": patch,
    }
    text = text_config(shape, tokenizer) | {"rope_parameters": rope}
    return transformers.Qwen2VLConfig(text_config=text, vision_config=tower), processor


def _smolvlm(shape: Shape) -> tuple[Any, Any]:
    tokenizer, side, shuffle = make_tokenizer(SMOLVLM_SPECIAL, "first"), shape.image_size, 2
    images = transformers.Idefics3ImageProcessor(
        size={"longest_edge": 2 * side}, max_image_size={"longest_edge": side}
    )
    tokens = (side // shape.patch_size // shuffle) ** 2
    processor = transformers.Idefics3Processor(images, tokenizer, tokens, SMOLVLM_TEMPLATE)
    text = transformers.LlamaConfig(**text_config(shape, tokenizer))
    config = transformers.Idefics3Config(
        text_config=text, vision_config=tower_config(shape), scale_factor=shuffle
    )
    return config, processor


BUILDERS = {"llava": _llava, "llava-next": _llava_next, "qwen2-vl": _qwen2_vl, "smolvlm": _smolvlm}
