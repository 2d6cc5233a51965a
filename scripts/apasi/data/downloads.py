"""The `fetch` stage."""

import shutil
import tarfile
from pathlib import Path

from apasi.data.archives import unpack_members
from apasi.data.hub import fetch_snapshot
from apasi.data.transfer import download_or_explain, unreachable
from apasi.errors import UserError
from apasi.progress import log
from apasi.records.files import atomic
from apasi.records.spec import Spec


def fetch(spec: Spec) -> None:
    settings, hints = spec.settings, spec.hints
    if "nltk" in settings:
        _fetch_nltk(spec)
    elif "id" in settings:
        fetch_snapshot(spec)
    elif "unpack" in settings:
        unpack_members(spec.path("archive"), spec.folder / "files", settings["unpack"])
    else:
        url = settings["url"]
        file = spec.folder / hints.get("file", Path(url).name)
        log.info("Downloading %s", url)
        download_or_explain(url, file, hints["as"], settings["sha256"], hints.get("page"))
        if members := settings.get("members"):  # of one folder, in an archive too large to keep
            unpack_members(file, spec.folder / Path(members[0]).parent, members)
            file.unlink()


def _fetch_nltk(spec: Spec) -> None:
    with atomic(spec.folder / "nltk_data") as folder:
        if archive := spec.optional_path("archive"):
            try:
                shutil.unpack_archive(archive, folder, filter="data")
            except (OSError, EOFError, tarfile.TarError) as error:
                raise UserError(f"Cannot unpack {archive}: {error}. Copy it again.") from error
        else:
            import nltk

            try:
                nltk.download(spec.settings["nltk"], str(folder), quiet=True, raise_on_error=True)
            except ValueError as error:
                raise unreachable("NLTK's data", error, spec.hints["as"]) from error
        # NLTK refuses data that a group can write, which is what umask 002 makes.
        for path in [folder, *folder.rglob("*")]:
            path.chmod(path.stat().st_mode & ~0o022)
