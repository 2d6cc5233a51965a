"""What a detector knows, and what it found."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from apasi.records.files import read_jsonl
from apasi.records.names import NO_LETTER, tidy
from apasi.records.own_labels import Labels

MODEL_LABELLED = "model-labelled"
UNNAMED = re.compile(r"label \d+")  # transformers' stand-in for a name
# COCO numbered these, and labelled none. DETR's config names them, though it has never seen one.
NEVER_LABELLED = {
    12: "street sign",
    26: "hat",
    29: "shoe",
    30: "eye glasses",
    45: "plate",
    66: "mirror",
    68: "window",
    69: "desk",
    71: "door",
    83: "blender",
    91: "hair brush",
}


def classes_of(id2label: Mapping[Any, Any]) -> dict[int, str]:
    """The objects that a detector can find, by their numbers in its config."""
    names = {int(number): tidy(str(name)) for number, name in id2label.items()}
    unseen = names.items() & NEVER_LABELLED.items()
    is_coco = len(unseen) > len(NEVER_LABELLED) / 2
    return {
        number: name
        for number, name in sorted(names.items())
        if name and not (UNNAMED.fullmatch(name) or NO_LETTER.fullmatch(name))
        if not (is_coco and number in NEVER_LABELLED)
    }


def read_detections(path: Path, threshold: float) -> Labels:
    rows = read_jsonl(path)
    found = {
        row["id"]: [name for name, confidence in row["objects"].items() if confidence >= threshold]
        for row in rows
    }
    return Labels(found, sorted(rows[0]["objects"]))
