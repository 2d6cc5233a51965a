"""Files of labels."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from apasi.errors import UserError
from apasi.records.files import Record, read_json


@dataclass(frozen=True)
class Box:
    """One of COCO's objects, measured in shares of its photo."""

    name: str
    family: str
    spans: tuple[tuple[float, float], tuple[float, float]]  # left and right, top and bottom
    area: float  # inside its outline
    is_crowd: bool

    @property
    def extent(self) -> float:
        (left, right), (top, bottom) = self.spans
        return (right - left) * (bottom - top)


def read_annotations(path: Path, kind: str) -> list[tuple[str, str]]:
    """(image id, class name) from COCO's `instances`, and (image id, text) from its `captions`."""
    content = read_json(path)
    with _in_coco_format(path, kind):
        rows = content["annotations"]
        if kind == "captions":
            texts = [row["caption"] for row in rows]
        else:
            names = {int(category["id"]): category["name"] for category in content["categories"]}
            texts = [names[int(row["category_id"])].lower() for row in rows]
        ids = [str(int(row["image_id"])) for row in rows]
        return [(photo, text.strip()) for photo, text in zip(ids, texts, strict=True)]


def read_boxes(path: Path) -> dict[str, list[Box]]:
    """Each photo's objects, from COCO's `instances`."""
    content, found = read_json(path), defaultdict(list)
    with _in_coco_format(path, "instances"):
        classes = {int(category["id"]): category for category in content["categories"]}
        images = {int(image["id"]): image for image in content["images"]}
        for row in content["annotations"]:
            photo = int(row["image_id"])
            found[str(photo)].append(_box(row, classes[int(row["category_id"])], images[photo]))
    return dict(found)


def _box(row: Record, category: Record, image: Record) -> Box:
    (x, y, across, down), width, height = row["bbox"], image["width"], image["height"]
    return Box(
        name := category["name"].strip().lower(),
        category.get("supercategory", name),
        ((x / width, (x + across) / width), (y / height, (y + down) / height)),
        row["area"] / (width * height),
        bool(row.get("iscrowd")),
    )


@contextmanager
def _in_coco_format(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except (AttributeError, KeyError, TypeError, ValueError, ZeroDivisionError) as error:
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
