"""The photos of the APASI paper: SI-23k, SI-130k, POVID's, and those of CHAIR and PDM-H."""

from collections import Counter
from dataclasses import replace
from pathlib import Path, PurePosixPath

from apasi.data.archives import unpack
from apasi.data.entries import Entry, place
from apasi.data.transfer import download_or_explain
from apasi.errors import UserError
from apasi.plan import sources
from apasi.plan.splits import TEST2017_PHOTOS
from apasi.progress import log
from apasi.records.draws import generator
from apasi.records.files import read_json, read_jsonl, stream_jsonl, write_jsonl
from apasi.records.ids import read_ids
from apasi.records.prompts import MARKER, bare
from apasi.records.source import COCO
from apasi.records.spec import Spec


def opera(spec: Spec) -> list[Entry]:
    listing = spec.path("list")
    is_log = listing.suffix == ".jsonl"
    ids = sorted(row["image_id"] for row in read_jsonl(listing)) if is_log else read_ids(listing)
    return [coco(str(n), "val2014", f"COCO_val2014_{n:012}.jpg", spec.folder) for n in ids]


def test2017(spec: Spec) -> list[Entry]:
    """The paper does not name its photos, so they are drawn with a fixed seed."""
    path, remedy = spec.path("list"), "Use COCO's image_info_test2017.json."
    try:
        ids = sorted({int(image["id"]) for image in read_json(path)["images"]})
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(f"{path} should list `images`, each with an `id`. {remedy}") from error
    if not ids:
        raise UserError(f"{path} lists no photo. {remedy}")
    drawn = sorted(generator("test2017").sample(ids, min(TEST2017_PHOTOS, len(ids))))
    return [coco(str(n), "test2017", f"{n:012}.jpg", spec.folder) for n in drawn]


def si_23k(spec: Spec) -> list[Entry]:
    """APASI keeps LLaVA's photos and questions, and not its answers."""
    path, found, seen = spec.path("list"), [], Counter[str]()
    try:
        for row in read_json(path):
            name = PurePosixPath(row["image"].strip()).name
            question = row["conversations"][0]["value"].strip()
            seen[name] += 1  # a photo can have several questions
            entry = coco(f"{Path(name).stem}-{seen[name]}", "train2017", name, spec.folder)
            found.append(
                replace(entry, prompt=bare(question), image_last=question.endswith(MARKER))
            )
    except (AttributeError, IndexError, KeyError, TypeError) as error:
        raise UserError(
            f"{path}: entry {len(found) + 1} lacks `image` or a first turn in `conversations`. "
            "Use detail_23k.json of LLaVA-Instruct-150K."
        ) from error
    if not found:
        raise UserError(f"{path} lists no photo. Use detail_23k.json of LLaVA-Instruct-150K.")
    return found


def write_references(spec: Spec) -> None:
    """The `references` stage: LLaVA's answers, in the form of a model's descriptions."""
    path, found = spec.path("list"), []
    try:
        for photo, row in zip(stream_jsonl(spec.path("photos")), read_json(path), strict=True):
            answer = {"text": row["conversations"][1]["value"].strip(), "finished": True}
            found.append({key: photo.get(key, "") for key in ("id", "image", "prompt")} | answer)
    except (AttributeError, IndexError, KeyError, TypeError) as error:
        raise UserError(
            f"{path}: entry {len(found) + 1} has no second turn in `conversations`. "
            "Use detail_23k.json of LLaVA-Instruct-150K, or set `describe.source` to model."
        ) from error
    write_jsonl(spec.folder / "descriptions.jsonl", found)


def si_130k(spec: Spec) -> list[Entry]:
    found = si_23k(spec)
    for part in sources.VISUAL_GENOME:
        found += visual_genome(spec.folder, part)
    return found


def povid(spec: Spec) -> list[Entry]:
    """Also writes its pairs: each conversation's first exchange, where the two sides differ."""
    path, found, pairs, number = spec.path("list"), [], [], 0
    try:
        for number, row in enumerate(read_json(path), 1):
            question, chosen = (turn["value"].strip() for turn in row["conversations"][:2])
            if (rejected := row["rejected_conversations"][1]["value"].strip()) != chosen:
                name = PurePosixPath(row["image"].strip()).name
                found.append(entry := coco(f"povid-{number}", "train2014", name, spec.folder))
                asked = {"id": entry.id, "image": str(entry.path), "prompt": bare(question)}
                pairs.append(asked | {"chosen": chosen, "rejected": rejected, "finished": True})
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        raise UserError(
            f"{path}: entry {number} lacks `image`, or two turns in `conversations` and in "
            "`rejected_conversations`. Use POVID's own file."
        ) from error
    if not pairs:
        raise UserError(f"{path} holds no pair. Use POVID's own file.")
    log.info("POVID: %d pairs; %d with equal sides left out.", len(pairs), number - len(pairs))
    write_jsonl(spec.folder / "pairs.jsonl", pairs)
    return found


def coco(sample: str, part: str, name: str, folder: Path) -> Entry:
    path = place(name, folder / part, folder / "images" / part)
    return Entry(sample, path, (f"{COCO}/{part}/{name}",), f"coco/{part}")


def visual_genome(folder: Path, part: str) -> list[Entry]:
    if not (photos := place(part, folder, folder / "images")).exists():
        url, archive = sources.VISUAL_GENOME[part][0], folder / f"{part}.zip"
        log.info("Downloading %s", url)
        download_or_explain(url, archive, f"vg/{part}")
        unpack(archive, photos, lambda path: path.name if path.match("[0-9]*.jpg") else None)
        archive.unlink()
    files = sorted(photos.glob("[0-9]*.jpg"))
    usable = [path for path in files if path.stat().st_size]
    log.info("%s: %d photos; %d empty files left out.", part, len(usable), len(files) - len(usable))
    if not usable:
        raise UserError(f"{photos.resolve()} holds no photo. Unpack {part} there, or remove it.")
    return [Entry(f"vg-{path.stem}", path) for path in usable]
