"""What is timed: a model, photos, and text of the paper's lengths."""

import gc
from dataclasses import dataclass
from pathlib import Path
from random import Random

import torch
from PIL import Image

from apasi.bench import standins
from apasi.engine.device import best_device
from apasi.engine.model import Model
from apasi.errors import UserError
from apasi.records.files import Record, file_digest
from apasi.records.photos import Photo

CPU_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
GPU_SHAPE = "llava-1.5-7b"
PHOTO_SIZE = (640, 480)
PROMPT = "the old dog is near a small red table and a cat is on the chair"


@dataclass(frozen=True)
class Subject:
    name: str | None  # None is the device's default
    scale: float
    rounds: int
    scratch: Path

    @property
    def on_gpu(self) -> bool:
        return best_device().type == "cuda"

    def load(self) -> Model:
        gc.collect()
        torch.cuda.empty_cache()
        if self.shape:
            if not self.on_gpu:
                raise UserError(f"The shape of {self.name} needs a GPU. Leave out --model.")
            return Model(*standins.build(self.shape, torch.bfloat16, best_device()))
        model = Model.load(Path(self.name or CPU_MODEL), "bf16" if self.on_gpu else "fp32")
        if not model.is_fast:
            raise UserError(f"The fast engine does not run {self.name}. Choose another --model.")
        return model

    @property
    def shape(self) -> standins.Shape | None:
        """Of a stand-in with random weights."""
        return standins.FULL_SIZE.get(self.name or (GPU_SHAPE if self.on_gpu else CPU_MODEL))

    def peer_batches(self, on_cpu: list[int], on_gpu: list[int]) -> list[int]:
        """Those to try. A photo takes LLaVA-1.6 four times the memory."""
        share = 4 if self.shape and self.shape.family == "llava-next" else 1
        return sorted({max(1, size // share) for size in (on_gpu if self.on_gpu else on_cpu)})

    def count(self, on_cpu: int, on_gpu: int) -> int:
        return max(1, round(self.scale * (on_gpu if self.on_gpu else on_cpu)))

    def photos(self, count: int) -> list[Photo]:
        paths = [self.scratch / f"{number}.jpg" for number in range(count)]
        for number, path in enumerate(paths):
            noise = Image.frombytes("RGB", (80, 60), Random(number).randbytes(80 * 60 * 3))
            noise.resize(PHOTO_SIZE).save(path)
        return [Photo(path.stem, str(path), file_digest(path)) for path in paths]

    def result(self, name: str, figures: Record, agrees: bool, **more: str) -> Record:
        """In bf16, rounding alone can part the two sides."""
        if not (agrees or self.on_gpu):
            raise UserError(f"In `{name}` the engine and its peer disagree: {more}. Report this.")
        return {"name": name} | figures | more


def sentence(rng: Random) -> str:
    """One word is one token. The paper's answers have 4 to 7 such sentences."""
    return " ".join(rng.choices(standins.WORDS, k=rng.randint(15, 27))) + "."
