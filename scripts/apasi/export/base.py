"""The model that an iteration was trained from. On any other, its adapter would be wrong."""

from dataclasses import dataclass
from pathlib import Path

from apasi.errors import UserError
from apasi.export.iteration import Iteration
from apasi.plan.digests import Digests
from apasi.plan.models import MODEL_FILES
from apasi.records.files import read_json, read_text
from apasi.records.spec import KEY_LENGTH


@dataclass(frozen=True)
class Base:
    folder: Path
    name: str  # its hub id, or its folder's own name
    version: str  # the hub's commit, or the digest of its files
    on_hub: bool


def base_of(iteration: Iteration, moved_to: Path | None = None) -> Base:
    made, store = iteration.training, iteration.store
    stated = made["inputs"]["model"]
    if "model" in made:
        name, commit = made["model"]["name"], made["model"]["revision"]
        path, digest = stated["path"], stated["sha256"]
    else:  # `done` has the key of a download, or the digest of a folder
        assert store
        name = read_json(iteration.tuned / "adapter_config.json")["base_model_name_or_path"]
        commit, path, digest = None, name, stated
        if len(stated) == KEY_LENGTH:
            path = store / "model" / stated / "files"
            commit = read_text(path.with_name("commit"))
    folder = iteration.working_folder / Path(path).expanduser()
    if commit is None:
        _check_same(moved_to or folder, digest, iteration)
        return Base(moved_to or folder, folder.name, digest, on_hub=False)
    if moved_to:
        raise UserError(
            f"{iteration.folder} was trained from {name} on the hub, which is found by its commit. "
            "Leave out --base."
        )
    is_here = any(file.exists() for file in folder.glob("*.safetensors"))
    return Base(folder if is_here else _download(name, commit), name, commit, on_hub=True)


def _check_same(folder: Path, digest: str, iteration: Iteration) -> None:
    # What the store remembers spares reading the weights. It is not written to.
    digests = Digests((iteration.store or iteration.folder) / "digests.json")
    if digests.of_folder(folder.resolve(), *MODEL_FILES) != digest:
        state = "holds another model, or has changed" if folder.is_dir() else "is not there"
        raise UserError(
            f"{iteration.folder} needs the model that it was trained from, and {folder} {state}. "
            "Give that model's folder as --base."
        )


def _download(name: str, commit: str) -> Path:
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name, revision=commit, allow_patterns=MODEL_FILES))
    except (OSError, ValueError) as error:
        raise UserError(
            f"The base model {name} is not on this disk, and its revision {commit} cannot be "
            f"downloaded: {error}\nCheck the network."
        ) from error
