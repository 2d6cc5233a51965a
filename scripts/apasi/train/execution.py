"""How training is carried out. None of this changes its result."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Execution:
    work: Path  # holds what a killed job resumes from
    micro_batch: int | None = None
    zero: int = 0
    offload: bool = False
    checkpoint_minutes: float = 10
