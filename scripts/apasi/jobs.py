"""Runs one spec. A stage is imported only when it runs, so most jobs never load torch."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, zip_longest
from pathlib import Path

from apasi.errors import UserError
from apasi.inject.outcome import write_outcome
from apasi.processes import imported
from apasi.records import locks
from apasi.records.files import Record, file_digest, parse_json, remove_unfinished, write_jsonl
from apasi.records.provenance import recorded, write_provenance
from apasi.records.spec import Spec

WHOLE = {
    "fetch": "apasi.data.downloads:fetch",
    "model": "apasi.data.hub:fetch_snapshot",
    "photos": "apasi.data.photos:list_photos",
    "image": "apasi.cluster.image:make_image",
    "graph": "apasi.inject.graph:build_graph",
    "references": "apasi.data.paper:write_references",
    "swap": "apasi.inject.words:swap",
    "edit": "apasi.check.checklists:write_checklists",
    "triples": "apasi.data.triples:list_triples",
    "examples": "apasi.gvf.examples:write_examples",
    "adapter": "apasi.train.published:convert",
    "train": "apasi.train.launcher:train",
    "questions": "apasi.scoring.stage:list_questions",
    "score": "apasi.scoring.stage:score",
    "overlap": "apasi.data.overlap:count_overlap",
    "view": "apasi.report.view:build_view",
}
# What makes a shard's records, and the file that all shards' records are gathered in.
SHARDED = {
    "features": ("apasi.stages.features:store_features", "files.jsonl"),
    "describe": ("apasi.stages.answers:answer_photos", "descriptions.jsonl"),
    "inject": ("apasi.inject.stage:inject", "pairs.jsonl"),
    "check": ("apasi.check.stage:check", "checked.jsonl"),
    "answer": ("apasi.stages.answers:answer_photos", "answers.jsonl"),
    "logps": ("apasi.stages.logps:pair_logps", "logps.jsonl"),
    "pdm": ("apasi.stages.pdm:distances", "pdm.jsonl"),
    "detect": ("apasi.stages.detect:detect_objects", "objects.jsonl"),
}
BYTES_A_BLOCK = 2**20


def run(spec: Spec) -> None:
    with _claimed(spec):
        with recorded(spec, "all"):
            imported(WHOLE[spec.stage])(spec)
        _finish(spec)


def run_shard(spec: Spec, shard: int, shards: int) -> None:
    with _claimed(spec, shards**2 + shard), recorded(spec, f"shard {shard} of {shards}"):
        records = imported(SHARDED[spec.stage][0])(spec, shard, shards)
        write_jsonl(spec.shard_file(shard, shards), records)


def gather(spec: Spec, shards: int) -> None:
    with _claimed(spec):
        # Another working folder on the same store may have made it, and built on it, meanwhile.
        if not (result := spec.folder / SHARDED[spec.stage][1]).exists():
            if spec.stage == "inject":
                write_outcome(_joined(spec, shards), spec)
            elif spec.stage == "check":
                imported("apasi.check.outcome:write_checked")(
                    partial(_joined, spec, shards), spec.folder
                )
            else:
                write_jsonl(result, _joined(spec, shards))
        _finish(spec)


def _joined(spec: Spec, shards: int) -> Iterable[Record]:
    """Shard i of n holds items i, i + n, ..., so dealing them back restores the order."""
    parts = [_in_shard(spec.shard_file(shard, shards)) for shard in range(shards)]
    if "questions" in spec.inputs:
        return sorted(chain(*parts), key=lambda record: record["id"])
    return (record for turn in zip_longest(*parts) for record in turn if record is not None)


def _in_shard(path: Path) -> Iterator[Record]:
    """It is closed between blocks, since there can be more shards than a process may have open."""
    place = 0
    while True:
        with path.open("rb") as file:
            file.seek(place)
            lines, place = file.readlines(BYTES_A_BLOCK), file.tell()
        if not lines:
            return
        yield from (parse_json(line.decode(), path) for line in lines)


@contextmanager
def _claimed(spec: Spec, part: int = 0) -> Iterator[None]:
    with locks.open_lock(spec.lock) as lock:
        if not locks.take(lock, part):
            raise UserError(
                f"Another job is writing {spec.folder}, so this one stopped. "
                "Wait for it or cancel it, and then run again."
            )
        _check_inputs(spec)
        yield


def _check_inputs(spec: Spec) -> None:
    """Otherwise a result of the new content would be stored under the old content's key."""
    for item in spec.inputs.values():
        path = Path(item.path)
        if (
            item.identity
            and not item.made_in
            and path.is_file()
            and file_digest(path, like=item.identity) != item.identity
        ):
            raise UserError(f"{path} changed after the run was planned. Start the run again.")


def _finish(spec: Spec) -> None:
    write_provenance(spec)
    remove_unfinished(spec.folder)
    shutil.rmtree(spec.work, ignore_errors=True)
    spec.finish()
