"""Training's state as whole fp32 tensors by name, whichever ranks hold which parts of them.

So a checkpoint is one atomic file without the frozen weights, and a run can go on with another
number of GPUs or another ZeRO stage.
"""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from apasi.records.files import Record, atomic
from apasi.train import ranks

WEIGHT, MOMENTS = "weight", ("exp_avg", "exp_avg_sq")


class State:
    """Of a trainer that has begun. Every rank must make the same calls."""

    def __init__(
        self, trainer: Any, weights: dict[str, Tensor], adam: torch.optim.Optimizer
    ) -> None:
        self.trainer, self.weights, self.adam = trainer, weights, adam

    def whole(self, part: str, dtype: torch.dtype = torch.float32) -> dict[str, Tensor]:
        """Only the first rank keeps a copy."""
        tensors = ((name, self._get(weight, part)) for name, weight in self.weights.items())
        return {n: t.detach().to("cpu", dtype, copy=True) for n, t in tensors if ranks.rank() == 0}

    def save(self, path: Path, log: list[Record]) -> None:
        saved = {part: self.whole(part) for part in (WEIGHT, *MOMENTS)} | {
            "log": log,
            # In fp16, a step that overflowed is in the log and may have moved neither of these.
            "adam_steps": int(next(iter(self.adam.state.values()))["step"]),
            "schedule_steps": self.trainer.lr_scheduler.last_epoch,
            "loss_scale": self._loss_scale(),
        }
        if ranks.rank() == 0:
            with atomic(path) as scratch, scratch.open("wb") as file:
                torch.save(saved, file)

    def restore(self, saved: Record) -> None:
        self._start_adam(saved["adam_steps"])
        self._set_loss_scale(saved["loss_scale"])
        for part in (WEIGHT, *MOMENTS):
            for name, tensor in saved.get(part, {}).items():
                self._set(self.weights[name], part, tensor)

    def _start_adam(self, steps: int) -> None:
        for tensor in self._stepped():
            moments = {name: torch.zeros_like(tensor) for name in MOMENTS}
            self.adam.state[tensor] = moments | {"step": tensor.new_tensor(steps)}

    def _stepped(self) -> list[Tensor]:
        return list(self.weights.values())

    def _get(self, weight: Tensor, part: str) -> Tensor:
        return weight.data if part == WEIGHT else self.adam.state[weight][part]

    def _set(self, weight: Tensor, part: str, value: Tensor) -> None:
        self._get(weight, part).copy_(value)

    def _loss_scale(self) -> float | None:
        scaler = self.trainer.accelerator.scaler
        return scaler.get_scale() if scaler else None

    def _set_loss_scale(self, scale: float | None) -> None:
        if scale and (scaler := self.trainer.accelerator.scaler):
            scaler.load_state_dict(scaler.state_dict() | {"scale": scale})


def load_or_start(path: Path, weights: dict[str, Tensor]) -> Record:
    if path.exists():
        return torch.load(path, weights_only=True, mmap=True)
    # DeepSpeed takes its fp32 weights from their rounded copies, so it needs these too.
    exact = {name: weight for name, weight in weights.items() if weight.dtype == torch.float32}
    start = {name: weight.detach().to("cpu", copy=True) for name, weight in exact.items()}
    return {WEIGHT: start, "log": [], "adam_steps": 0, "schedule_steps": 0, "loss_scale": None}
