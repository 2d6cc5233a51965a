"""An iteration's models, as its jobs loaded them."""

from pathlib import Path

from apasi.engine.model import Model
from apasi.export.base import Base
from apasi.export.iteration import Iteration


def load(iteration: Iteration, base: Base, weights: Path | None = None) -> Model:
    """The untuned model, unless `weights` replace its own."""
    settings = iteration.training["settings"]
    return Model.load(base.folder, settings["precision"], settings["processor"], weights=weights)
