"""Runs one spec. A stage is imported only when it runs, so most jobs never load torch."""

from pkgutil import resolve_name

from apasi.records.files import read_jsonl, write_jsonl
from apasi.records.spec import Spec

WHOLE = {
    "fetch": "apasi.data.downloads:fetch",
    "model": "apasi.data.downloads:fetch_model",
    "photos": "apasi.data.photos:list_photos",
    "graph": "apasi.inject.graph:build_graph",
    "train": "apasi.train.stage:train",
    "score": "apasi.benchmarks.stage:score",
    "view": "apasi.report.view:build_view",
}
# What makes a shard's records, and the file that all shards' records are gathered in.
SHARDED = {
    "features": ("apasi.stages.features:store_features", "files.jsonl"),
    "describe": ("apasi.stages.answers:answer_photos", "descriptions.jsonl"),
    "inject": ("apasi.inject.stage:inject", "pairs.jsonl"),
    "answer": ("apasi.stages.answers:answer_photos", "answers.jsonl"),
}


def run(spec: Spec) -> None:
    resolve_name(WHOLE[spec.stage])(spec)
    spec.finish()


def run_shard(spec: Spec, shard: int, shards: int) -> None:
    records = resolve_name(SHARDED[spec.stage][0])(spec, shard, shards)
    write_jsonl(spec.shard_file(shard, shards), records)


def gather(spec: Spec, shards: int) -> None:
    """Shard i of n holds items i, i + n, ..., so dealing them back restores the order."""
    parts = [read_jsonl(spec.shard_file(shard, shards)) for shard in range(shards)]
    records = [parts[n % shards][n // shards] for n in range(sum(map(len, parts)))]
    if spec.stage == "inject":
        from apasi.inject.outcome import surviving_pairs

        records = surviving_pairs(records, spec)
    write_jsonl(spec.folder / SHARDED[spec.stage][1], records)
    spec.finish()
