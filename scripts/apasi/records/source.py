"""Published data: its name in a mirror, and where it comes from otherwise."""

from dataclasses import dataclass

GITHUB = "https://raw.githubusercontent.com"
HUB_DATA = "https://huggingface.co/datasets"
COCO = "http://images.cocodataset.org"


@dataclass(frozen=True)
class Source:
    name: str
    url: str
    checksum: str | None = None  # SHA-256, or "md5:" and its digits; None where none is published
    page: str | None = None  # where a person can get it if the address refuses programs


@dataclass(frozen=True)
class Packed:
    """A file, or a folder of files, inside an archive."""

    name: str
    archive: Source
    members: tuple[str, ...]  # the ends of their paths there
    checksum: str | None = None  # of the file, or `Digests.of_folder` of the members


@dataclass(frozen=True)
class PhotoSet:
    name: str
    origin: Source | str  # an archive, or the address of a folder that serves each photo


VAL2014 = PhotoSet("coco/val2014", f"{COCO}/val2014")
