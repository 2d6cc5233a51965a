"""Random-weight models of the real classes, with real processors, built with no download.

Speed does not depend on the weights' values, and neither does agreement with an oracle.
"""

import string
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers

from apasi.engine.families.llava import SYSTEM

OBJECTS = ["dog", "cat", "cup", "table", "tree", "car", "boat", "book", "lamp", "bird", "chair"]
OBJECTS += ["spoon", "flag", "horse", "clock", "apple"]
WORDS = [*OBJECTS, "the", "a", "is", "near", "on", "small", "red", "and", "with", "old", "two"]
SPECIAL = ["<unk>", "<pad>", "<s>", "</s>", "<image>"]
SMOLVLM_SPECIAL = ["<fake_token_around_image>", "<global-img>", "<end_of_utterance>"]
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


LLAVA_7B = Shape("llava", 32, 32, 32, 128, 11008, 32064, 24, 1024, 336, 14)
TINY = {
    "llava": Shape("llava", 2, 2, 2, 64, 96, 256, 2, 64, 56, 14),
    "smolvlm": Shape("smolvlm", 2, 3, 1, 64, 96, 256, 2, 64, 64, 8),
}


def build(shape: Shape, dtype: torch.dtype, device: torch.device) -> tuple[Any, Any]:
    """The network and its processor."""
    tokenizer = _tokenizer()
    ids = {f"{n}_token_id": getattr(tokenizer, f"{n}_token_id") for n in ("pad", "bos", "eos")}
    text = transformers.LlamaConfig(
        num_hidden_layers=shape.layers,
        num_attention_heads=shape.heads,
        num_key_value_heads=shape.key_value_heads,
        hidden_size=shape.heads * shape.head_width,
        intermediate_size=shape.mlp_width,
        vocab_size=shape.vocabulary,
        max_position_embeddings=4096,
        **ids,
    )
    tower = {
        "num_hidden_layers": shape.tower_layers,
        "num_attention_heads": shape.tower_width // 64,
        "hidden_size": shape.tower_width,
        "intermediate_size": 4 * shape.tower_width,
        "image_size": shape.image_size,
        "patch_size": shape.patch_size,
    }
    config, processor = (_llava if shape.family == "llava" else _smolvlm)(tokenizer, text, tower)
    config.image_token_id = tokenizer.convert_tokens_to_ids("<image>")
    torch.manual_seed(0)
    with device:
        network = transformers.AutoModelForImageTextToText.from_config(config, dtype=dtype)
    network.generation_config.update(**ids)
    return network, processor


def _tokenizer() -> Any:
    """Each of WORDS and of LLaVA's system text is one token; other text is spelt out."""
    words = dict.fromkeys([*WORDS, *SYSTEM.replace(".", "").replace(",", "").split()])
    letters = "\u2581\n" + string.ascii_letters + string.digits + string.punctuation
    scores = dict.fromkeys([*SPECIAL, *SMOLVLM_SPECIAL], -100.0)  # never made of ordinary text
    scores |= dict.fromkeys([*(f"\u2581{word}" for word in words), *letters], -1.0)
    core = Tokenizer(models.Unigram(list(scores.items()), unk_id=0))
    core.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first")
    core.decoder = decoders.Metaspace(prepend_scheme="first")
    roles = zip(("unk_token", "pad_token", "bos_token", "eos_token"), SPECIAL, strict=False)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, extra_special_tokens=["<image>", *SMOLVLM_SPECIAL], **dict(roles)
    )


def _llava(tokenizer: Any, text: Any, tower: dict[str, Any]) -> tuple[Any, Any]:
    # Like the hub's LLaVA: CLIP's image processor, and a word marker after every special token.
    core = tokenizer.backend_tokenizer
    core.pre_tokenizer = None
    core.normalizer = normalizers.Sequence(
        [normalizers.Prepend("\u2581"), normalizers.Replace(" ", "\u2581")]
    )
    side = tower["image_size"]
    images = transformers.CLIPImageProcessor(
        size={"shortest_edge": side}, crop_size={"height": side, "width": side}
    )
    processor = transformers.LlavaProcessor(
        images, tokenizer, tower["patch_size"], "default", num_additional_image_tokens=1
    )
    vision = transformers.CLIPVisionConfig(**tower)
    return transformers.LlavaConfig(text_config=text, vision_config=vision), processor


def _smolvlm(tokenizer: Any, text: Any, tower: dict[str, Any]) -> tuple[Any, Any]:
    side, shuffle = tower["image_size"], 2
    images = transformers.Idefics3ImageProcessor(
        size={"longest_edge": 2 * side}, max_image_size={"longest_edge": side}
    )
    tokens = (side // tower["patch_size"] // shuffle) ** 2
    processor = transformers.Idefics3Processor(images, tokenizer, tokens, SMOLVLM_TEMPLATE)
    config = transformers.Idefics3Config(
        text_config=text, vision_config=tower, scale_factor=shuffle
    )
    return config, processor
