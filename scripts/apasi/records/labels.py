"""Files of labels."""

from pathlib import Path

from apasi.errors import UserError
from apasi.records.files import read_json


def read_annotations(path: Path, kind: str) -> list[tuple[str, str]]:
    """(image id, class name) from COCO's `instances`, and (image id, text) from its `captions`."""
    content = read_json(path)
    try:
        rows = content["annotations"]
        if kind == "captions":
            texts = [row["caption"] for row in rows]
        else:
            names = {int(category["id"]): category["name"] for category in content["categories"]}
            texts = [names[int(row["category_id"])].lower() for row in rows]
        ids = [str(int(row["image_id"])) for row in rows]
        return [(photo, text.strip()) for photo, text in zip(ids, texts, strict=True)]
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise UserError(
            f"{path} is not in the format of COCO's {kind} ({type(error).__name__}: {error}). "
            f"Use {kind}_val2017.json or a file of its form."
        ) from error


def read_objects(path: Path) -> dict[str, list[str]]:
    """A JSON object of each photo's id and the objects in it."""
    try:
        photos = read_json(path).items()
        return {photo: [name.strip().lower() for name in names] for photo, names in photos}
    except (AttributeError, TypeError) as error:
        raise UserError(
            f"{path} does not map each photo's id to a list of objects. Replace it."
        ) from error
