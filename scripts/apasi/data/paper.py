"""The photos of the APASI paper: SI-23k, SI-130k, and the 500 that CHAIR is scored on."""

import zipfile
from collections import Counter
from pathlib import Path, PurePosixPath

from apasi.data.downloads import download_or_explain
from apasi.errors import UserError
from apasi.plan import sources
from apasi.progress import log
from apasi.records.files import Record, atomic, file_digest, read_json, read_jsonl
from apasi.records.ids import read_ids
from apasi.records.photos import Photo
from apasi.records.spec import Spec


def entries(spec: Spec) -> list[Record]:
    """Each has the `part` of its data set, which is also the name of the mirror's folder."""
    listing, source = spec.path("list"), spec.settings["source"]
    if source == "opera-500":
        is_log = listing.suffix == ".jsonl"
        ids = (
            sorted(row["image_id"] for row in read_jsonl(listing)) if is_log else read_ids(listing)
        )
        return [{"id": str(n), "part": "val2014", "name": f"COCO_val2014_{n:012}.jpg"} for n in ids]
    found = _detail(listing)
    for part in sources.VISUAL_GENOME if source == "si-130k" else []:
        found += _visual_genome(spec.folder, part)
    return found


def photo(entry: Record, folder: Path) -> Photo:
    part, name = entry["part"], entry["name"]
    path = folder / part / name
    if not path.exists():
        path = folder / "images" / part / name
    if not path.exists():
        download_or_explain(f"{sources.COCO}/{part}/{name}", path, f"coco/{part}/{name}")
    found = Photo(entry["id"], str(path), file_digest(path), entry.get("prompt"))
    found.open()
    return found


def _detail(path: Path) -> list[Record]:
    """APASI keeps LLaVA's photos and questions, and not its answers."""
    found, seen = [], Counter[str]()
    try:
        for row in read_json(path):
            name = PurePosixPath(row["image"].strip()).name
            prompt = row["conversations"][0]["value"].replace("<image>", "").strip()
            seen[name] += 1
            sample = f"{Path(name).stem}-{seen[name]}"  # a photo can have several questions
            found.append({"id": sample, "part": "train2017", "name": name, "prompt": prompt})
    except (AttributeError, IndexError, KeyError, TypeError) as error:
        raise UserError(
            f"{path}: entry {len(found) + 1} lacks `image` or a first turn in `conversations`. "
            "Use detail_23k.json of LLaVA-Instruct-150K."
        ) from error
    if not found:
        raise UserError(f"{path} lists no photo. Use detail_23k.json of LLaVA-Instruct-150K.")
    return found


def _visual_genome(folder: Path, part: str) -> list[Record]:
    photos = folder / part
    if not photos.exists() and not (photos := folder / "images" / part).exists():
        url, archive = sources.VISUAL_GENOME[part][0], folder / f"{part}.zip"
        log.info("Downloading %s", url)
        download_or_explain(url, archive, f"vg/{part}")
        with atomic(photos) as scratch, zipfile.ZipFile(archive) as packed:
            scratch.mkdir()
            for member in (name for name in packed.namelist() if name.endswith(".jpg")):
                (scratch / PurePosixPath(member).name).write_bytes(packed.read(member))
        archive.unlink()
    files = sorted(photos.glob("[0-9]*.jpg"))
    usable = [path for path in files if path.stat().st_size]
    log.info("%s: %d photos; %d empty files left out.", part, len(usable), len(files) - len(usable))
    if not usable:
        raise UserError(f"{photos.resolve()} holds no photo. Unpack {part} there, or remove it.")
    return [{"id": f"vg-{path.stem}", "part": part, "name": path.name} for path in usable]
