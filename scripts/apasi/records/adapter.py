"""An adapter's files, checked without torch."""

from pathlib import Path

from safetensors import SafetensorError, safe_open

from apasi.errors import UserError
from apasi.records.files import Record, read_json

WEIGHTS = "adapter_model.safetensors"
DOWN, UP = ".lora_A.weight", ".lora_B.weight"


def checked_config(folder: Path) -> Record:
    """Weights saved from ZeRO's shards are missing or empty, and peft loads them all the same."""
    config = read_json(folder / "adapter_config.json")
    try:
        with safe_open(folder / WEIGHTS, "numpy") as file:
            names = file.keys()
            shapes = {name: file.get_slice(name).get_shape() for name in names}
    except (OSError, SafetensorError):
        shapes = {}
    factors = [shape for name, shape in shapes.items() if name.endswith((DOWN, UP))]
    has_projector = len(factors) < len(shapes)
    whole = factors and has_projector == bool(config["modules_to_save"])
    if not (whole and all(config["r"] in f for f in factors) and all(map(all, shapes.values()))):
        raise UserError(
            f"{folder / WEIGHTS} is empty or cut short: it should hold LoRA factors of rank "
            f"{config['r']} and the projector. Delete {folder.parent} to train it again."
        )
    return config
