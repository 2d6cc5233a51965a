"""Questions made as POPE's were, about a study's own COCO photos. They are not the official set."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import ClassVar

from apasi.benchmarks.base import Files
from apasi.benchmarks.pope import Pope
from apasi.errors import UserError
from apasi.records.draws import generator
from apasi.records.files import Record, read_jsonl
from apasi.records.labels import read_annotations
from apasi.records.source import PhotoSet

PAIRS_A_PHOTO = 3


class PopeStyle(Pope):
    photos: ClassVar[PhotoSet | None] = None
    on_splits = True
    work = 0

    def question_files(self) -> Files:
        return {}

    def _questions(self) -> Iterator[Record]:
        objects: dict[str, set[str]] = defaultdict(set)
        for photo, name in read_annotations(self.files["instances"], "instances"):
            objects[photo].add(name)
        together: dict[str, Counter[str]] = defaultdict(Counter)
        for names in objects.values():
            for name in names:
                together[name].update(names)
        photos = [photo["id"] for photo in read_jsonl(self.files["photos"])]
        if not any(objects[photo] for photo in photos):
            raise UserError(
                f"{self.files['instances']} labels none of the photos. Use their labels."
            )
        for photo in photos:
            yield from _about(photo, objects[photo], together)

    def notes(self) -> list[str]:
        return [
            "Not the official POPE set: the questions are made from this study's COCO labels, "
            "so the scores cannot be compared with published ones.",
            *super().notes(),
        ]


def _about(photo: str, present: set[str], together: dict[str, Counter[str]]) -> Iterator[Record]:
    """Each split asks about the same present objects, and as many absent ones of its own."""
    rng, absent = generator("pope-style", photo), sorted(together.keys() - present)
    count = min(PAIRS_A_PHOTO, len(present), len(absent))
    true = rng.sample(sorted(present), count)
    false = {
        "random": rng.sample(absent, count),
        "popular": sorted(absent, key=lambda name: -together[name][name]),
        "adversarial": sorted(absent, key=lambda name: -sum(together[p][name] for p in present)),
    }
    for split, names in false.items():
        for name in true + names[:count]:
            yield {
                "id": f"{photo}/{split}/{name}",
                "photo": photo,
                "question": f"Is there {'an' if name[0] in 'aeiou' else 'a'} {name} in the image?",
                "category": split,
                "label": "yes" if name in present else "no",
            }
