"""Where a run's model comes from, and how large it is."""

import re
from pathlib import Path

from apasi.engine.families import OTHER, family_of
from apasi.plan.specs import Plan
from apasi.records.files import Record, read_json
from apasi.records.spec import Input, Spec

HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
MODEL_FILES = ["*.json", "*.safetensors", "*.txt", "*.jinja", "*.model"]
SIZE_IN_NAME = re.compile(r"[-_](\d+(?:\.\d+)?)([bm])(?![a-z])")
USUAL_BILLIONS = 7
DETECTOR_BILLIONS = 0.25  # above the usual detectors; DETR has 0.04
DETECTOR = "detector.model"


def model(plan: Plan, run: Record) -> Input:
    return _folder_or_hub(plan, run["model"], {"revision": run["revision"]}, {})


def detector(plan: Plan, section: Record) -> Input:
    """Its download has a key of its own, since it must pass another check than the run's model."""
    settings = {"revision": section["revision"], "detector": True}
    return _folder_or_hub(plan, section["model"], settings, {"as": DETECTOR})


def _folder_or_hub(plan: Plan, name: str, settings: Record, hints: Record) -> Input:
    if (folder := Path(name).expanduser().resolve()).is_dir():
        return Input(str(folder), plan.digests.of_folder(folder, *MODEL_FILES))
    hints = hub_hints(plan, MODEL_FILES) | hints
    return plan.add("model", {"id": name} | settings, hints=hints).output("files")


def hub_hints(plan: Plan, files: list[str]) -> Record:
    return {"files": files, "cache": plan.hub_cache and str(plan.hub_cache)}


def is_fast(spec: Spec) -> bool:
    """Whether the fast engine runs the spec's model. Until it is downloaded, that is assumed."""
    config = spec.path("model") / "config.json"
    return not config.exists() or family_of(read_json(config)) != OTHER


def training_engine(spec: Spec) -> str:
    """Only `fast` runs on several GPUs."""
    return spec.settings.get("engine", "fast") if is_fast(spec) else "trl"


def trains_all(settings: Record) -> bool:
    return settings.get("weights") == "all"


def trained_part(settings: Record) -> str:
    """What training makes: the name of its folder, and its role among a later job's inputs."""
    return "weights" if trains_all(settings) else "adapter"


def billions_of_parameters(run: Record) -> float:
    """Roughly, for the requests to a scheduler. A hub model may not be downloaded yet."""
    folder = Path(run["model"]).expanduser()
    if folder.is_dir():
        return sum(path.stat().st_size for path in folder.glob("*.safetensors")) / 2e9
    size = SIZE_IN_NAME.search(run["model"].lower())
    return float(size[1]) / (1000 if size[2] == "m" else 1) if size else USUAL_BILLIONS
