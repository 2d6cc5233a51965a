"""The `model` stage."""

from pathlib import Path

from apasi.errors import UserError
from apasi.records.files import link, read_text, write_text
from apasi.records.spec import Spec


def fetch_model(spec: Spec) -> None:
    """The weights stay in the hub's cache, which studies share; the result links to them."""
    from huggingface_hub import snapshot_download

    # A branch can move. After a purge, come back to the commit that made the stored results.
    commit = spec.folder / "commit"
    revision = read_text(commit) if commit.exists() else spec.settings["revision"]
    name = spec.settings["id"]
    try:
        files = snapshot_download(
            name,
            revision=revision,
            allow_patterns=spec.hints["files"],
            cache_dir=spec.hints["cache"],
        )
    except (OSError, ValueError) as error:
        raise UserError(
            f"Cannot download the model {name} at revision {revision}: {error}\n"
            "Check the name and the network, or set `model` to a folder that holds it."
        ) from error
    write_text(commit, Path(files).name)
    link(spec.folder / "files", Path(files).resolve())
