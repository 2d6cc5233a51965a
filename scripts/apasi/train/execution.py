"""How training is carried out. None of this changes its result."""

from dataclasses import dataclass
from pathlib import Path

from apasi.engine.model import Model


@dataclass(frozen=True)
class Execution:
    work: Path  # holds what a killed job resumes from
    micro_batch: int | None = None
    zero: int = 0
    offload: bool = False
    checkpoint_minutes: float = 10

    def compiles(self, model: Model) -> bool:
        # ZeRO-3 gathers each weight in a hook, which would break a compiled layer into pieces.
        return model.compiles and self.zero < 3
