"""COCO's annotation files."""

from pathlib import Path

from apasi.errors import UserError
from apasi.records.files import read_json


def read_annotations(path: Path, kind: str) -> list[tuple[str, str]]:
    """(image id, class name) for `instances`, and (image id, caption) for `captions`."""
    content = read_json(path)
    try:
        if kind == "captions":
            return [(str(row["image_id"]), row["caption"]) for row in content["annotations"]]
        names = {category["id"]: category["name"] for category in content["categories"]}
        return [(str(row["image_id"]), names[row["category_id"]]) for row in content["annotations"]]
    except (KeyError, TypeError) as error:
        raise UserError(
            f"{path} is not in the format of COCO's {kind} ({type(error).__name__}: {error}). "
            f"Use {kind}_val2017.json or a file of its form."
        ) from error
