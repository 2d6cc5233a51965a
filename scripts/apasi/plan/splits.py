"""Which photos a study trains, tunes and tests on."""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import yaml

from apasi import WORKFLOW
from apasi.errors import UserError
from apasi.plan import sources
from apasi.plan.config import OWN
from apasi.plan.own_photos import plan_own_pairs, plan_own_photos
from apasi.plan.sources import Origin
from apasi.plan.specs import Plan
from apasi.records.draws import at_most, generator
from apasi.records.files import Record, read_text, value_digest
from apasi.records.ids import read_ids
from apasi.records.spec import Input, Spec

DEMO_FILE = WORKFLOW / "config" / "demo" / "photos.yaml"
DRAWN = {"train": range(800), "test": range(800, 1200)}
# Roughly, for the requests to a scheduler: the lists may not be downloaded yet.
PAPER_PHOTOS = {"si-23k": 23_000, "si-130k": 130_000}
POVID_PAIRS = 17_000
TEST2017_PHOTOS = 1000


@dataclass(frozen=True)
class Split:
    photos: Spec
    labels: dict[str, Input]


def plan_splits(plan: Plan, data: Record) -> dict[str, Split]:
    """`train`, `test` and, if the study asks for one, `dev`."""
    return plan.once(_splits, data)


def _splits(plan: Plan, data: Record) -> dict[str, Split]:
    if data["source"] == OWN:
        return {side: Split(spec, {}) for side, spec in plan_own_photos(plan, data).splits.items()}
    if data["source"] in PAPER_PHOTOS:
        return _paper_splits(plan, data)
    source = _Demo(plan) if data["source"] == "demo" else _Coco(plan)
    pool, test = source.entries("train"), source.entries("test")
    if data["dev"] >= len(pool):
        raise UserError(
            f"`data.dev` is {data['dev']}, which leaves none of the {len(pool)} training photos. "
            "Lower it."
        )
    held = set(generator("dev", data["seed"]).sample(range(len(pool)), data["dev"]))
    others = [entry for n, entry in enumerate(pool) if n not in held]
    entries = {
        "train": at_most(data["limit"], others, data["seed"]),
        "dev": [pool[n] for n in sorted(held)],
        "test": test,
    }
    return {
        name: Split(source.photos(name, part), source.labels)
        for name, part in entries.items()
        if part
    }


def _paper_splits(plan: Plan, data: Record) -> dict[str, Split]:
    if data["dev"]:
        raise UserError(f"`data.source: {data['source']}` has no dev split. Set `data.dev` to 0.")
    if data["limit"]:
        raise UserError(
            f"`data.source: {data['source']}` is a fixed list, which `data.limit` does not cut. "
            "Set `train.share` to train on part of its pairs."
        )
    detail, origins = sources.file(plan, sources.DETAIL), _training_origins(data["source"])
    train = _listed(plan, data["source"], detail, PAPER_PHOTOS[data["source"]], origins)
    test = _listed(plan, "opera-500", _opera(plan), 500, {"coco/val2014": sources.coco_photos(500)})
    labels = {
        k: sources.official_coco_annotations(plan, k, 2014) for k in ("instances", "captions")
    }
    return {"train": Split(train, {}), "test": Split(test, labels)}


def _training_origins(source: str) -> dict[str, Origin]:
    origins = {"coco/train2017": sources.coco_photos(PAPER_PHOTOS["si-23k"])}
    if source == "si-130k":
        origins |= {f"vg/{part}": origin for part, origin in sources.VISUAL_GENOME.items()}
    return origins


def plan_published(plan: Plan, data: Record, parquet: Input) -> Spec:
    """The authors' pairs and their photos."""
    source = "si-130k" if data["source"] == "si-130k" else "si-23k"
    origins = _training_origins(source)
    return _listed(plan, f"published {source}", parquet, PAPER_PHOTOS[source], origins)


def plan_test2017(plan: Plan) -> Spec:
    origins = {"coco/test2017": sources.coco_photos(TEST2017_PHOTOS)}
    listing = sources.unpacked(plan, sources.TEST2017)
    return _listed(plan, "test2017", listing, TEST2017_PHOTOS, origins)


def plan_extra_pairs(plan: Plan, data: Record) -> Spec | None:
    """They and their photos."""
    if data["extra_pairs"] != "povid":
        return None if data["extra_pairs"] == "none" else plan_own_pairs(plan, data)
    origins = {"coco/train2014": sources.coco_photos(POVID_PAIRS)}
    return _listed(plan, "povid", sources.file(plan, sources.POVID), POVID_PAIRS, origins)


def _opera(plan: Plan) -> Input:
    if (ids := plan.mirrored(name := "chair/opera_500_image_ids.txt")) is None:
        return sources.file(plan, sources.OPERA_LOG)
    if value_digest(read_ids(ids)) != sources.OPERA_IDS:
        plan.mirror.differs(ids, name, sources.OPERA_LOG.url)
    return plan.own_file(ids)


def _listed(
    plan: Plan, source: str, listing: Input, count: int, origins: dict[str, Origin]
) -> Spec:
    """These photos enter a key by their list, not their content, which would be 40 GB to read."""
    folders = {name: plan.mirrored(name) for name in origins}
    downloads = dict(origin for name, origin in origins.items() if not folders[name])
    hints = {"count": count, "downloads": downloads}
    spec = plan.add("photos", {"source": source}, {"list": listing}, hints)
    plan.links |= {spec.folder / Path(name).name: at for name, at in folders.items() if at}
    return spec


def _photos(plan: Plan, source: str, entries: list[Record], inputs: dict[str, Input]) -> Spec:
    """A photo enters the key by its content, so its folder can move."""
    content = [{k: v for k, v in entry.items() if k != "path"} for entry in entries]
    settings = {"source": source, "photos": value_digest(content)}
    return plan.add("photos", settings, inputs, {"entries": entries, "count": len(entries)})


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
        self.ids = {split: read_ids(file) for split, file in files.items() if file}
        listed = list(filter(None, files.values()))
        if len(self.ids) == 1:
            raise UserError(
                f"{listed[0].parent} has only one of train_ids.txt and test_ids.txt. "
                "Add the other, or remove both."
            )
        if self.ids and (shared := set(self.ids["train"]) & set(self.ids["test"])):
            raise UserError(
                f"{listed[0].parent}: {len(shared)} photos, such as {min(shared)}, are in both "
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
        else:
            spec.hints["downloads"] = dict([sources.coco_photos(len(entries))])
        return spec
