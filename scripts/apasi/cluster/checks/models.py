"""Whether the study's models can work. Every launch asks this too, before any job starts."""

from pathlib import Path

from apasi.cluster.launch import Launch
from apasi.data.hub import check_model
from apasi.engine.families import OTHER, family_of
from apasi.errors import UserError
from apasi.plan.models import HUB_ID
from apasi.plan.refusals import check_folder
from apasi.records.files import Record


def in_folders(launch: Launch) -> dict[str, Record]:
    """The config of each. This needs no network, so a dry run does it too."""
    configs = {}
    specs = launch.plan.specs.values()
    for name in sorted({spec.hints["model"] for spec in specs if "model" in spec.inputs}):
        if (folder := Path(name).expanduser()).is_dir():
            configs[name] = check_folder(folder.resolve())
        elif not HUB_ID.fullmatch(name):
            raise UserError(
                f"The model {folder.resolve()} is not a folder. Set `model` to the folder that "
                "holds its config.json, to a hub id such as owner/name, or to a preset."
            )
    return configs


def on_the_hub(launch: Launch) -> dict[str, Record]:
    """The config of each that is still to be downloaded."""
    specs = [spec for spec in launch.downloads() if spec.stage == "model"]
    return {spec.settings["id"]: check_model(spec) for spec in specs}


def reachable(launch: Launch) -> str:
    lines = []
    for name, config in (in_folders(launch) | on_the_hub(launch)).items():
        engine = "plain generate() and TRL" if family_of(config) == OTHER else "the fast engine"
        lines.append(f"{name} runs on {engine}.")
    return "\n".join(lines) or "No model is left to download."
