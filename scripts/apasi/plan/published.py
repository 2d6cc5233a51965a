"""Where the authors' pairs and adapters come from: the user's disk, or else the hub."""

import re
from pathlib import Path

from apasi.errors import UserError
from apasi.plan.models import HUB_ID, hub_hints
from apasi.plan.specs import Plan
from apasi.records.spec import Input

CONFIG, PROJECTOR = "adapter_config.json", "non_lora_trainables.bin"
FACTORS = ("adapter_model.safetensors", "adapter_model.bin")
ON_HUB = re.compile(rf"(?P<id>{HUB_ID.pattern})(?P<inside>(?:/\w[^/*?\[]*)*)/?")


def pairs(plan: Plan, name: str) -> Input:
    if (path := Path(name).expanduser().resolve()).is_file():
        return plan.own_file(path)
    if path.is_dir():
        return Input(str(path), plan.digests.of_folder(path, "**/*.parquet"))
    return _from_hub(plan, "pairs", name, "dataset", ["*.parquet"])


def adapter(plan: Plan, name: str) -> Input:
    files = [CONFIG, PROJECTOR, *FACTORS]
    if (path := Path(name).expanduser().resolve()).is_dir():
        factors_file(path)
        return Input(str(path), plan.digests.of_folder(path, *files))
    return _from_hub(plan, "adapter", name, "model", files)


def factors_file(folder: Path) -> Path:
    """Of an adapter that has all its files."""
    factors = next((name for name in FACTORS if (folder / name).exists()), FACTORS[0])
    for name, content in {CONFIG: "config", factors: "factors", PROJECTOR: "projector"}.items():
        if not (folder / name).exists():
            raise UserError(
                f"{folder.resolve()} has no {name}, which holds the adapter's {content}. "
                "Set `published.adapter` to a whole LoRA of the original LLaVA."
            )
    return folder / factors


def _from_hub(plan: Plan, key: str, name: str, kind: str, files: list[str]) -> Input:
    if not (found := ON_HUB.fullmatch(name)):
        raise UserError(
            f"`published.{key}: {name}` is neither on this disk nor a hub id such as owner/name. "
            "Correct it."
        )
    inside = Path(found["inside"].lstrip("/"))
    wanted = [str(inside)] if inside.suffix == ".parquet" else [str(inside / f) for f in files]
    settings = {"id": found["id"], "kind": kind, "revision": "main", "files": wanted}
    hints = hub_hints(plan, wanted) | {"as": f"published.{key}"}
    return plan.add("fetch", settings, hints=hints).output(f"files/{inside}")
