"""A photo that a set lists, and how it is had."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from apasi.data.transfer import DownloadError, download, unreachable
from apasi.records.files import Record, atomic, file_digest
from apasi.records.photos import Photo


@dataclass(frozen=True)
class Entry:
    id: str
    path: Path
    urls: tuple[str, ...] = ()  # tried in turn if it is not at `path`
    in_mirror: str = ""  # the folder of a mirror that would spare the download
    sha256: str | None = None  # where the plan has seen it
    prompt: str | None = None
    image_last: bool = False

    def digest(self) -> str:
        """The photo is downloaded if need be, and opened, so that a bad one is named early."""
        for number, url in enumerate(self.urls, 1):
            try:
                download(url, self.path)
            except DownloadError as error:
                if number == len(self.urls):
                    raise unreachable(url, error, f"{self.in_mirror}/{self.path.name}") from error
        digest = self.sha256 or file_digest(self.path)
        Photo(self.id, str(self.path), digest).open()
        return digest

    def record(self, digest: str) -> Record:
        return Photo(self.id, str(self.path), digest, self.prompt, self.image_last).record()


def place(name: str, mirror: Path, downloads: Path) -> Path:
    return mirror / name if (mirror / name).exists() else downloads / name


def reached(entry: Record, folder: Path) -> Path:
    """Through a link beside the list of photos or, where the plan could make none, as a copy."""
    if entry["linked"]:
        return folder / entry["path"]
    copy = folder / "images" / f"{entry['sha256']}{Path(entry['path']).suffix}"
    with atomic(copy) as scratch:
        shutil.copyfile(entry["path"], scratch)
    return copy
