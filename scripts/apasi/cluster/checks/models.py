"""Whether the study's models can work. Every launch asks this too, before any job starts."""

from pathlib import Path

from apasi.cluster.launch import Launch
from apasi.data.hub import check_model
from apasi.engine.families import OTHER, family_of
from apasi.errors import UserError
from apasi.plan.models import DETECTOR, HUB_ID
from apasi.plan.refusals import check_folder
from apasi.records.files import Record


def in_folders(launch: Launch) -> dict[str, Record]:
    """The config of each. This needs no network, so a dry run does it too."""
    configs = {}
    specs = launch.plan.specs.values()
    uses = {(s.hints["model"], s.stage == "detect") for s in specs if "model" in s.inputs}
    for name, is_detector in sorted(uses):
        if (folder := Path(name).expanduser()).is_dir():
            configs[name] = check_folder(folder.resolve(), is_detector)
        elif not HUB_ID.fullmatch(name):
            key, preset = (DETECTOR, "") if is_detector else ("model", ", or to a preset")
            raise UserError(
                f"The model {folder.resolve()} is not a folder. Set `{key}` to the folder that "
                f"holds its config.json, or to a hub id such as owner/name{preset}."
            )
    return configs


def on_the_hub(launch: Launch) -> dict[str, Record]:
    """The config of each that is still to be downloaded."""
    specs = [spec for spec in launch.downloads() if spec.stage == "model"]
    return {spec.settings["id"]: check_model(spec) for spec in specs}


def reachable(launch: Launch) -> str:
    lines, specs = [], launch.plan.specs.values()
    detectors = {spec.hints["model"] for spec in specs if spec.stage == "detect"}
    for name, config in (in_folders(launch) | on_the_hub(launch)).items():
        engine = "plain generate() and TRL" if family_of(config) == OTHER else "the fast engine"
        lines.append(
            f"{name} labels the photos." if name in detectors else f"{name} runs on {engine}."
        )
    return "\n".join(lines) or "No model is left to download."
