"""A photo of a study, and how it is opened."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from apasi.errors import UserError
from apasi.records import pixels
from apasi.records.files import Record, read_jsonl


@dataclass(frozen=True)
class Photo:
    id: str
    image: str
    sha256: str
    prompt: str | None = None  # where the data set has one for each photo
    image_last: bool = False  # the data set puts the photo after that prompt
    is_own: bool = False  # the user's, so that no paper's protocol says how to decode it

    def record(self) -> Record:
        return {key: value for key, value in vars(self).items() if value}

    def open(self) -> Image.Image:
        try:
            content = Path(self.image).read_bytes()
            image = (pixels.as_a_viewer_shows if self.is_own else pixels.as_in_the_papers)(content)
        except Exception as error:  # each decoder has errors of its own
            raise UserError(
                f"Cannot read the photo {Path(self.image).resolve()} ({type(error).__name__}). "
                "Replace it, or leave it out of the study. If it has moved, run the study again "
                "with its new place."
            ) from error
        # Otherwise results of the new content would be stored under the old content's key.
        if hashlib.sha256(content).hexdigest() != self.sha256:
            raise UserError(
                f"The photo {Path(self.image).resolve()} changed after the run was planned. "
                "Start the run again. If this persists, restore the photo: the paper's data sets "
                "must not change."
            )
        return image


def read_photos(path: Path) -> list[Photo]:
    return [Photo(**record) for record in read_jsonl(path)]
