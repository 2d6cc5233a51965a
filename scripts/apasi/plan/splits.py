"""Which photos a study trains, tunes and tests on."""

import re
from collections import Counter
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import dropwhile
from pathlib import Path

import yaml

from apasi.errors import UserError
from apasi.plan import sources
from apasi.plan.config import WORKFLOW
from apasi.plan.specs import Plan
from apasi.records.draws import generator
from apasi.records.files import Record, read_text, value_digest
from apasi.records.spec import Input, Spec

DEMO_FILE = WORKFLOW / "config" / "demo" / "photos.yaml"
NOT_AN_ID = re.compile(r"\s*#.*|\D*")
DRAWN = {"train": range(800), "test": range(800, 1200)}


@dataclass(frozen=True)
class Split:
    photos: Spec
    labels: dict[str, Input]


def plan_splits(plan: Plan, data: Record) -> dict[str, Split]:
    """`train`, `test` and, if the study asks for one, `dev`."""
    source = _Demo(plan) if data["source"] == "demo" else _Coco(plan)
    pool, test = source.entries("train"), source.entries("test")
    if data["dev"] >= len(pool):
        raise UserError(
            f"`data.dev` is {data['dev']}, which leaves none of the {len(pool)} training photos. "
            "Lower it."
        )
    held = set(generator("dev", data["seed"]).sample(range(len(pool)), data["dev"]))
    entries = {
        "train": [entry for n, entry in enumerate(pool) if n not in held],
        "dev": [pool[n] for n in sorted(held)],
        "test": test,
    }
    return {
        name: Split(source.photos(name, part), source.labels)
        for name, part in entries.items()
        if part
    }


def _photos(plan: Plan, source: str, entries: list[Record], inputs: dict[str, Input]) -> Spec:
    """A photo enters the key by its content, so its folder can move."""
    content = [{k: v for k, v in entry.items() if k != "path"} for entry in entries]
    settings = {"source": source, "photos": value_digest(content)}
    return plan.add("photos", settings, inputs, {"entries": entries})


class _Demo:
    """Trains on crops of the photos inside scikit-image and scikit-learn; tests on them whole."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.listing = yaml.safe_load(read_text(DEMO_FILE))
        self.labels = {"objects": plan.own_file(DEMO_FILE.with_name("labels.json"))}

    def entries(self, split: str) -> list[Record]:
        paths = {name: _packaged(photo["file"]) for name, photo in self.listing["photos"].items()}
        return [
            {"id": name, "path": str(path), "sha256": self.plan.digests.of_file(path)}
            for name, path in paths.items()
        ]

    def photos(self, split: str, entries: list[Record]) -> Spec:
        crops = self.listing["crops"] if split == "train" else {"whole": [0, 0, 1, 1]}
        cropped = [
            entry | {"id": f"{entry['id']}/{crop}", "box": box}
            for entry in entries
            for crop, box in crops.items()
        ]
        return _photos(self.plan, "demo", cropped, {})


def _packaged(file: str) -> Path:
    package, name = file.split("/", 1)
    found = find_spec(package)
    if found is None or found.origin is None:
        raise UserError(
            "The demo's photos come with scikit-image and scikit-learn, "
            f"and `{package}` is not installed. Run `pip install scikit-image scikit-learn`."
        )
    return Path(found.origin).parent / name


class _Coco:
    """The photos that the mirror lists or, without lists, a fixed draw from val2017."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.images = plan.mirrored("coco/images")
        files = {split: plan.mirrored(f"coco/{split}_ids.txt") for split in DRAWN}
        self.ids = {split: _read_ids(file) for split, file in files.items() if file}
        if len(self.ids) == 1:
            raise UserError(
                f"{plan.mirror}/coco has only one of train_ids.txt and test_ids.txt. "
                "Add the other, or remove both."
            )
        if self.ids and (shared := set(self.ids["train"]) & set(self.ids["test"])):
            raise UserError(
                f"{plan.mirror}/coco: {len(shared)} photos, such as {min(shared)}, are in both "
                "train_ids.txt and test_ids.txt. Keep each in one list."
            )
        self.labels = {
            kind: sources.coco_annotations(plan, kind, 2017) for kind in ("instances", "captions")
        }

    def entries(self, split: str) -> list[Record]:
        if not self.ids:
            return [{"id": f"draw-{place}", "draw": place} for place in DRAWN[split]]
        entries = []
        for coco_id in self.ids[split]:
            entry = {"id": str(coco_id)}
            if self.images and (path := self.images / f"{coco_id:012}.jpg").exists():
                entry["sha256"] = self.plan.digests.of_file(path)
            entries.append(entry)
        return entries

    def photos(self, split: str, entries: list[Record]) -> Spec:
        inputs = {}
        if "draw" in entries[0]:
            inputs["instances"] = self.labels["instances"]
            if self.images:
                digest = self.plan.digests.of_folder(self.images, "*.jpg")
                inputs["images"] = Input(str(self.images), digest)
        spec = _photos(self.plan, "coco", entries, inputs)
        if self.images:
            self.plan.links[spec.folder / "mirror"] = self.images
        return spec


def _read_ids(file: Path) -> list[int]:
    lines = dropwhile(NOT_AN_ID.fullmatch, read_text(file).splitlines())  # a title or a header
    words = re.findall(r"[^\s,;\"]+", " ".join(lines))
    if bad := [word for word in words if not word.isdecimal()]:
        raise UserError(f"{file}: {bad[0]!r} is not a COCO image id. List one number a line.")
    ids = Counter(map(int, words))
    if not ids:
        raise UserError(f"{file} lists no photo. List one COCO image id a line.")
    if repeated := [coco_id for coco_id, count in ids.items() if count > 1]:
        raise UserError(f"{file} lists {repeated[0]} more than once. Keep one of them.")
    return sorted(ids)
