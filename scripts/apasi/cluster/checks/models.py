"""Whether the study's models are here or can be fetched."""

from pathlib import Path

from apasi.cluster.launch import Launch
from apasi.errors import UserError

TIMEOUT = 20


def reachable(launch: Launch) -> str:
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    lines = []
    for name in sorted({run["model"] for run in launch.study.runs.values()}):
        if (folder := Path(name).expanduser()).is_dir():
            if not ((folder / "config.json").exists() and any(folder.glob("*.safetensors"))):
                raise UserError(
                    f"{folder} lacks config.json or safetensors weights. "
                    "Set `model` to a folder that save_pretrained() wrote."
                )
            lines.append(f"{folder} has a config and weights.")
    for spec in (spec for spec in launch.plan.specs.values() if spec.stage == "model"):
        name, revision = spec.settings["id"], spec.settings["revision"]
        if spec.done.exists():
            lines.append(f"{name} is downloaded.")
            continue
        try:
            get_hf_file_metadata(
                hf_hub_url(name, "config.json", revision=revision), timeout=TIMEOUT
            )
        except Exception as error:  # the hub's client has errors of several libraries
            cause = str(error).strip().partition("\n")[0]
            raise UserError(
                f"Cannot reach {name} at revision {revision}: {cause}\n"
                "Check the name and the network, or set `model` to a folder that holds it."
            ) from error
        lines.append(f"{name} can be downloaded.")
    return "\n".join(lines)
