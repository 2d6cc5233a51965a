"""The `photos` stage: gets a set's photos, checks that each opens, and lists them."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from apasi.data import benchmark_photos, paper, published, triple_photos
from apasi.data.entries import Entry, place
from apasi.data.own_photos import list_own
from apasi.errors import UserError
from apasi.progress import Progress
from apasi.records.draws import generator
from apasi.records.files import Record, atomic, write_jsonl
from apasi.records.labels import read_annotations
from apasi.records.photos import Photo
from apasi.records.source import COCO
from apasi.records.spec import Spec

WORKERS = 8


def list_photos(spec: Spec) -> None:
    (list_own if spec.settings["source"] in ("own", "own pairs") else _get_and_list)(spec)


def _get_and_list(spec: Spec) -> None:
    sets: dict[str, Callable[[Spec], list[Entry]]] = {
        "demo": _demo,
        "coco": _coco,
        "si-23k": paper.si_23k,
        "si-130k": paper.si_130k,
        "povid": paper.povid,
        "published si-23k": partial(published.entries, with_genome=False),
        "published si-130k": partial(published.entries, with_genome=True),
        "test2017": paper.test2017,
        "opera-500": paper.opera,
        "benchmark": benchmark_photos.entries,
        "triples": triple_photos.of_side,
        "vhtest": triple_photos.of_vhtest,
        "own triples": triple_photos.of_own_file,
    }
    entries = sets[spec.settings["source"]](spec)
    # Samples can share a photo, which two threads must not download at once.
    by_path = {entry.path: entry for entry in entries}
    progress = Progress("photos", len(by_path), "photo")
    with ThreadPoolExecutor(WORKERS) as pool:
        digests = dict(
            zip(by_path, progress.over(pool.map(Entry.digest, by_path.values())), strict=True)
        )
    write_jsonl(spec.folder / "photos.jsonl", (e.record(digests[e.path]) for e in entries))


def _demo(spec: Spec) -> list[Entry]:
    return [_crop(entry, spec.folder) for entry in spec.hints["entries"]]


def _crop(entry: Record, folder: Path) -> Entry:
    whole = Photo(entry["id"], entry["path"], entry["sha256"]).open()
    left, top, right, bottom = entry["box"]
    box = (left * whole.width, top * whole.height, right * whole.width, bottom * whole.height)
    path = folder / "images" / f"{entry['id']}.png"
    with atomic(path) as scratch:
        whole.crop(box).save(scratch, "PNG")
    return Entry(entry["id"], path)


def _coco(spec: Spec) -> list[Entry]:
    listed, found = spec.hints["entries"], []
    for entry in _drawn(listed, spec.path("instances")) if "instances" in spec.inputs else listed:
        name = f"{int(entry['id']):012}.jpg"
        path = place(name, spec.folder / "mirror", spec.folder / "images")
        # An id does not tell which part of COCO holds the photo.
        urls = tuple(f"{COCO}/{part}/{name}" for part in ("val2017", "train2017"))
        found.append(Entry(entry["id"], path, urls, "coco/images", entry.get("sha256")))
    return found


def _drawn(entries: list[Record], instances: Path) -> list[Record]:
    ids = sorted({image_id for image_id, _ in read_annotations(instances, "instances")}, key=int)
    if (needed := max(entry["draw"] for entry in entries) + 1) > len(ids):
        raise UserError(
            f"{instances} labels {len(ids)} photos, and the study draws at least {needed}. "
            "List its photos in train_ids.txt and test_ids.txt beside that file."
        )
    generator("coco-small").shuffle(ids)
    return [{"id": ids[entry["draw"]]} for entry in entries]
