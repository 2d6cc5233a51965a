"""Tiny models that talk in sentences about objects, and photos for them to look at."""

import zlib

import numpy as np
import torch
import transformers
from PIL import Image

from apasi.bench import standins
from apasi.records.files import file_digest
from apasi.records.photos import Photo

SIZES = [(80, 60), (40, 90), (64, 64), (150, 40), (9, 7)]
GEMMA_IMAGE = {
    "boi_token": "<start_of_image>",
    "eoi_token": "<end_of_image>",
    "image_token": "<image_soft_token>",
}
GEMMA_TEMPLATE = (
    "<s>{% for turn in messages %}<start_of_turn>{{ turn.role + '\\n' }}"
    "{% for part in turn.content %}{{ part.text | default('<start_of_image>') }}{% endfor %}"
    "<end_of_turn>{{ '\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}<start_of_turn>{{ 'assistant\\n' }}{% endif %}"
)


def save_model(family, folder):
    network, processor = standins.build(standins.TINY[family], torch.float32, torch.device("cpu"))
    return _save(network, processor, processor.tokenizer.eos_token, folder)


def save_gemma(folder):
    """Like the real one, it has sliding windows, and ends a turn with the second of two tokens."""
    shape, special = standins.TINY["smolvlm"], ["<start_of_turn>", "<end_of_turn>"]
    tokenizer = standins.make_tokenizer([*special, *GEMMA_IMAGE.values()], "never", **GEMMA_IMAGE)
    images = transformers.Gemma3ImageProcessor(size=dict.fromkeys(("height", "width"), 64))
    processor = transformers.Gemma3Processor(images, tokenizer, GEMMA_TEMPLATE, image_seq_length=16)
    text = {"head_dim": 64, "sliding_window": 24, "tie_word_embeddings": False}
    config = transformers.Gemma3Config(
        text_config=standins.text_config(shape, tokenizer) | text,
        vision_config=standins.tower_config(shape),
        mm_tokens_per_image=16,
        image_token_index=tokenizer.image_token_id,
        tie_word_embeddings=False,
    )
    network = transformers.AutoModelForImageTextToText.from_config(config)
    network.generation_config.eos_token_id = tokenizer.convert_tokens_to_ids(["</s>", special[1]])
    return _save(network, processor, special[1], folder)


def _save(network, processor, end_token, folder):
    """Weights come from NumPy, by name, so that they are the same under every torch."""
    for name, weight in network.named_parameters():
        noise = np.random.RandomState(zlib.crc32(name.encode())).standard_normal(weight.shape)
        if weight.dim() > 1:
            weight.data = torch.tensor(noise * 1.5 / weight[0].numel() ** 0.5).float()
        elif "norm" not in name:
            weight.data = torch.tensor(noise * 0.1).float()
    loudness = torch.zeros(len(network.lm_head.weight))
    token = processor.tokenizer.convert_tokens_to_ids
    loudness[token([f"\u2581{word}" for word in standins.WORDS])] = 1
    loudness[token(".")], loudness[token(end_token)] = 2.5, 0.8
    network.lm_head.weight.data *= loudness[:, None]
    network.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def save_opinionated(source, folder):
    """The same model, but its leaning to yes or no depends on the photo and the question."""
    network = transformers.AutoModelForImageTextToText.from_pretrained(source)
    processor = transformers.AutoProcessor.from_pretrained(source)
    head = network.lm_head.weight.data
    noise = np.random.RandomState(0).standard_normal((2, head.shape[1])) * 0.02
    head[processor.tokenizer.convert_tokens_to_ids(["Y", "N"])] = torch.tensor(noise).float()
    network.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def save_photo(path, seed):
    pixels = np.random.RandomState(seed).randint(0, 256, (3, 3, 3), dtype=np.uint8)
    path.parent.mkdir(parents=True, exist_ok=True)
    # PNG under any name, since JPEG's bytes depend on the library's version.
    Image.fromarray(pixels).resize(SIZES[seed % len(SIZES)], Image.NEAREST).save(path, "PNG")
    return Photo(str(seed), str(path), file_digest(path))
