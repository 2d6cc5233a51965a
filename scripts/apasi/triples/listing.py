"""Where the images of the user's file are."""

import os
from pathlib import Path

from PIL import Image

from apasi.records.cells import Row


def located(photo: str, row: Row) -> Path:
    # Unlike pathlib's, these do not raise on a text that can be no path.
    path = os.path.join(row.file.parent, os.path.expanduser(photo))  # noqa: PTH111, PTH118
    if not os.path.isfile(path):  # noqa: PTH113
        raise row.refused(
            f"there is no file {path!r:.300}. Give the image's path, either absolute or from "
            "this file's folder."
        )
    return Path(path)


def check_opens(path: Path, row: Row) -> None:
    """By its header. The `photos` stage decodes it whole."""
    try:
        Image.open(path).close()
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise row.refused(
            f"cannot read {path} as an image ({type(error).__name__}). "
            "Save it as PNG or JPEG, or delete the row."
        ) from error
