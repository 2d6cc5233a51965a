"""Photos as pictures: run through the tower, or read from where that was stored."""

import copy
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import islice
from pathlib import Path

from PIL import Image
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor

from apasi.engine.families.base import Picture
from apasi.engine.linears import PackedLinears
from apasi.engine.memory import Size, pass_bytes, too_small, with_margin
from apasi.engine.model import Model
from apasi.errors import UserError
from apasi.records.files import atomic
from apasi.records.photos import Photo

GPU_BATCH = 8
BATCH_BYTES = 2**30  # large photos go through the tower in smaller batches, or alone
# The tower's peak, in multiples of a layer's input. CLIP returns the output of every layer.
TOWER_IN_USE = 40


class Vision:
    def __init__(self, model: Model, stored: Path | None = None) -> None:
        self.model, self.linears = model, PackedLinears(model)
        # A tokenizer cannot serve two threads at once.
        self.processor = copy.deepcopy(model.processor)
        self.stored: dict[str, Path] = {}
        for path in sorted(stored.glob("*.safetensors")) if stored else []:
            with safe_open(path, "pt") as file:
                names = file.keys()
            self.stored |= {name.split("/")[0]: path for name in names}

    def pixels(self, photo: Photo) -> dict[str, Tensor]:
        """The processor's output for a photo with no other text."""
        try:
            return self._processed(photo.open())
        except ValueError as error:  # Qwen2-VL's, on a photo 200 times as wide as it is high
            raise UserError(
                f"The model's processor refuses {Path(photo.image).resolve()}: {error}. "
                "Replace it, or leave it out of the study."
            ) from error

    def most_tokens(self) -> int:
        """What the largest photo takes in a prompt."""
        return self._largest["input_ids"].shape[1]

    def most_bytes(self) -> int:
        """What the frozen tower takes at its peak, for any photos."""
        one = self._bytes(self._largest)
        return max(one, min(BATCH_BYTES, GPU_BATCH * one))

    def trained_bytes(self) -> int:
        """What a checkpointed tower takes for each photo of a row."""
        layers, _ = self.model.fast.tower_shape(self._largest)
        return self._bytes(self._largest) * (TOWER_IN_USE + layers) // TOWER_IN_USE

    def require(self, work: str, rows: Iterable[Size] = ()) -> None:
        """Stop a job at its start if a GPU cannot hold the tower's batch, or one of these rows."""
        model = self.model
        if model.on_gpu and model.is_fast:
            needed = with_margin(
                max([self.most_bytes(), *(pass_bytes(model, row) for row in rows)])
            )
            if needed > (free := model.free_bytes()):
                raise too_small(work, needed, free, *model.fast.smaller_photos)

    @cached_property
    def _largest(self) -> dict[str, Tensor]:
        return self._processed(Image.new("RGB", self.model.fast.largest_photo()))

    def _bytes(self, item: dict[str, Tensor]) -> int:
        _, numbers = self.model.fast.tower_shape(item)
        return numbers * TOWER_IN_USE * self.model.network.dtype.itemsize

    def _processed(self, image: Image.Image) -> dict[str, Tensor]:
        return self.processor(
            text=[self.model.family.marker],
            images=[[image]],
            add_special_tokens=False,
            return_tensors="pt",
        )

    def pictures(self, photos: Iterable[Photo]) -> Iterator[Picture]:
        """In order. While one batch is used, the next is decoded."""
        waiting, size = iter(photos), GPU_BATCH if self.model.on_gpu else 1
        with ThreadPoolExecutor(1) as pool:
            coming = pool.submit(self._prepare, list(islice(waiting, size)))
            while batch := coming.result():
                coming = pool.submit(self._prepare, list(islice(waiting, size)))
                seen = self._in_parts([item for item in batch if "features" not in item])
                yield from (item if "features" in item else next(seen) for item in batch)

    def _in_parts(self, batch: list[dict[str, Tensor]]) -> Iterator[Picture]:
        size = max(1, BATCH_BYTES // max(map(self._bytes, batch)))
        for first in range(0, len(batch), size):
            with self.linears.used():
                seen = self._look(batch[first : first + size])
            yield from seen

    def trained_pictures(self, photos: list[Photo]) -> list[Picture]:
        """With gradients, and in one call, since ZeRO-3 needs every rank to make the same calls."""
        return self._look([self.pixels(photo) for photo in photos])

    def _prepare(self, photos: list[Photo]) -> list[dict[str, Tensor]]:
        return [self._read(p) if p.sha256 in self.stored else self.pixels(p) for p in photos]

    def _read(self, photo: Photo) -> Picture:
        with safe_open(self.stored[photo.sha256], "pt") as file:
            names = filter(lambda name: name.startswith(f"{photo.sha256}/"), file.keys())
            return {name.split("/")[1]: file.get_tensor(name) for name in names}

    def _look(self, batch: list[dict[str, Tensor]]) -> list[Picture]:
        seen = self.model.fast.look(batch)
        return [one | {"ids": item["input_ids"][0]} for one, item in zip(seen, batch, strict=True)]


def save_pictures(photos: list[Photo], pictures: Iterable[Picture], path: Path) -> None:
    tensors = {
        f"{photo.sha256}/{name}": tensor.to("cpu", copy=True).contiguous()
        for photo, picture in zip(photos, pictures, strict=True)
        for name, tensor in picture.items()
    }
    with atomic(path) as scratch:
        scratch.write_bytes(save(tensors))
