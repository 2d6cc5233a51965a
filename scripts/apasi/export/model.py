"""A trained model as a folder that transformers loads alone."""

from pathlib import Path
from typing import Any

from apasi.engine.adapters import Update
from apasi.engine.model import DTYPES
from apasi.errors import UserError
from apasi.export import card, loading, processor, weights
from apasi.export.base import Base
from apasi.export.destination import Destination
from apasi.export.iteration import Iteration

NEW_TOKENS = 512  # generate() would stop after 20


def export_model(
    iteration: Iteration, base: Base, out: Destination, precision: str | None
) -> list[str]:
    """Returns what `precision` costs, if it is not one that holds the whole update."""
    is_whole = iteration.tuned.name == "weights"
    exact = iteration.training["settings"]["precision"] if is_whole else "fp32"
    model = loading.load(iteration, base, iteration.tuned if is_whole else None)
    precision, network, losses = precision or exact, model.network, []
    trained = _own(network) if is_whole else _merged(iteration.tuned, network)
    if precision not in (exact, "fp32"):
        untuned = loading.load(iteration, base).network if is_whole else network
        parts = weights.survival(untuned, trained, DTYPES[precision], model.family.projector)
        losses = [f"In {precision}, for the {part}, {kept}." for part, kept in parts.items()]
    with out.written() as folder:
        processor.save(folder, model)
        weights.save(folder, network, trained, DTYPES[precision])
        network.generation_config.max_new_tokens = NEW_TOKENS
        network.generation_config.save_pretrained(folder)
        card.write_for_model(folder, iteration, base, out.path.name, precision, losses)
    return losses


def _own(network: Any) -> weights.Trained:
    stored = weights.stored_weights(network)
    return lambda name, _: stored[name]


def _merged(adapter: Path, network: Any) -> weights.Trained:
    update = Update(adapter)
    changed = {f"{layer}.weight" for layer in update.layers} | update.projector.keys()
    if unplaced := changed - weights.stored_weights(network).keys():
        raise UserError(
            f"{adapter} changes {min(unplaced)}, which this version of transformers names "
            "otherwise. Install the version that trained it."
        )
    return update.merged
