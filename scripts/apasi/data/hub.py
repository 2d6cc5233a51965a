"""Downloads from the hub, and a look at a hub model before it is downloaded."""

from contextlib import suppress
from pathlib import Path

from apasi.errors import UserError
from apasi.plan.refusals import check_files, check_folder
from apasi.records.files import Record, link, read_json, read_text, write_text
from apasi.records.spec import Spec


def fetch_snapshot(spec: Spec) -> None:
    """The files stay in the hub's cache, which studies share; the result links to them."""
    try:
        files = _snapshot(spec, cached_only=False)
    except (OSError, ValueError) as error:
        raise _unreachable(spec, error) from error
    write_text(spec.folder / "commit", files.name)
    link(spec.folder / "files", files.resolve())


def check_model(spec: Spec) -> Record:
    """Refuses one that cannot work, for the price of a few small files. Returns its config."""
    from huggingface_hub import hf_hub_download, list_repo_files

    name, revision = spec.settings["id"], _revision(spec)
    is_detector = "detector" in spec.settings

    def read(file: str) -> Record:
        path = hf_hub_download(name, file, revision=revision, cache_dir=spec.hints["cache"])
        return read_json(Path(path))

    try:
        return check_files(name, list_repo_files(name, revision=revision), read, is_detector)
    except UserError:
        raise
    except Exception as error:  # the hub's client has errors of several libraries
        with suppress(OSError, UserError, ValueError):  # a whole model in the cache needs no hub
            return check_folder(_snapshot(spec, cached_only=True), is_detector)
        raise _unreachable(spec, error) from error


def _snapshot(spec: Spec, cached_only: bool) -> Path:
    from huggingface_hub import snapshot_download

    files = snapshot_download(
        spec.settings["id"],
        repo_type=spec.settings.get("kind"),
        revision=_revision(spec),
        allow_patterns=spec.hints["files"],
        cache_dir=spec.hints["cache"],
        local_files_only=cached_only,
    )
    return Path(files)


def _revision(spec: Spec) -> str:
    """A branch can move. After a purge, come back to the commit that made the stored results."""
    commit = spec.folder / "commit"
    return read_text(commit) if commit.exists() else spec.settings["revision"]


def _unreachable(spec: Spec, error: Exception) -> UserError:
    kind, key = spec.settings.get("kind", "model"), spec.hints.get("as", "model")
    return UserError(
        f"Cannot download the {kind} {spec.settings['id']} at revision {_revision(spec)}, and no "
        f"folder has that name: {error}\n"
        f"Check the name and the network, or set `{key}` to a folder that holds it."
    )
