"""How training is carried out. None of this changes its result."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from apasi.engine.model import Model
from apasi.records.spec import Spec


@dataclass(frozen=True)
class Execution:
    work: Path  # holds what a killed job resumes from
    micro_batch: int | None = None
    zero: int = 0
    offload: bool = False
    checkpoint_minutes: float | None = 10

    @classmethod
    def of_spec(cls, spec: Spec, model: Model) -> Self:
        """A model of no known family trains in one process, without ZeRO."""
        names = ["micro_batch", "checkpoint_minutes"] + ["zero", "offload"] * model.is_fast
        return cls(spec.work, **{name: spec.hints[name] for name in names})

    def compiles(self, model: Model) -> bool:
        # ZeRO-3 gathers each weight in a hook, which would break a compiled layer into pieces.
        return model.compiles and self.zero < 3
