"""The `photos` stage: gets a split's photos, checks that each opens, and lists them."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from apasi.data import paper
from apasi.data.downloads import download
from apasi.errors import UserError
from apasi.plan.sources import COCO
from apasi.progress import Progress
from apasi.records.draws import generator
from apasi.records.files import Record, atomic, file_digest, write_jsonl
from apasi.records.labels import read_annotations
from apasi.records.photos import Photo
from apasi.records.spec import Spec

WORKERS = 8


def list_photos(spec: Spec) -> None:
    get: Callable[[Record, Path], Photo] = _crop if spec.settings["source"] == "demo" else _coco
    if "list" in spec.inputs:
        entries, get = paper.entries(spec), paper.photo
    elif "instances" in spec.inputs:
        entries = _drawn(spec.hints["entries"], spec.path("instances"))
    else:
        entries = spec.hints["entries"]
    progress = Progress("photos", len(entries), "photo")
    with ThreadPoolExecutor(WORKERS) as pool:
        photos = progress.over(pool.map(lambda entry: get(entry, spec.folder), entries))
        records = [{key: v for key, v in vars(photo).items() if v is not None} for photo in photos]
    write_jsonl(spec.folder / "photos.jsonl", records)


def _crop(entry: Record, folder: Path) -> Photo:
    whole = Photo(entry["id"], entry["path"], entry["sha256"]).open()
    left, top, right, bottom = entry["box"]
    box = (left * whole.width, top * whole.height, right * whole.width, bottom * whole.height)
    path = folder / "images" / f"{entry['id']}.png"
    with atomic(path) as scratch:
        whole.crop(box).save(scratch, "PNG")
    return Photo(entry["id"], str(path), file_digest(path))


def _drawn(entries: list[Record], instances: Path) -> list[Record]:
    ids = sorted({image_id for image_id, _ in read_annotations(instances, "instances")}, key=int)
    if (needed := max(entry["draw"] for entry in entries) + 1) > len(ids):
        raise UserError(
            f"{instances} labels {len(ids)} photos, and the study draws at least {needed}. "
            "List its photos in train_ids.txt and test_ids.txt beside that file."
        )
    generator("coco-small").shuffle(ids)
    return [{"id": ids[entry["draw"]]} for entry in entries]


def _coco(entry: Record, folder: Path) -> Photo:
    name = f"{int(entry['id']):012}.jpg"
    path = folder / "mirror" / name
    if not path.exists():
        path = folder / "images" / name
        _download_coco(path)
    photo = Photo(entry["id"], str(path), entry.get("sha256") or file_digest(path))
    photo.open()
    return photo


def _download_coco(path: Path) -> None:
    failures = []
    # An id does not tell which part of COCO holds the photo.
    for part in ("val2017", "train2017"):
        try:
            return download(f"{COCO}/{part}/{path.name}", path)
        except OSError as error:
            failures.append(error)
    raise UserError(
        f"Cannot download COCO's photo {path.name}: {failures[0]}\n"
        "Check the network and the id, or put the photo in coco/images of the mirror."
    )
