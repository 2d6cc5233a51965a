"""The `fetch` stage."""

import shutil
import tarfile
import zipfile
from pathlib import Path

from apasi.errors import UserError
from apasi.progress import log
from apasi.records.files import atomic
from apasi.records.spec import Spec


def download(url: str, path: Path, sha256: str | None = None) -> None:
    """Raises OSError if the server fails and ValueError if the checksum differs."""
    import pooch

    pooch.get_logger().setLevel("WARNING")
    pooch.retrieve(url, sha256, path.name, path.parent)


def download_or_explain(url: str, path: Path, in_mirror: str, sha256: str | None = None) -> None:
    try:
        download(url, path, sha256)
    except (OSError, ValueError) as error:
        raise _unreachable(url, error, in_mirror) from error


def fetch(spec: Spec) -> None:
    if "nltk" in spec.settings:
        _fetch_nltk(spec)
        return
    url = spec.settings["url"]
    file = spec.folder / Path(url).name
    log.info("Downloading %s", url)
    download_or_explain(url, file, spec.hints["as"], spec.settings["sha256"])
    if members := spec.settings.get("members"):
        with zipfile.ZipFile(file) as archive:
            archive.extractall(spec.folder, members)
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
                raise _unreachable("NLTK's data", error, spec.hints["as"]) from error
        # NLTK refuses data that a group can write, which is what umask 002 makes.
        for path in [folder, *folder.rglob("*")]:
            path.chmod(path.stat().st_mode & ~0o022)


def _unreachable(what: str, error: Exception, in_mirror: str) -> UserError:
    return UserError(
        f"Cannot download {what}: {error}\n"
        f"Check the network, or put {in_mirror} in a folder and name it as the mirror."
    )
