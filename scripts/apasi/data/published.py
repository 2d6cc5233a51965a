"""The authors' Parquet as pairs and their photos."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

from apasi.data import paper
from apasi.data.entries import Entry
from apasi.errors import UserError
from apasi.inject.outcome import Discard, as_record, write_kept
from apasi.plan import sources
from apasi.records.files import Record
from apasi.records.prompts import bare
from apasi.records.spec import Spec

COCO_NAME = re.compile(r"\d{12}\.jpg")
PART_OF_A_SET = re.compile(r"-\d+-of-\d+")
REMEDY = "Set `published.pairs` to a Parquet file of the authors' SI data set."


def entries(spec: Spec, with_genome: bool) -> list[Entry]:
    """Also writes the pairs."""
    parts = sources.VISUAL_GENOME if with_genome else {}
    genome = {e.path.name: e for part in parts for e in paper.visual_genome(spec.folder, part)}
    found: list[Entry] = []
    none = f"{spec.path('list').resolve()} holds no pair whose sides differ. {REMEDY}"
    write_kept("pairs", _records(spec, genome, found), spec.folder, lambda _: none)
    return found


def _records(spec: Spec, genome: dict[str, Entry], found: list[Entry]) -> Iterator[Record]:
    """`found` is given the photo of each pair."""
    seen = Counter[str]()
    for where, name, sides in _rows(spec.path("list")):
        seen[name] += 1
        if COCO_NAME.fullmatch(name):
            entry = paper.coco(f"{Path(name).stem}-{seen[name]}", "train2017", name, spec.folder)
        elif name in genome:
            entry = genome[name]
            entry = replace(entry, id=f"{entry.id}-{seen[name]}") if seen[name] > 1 else entry
        else:
            raise UserError(
                f"{where} names the photo {name!r}, which is not one of COCO's train2017 or of "
                "this run's Visual Genome. For SI-130k's pairs, set `data.source` to si-130k."
            )
        if sides["chosen"] == sides["rejected"]:
            yield as_record(entry.id, Discard.UNCHANGED)
        else:
            found.append(entry)
            photo = {"id": entry.id, "image": str(entry.path)}
            yield photo | sides | {"finished": True, "injections": []}


def _rows(path: Path) -> Iterator[tuple[str, str, Record]]:
    """Each row's place, its photo's file name, and its prompt and answers."""
    import pyarrow
    import pyarrow.parquet

    for file in _files(path):
        where = named = str(file.resolve())
        try:
            # In batches, since `text` also holds a log-probability for every token.
            with pyarrow.parquet.ParquetFile(file) as table:
                batches = table.iter_batches(1000, columns=["text", "image_path"])
                for number, row in enumerate((r for b in batches for r in b.to_pylist()), 1):
                    where, text = f"Row {number} of {named}", json.loads(row["text"])
                    sides = {side: text[side].strip() for side in ("chosen", "rejected")}
                    name = PurePosixPath(row["image_path"].strip()).name
                    yield where, name, {"prompt": bare(text["question"])} | sides
        except (pyarrow.ArrowException, OSError) as error:
            raise UserError(f"Cannot read {named} as Parquet: {error} {REMEDY}") from error
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise UserError(
                f"{where} lacks `image_path`, or a `text` that is JSON with `question`, `chosen` "
                f"and `rejected`. {REMEDY}"
            ) from error


def _files(path: Path) -> list[Path]:
    """The authors publish two sets, which must not be trained on as one."""
    files = [path] if path.is_file() else sorted(path.rglob("*.parquet"))
    if not files:
        raise UserError(f"There is no Parquet file at {path.resolve()}. {REMEDY}")
    if len({PART_OF_A_SET.sub("", str(file)) for file in files}) > 1:
        raise UserError(
            f"{path.resolve()} holds several sets of pairs: "
            f"{', '.join(str(file.relative_to(path)) for file in files)}. "
            "Add the file or folder of one of them to `published.pairs`, after a slash."
        )
    return files
