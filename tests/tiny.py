"""Tiny models that talk in sentences about objects, and photos for them to look at."""

import zlib

import numpy as np
import torch
from PIL import Image

from apasi.bench import standins
from apasi.records.files import file_digest
from apasi.records.photos import Photo

SIZES = [(80, 60), (40, 90), (64, 64), (150, 40), (9, 7)]


def save_model(family, folder):
    """Weights come from NumPy, by name, so that they are the same under every torch."""
    network, processor = standins.build(standins.TINY[family], torch.float32, torch.device("cpu"))
    for name, weight in network.named_parameters():
        noise = np.random.RandomState(zlib.crc32(name.encode())).standard_normal(weight.shape)
        if weight.dim() > 1:
            weight.data = torch.tensor(noise * 1.5 / weight[0].numel() ** 0.5).float()
        elif "norm" not in name:
            weight.data = torch.tensor(noise * 0.1).float()
    loudness = torch.zeros(len(network.lm_head.weight))
    token = processor.tokenizer.convert_tokens_to_ids
    loudness[token([f"\u2581{word}" for word in standins.WORDS])] = 1
    loudness[token(".")], loudness[token("</s>")] = 2.5, 0.8
    network.lm_head.weight.data *= loudness[:, None]
    network.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def save_photo(path, seed):
    pixels = np.random.RandomState(seed).randint(0, 256, (3, 3, 3), dtype=np.uint8)
    path.parent.mkdir(parents=True, exist_ok=True)
    # PNG under any name, since JPEG's bytes depend on the library's version.
    Image.fromarray(pixels).resize(SIZES[seed % len(SIZES)], Image.NEAREST).save(path, "PNG")
    return Photo(str(seed), str(path), file_digest(path))
