"""One run's stages without a study around them, for tests of a single result."""

from pathlib import Path

from apasi import jobs
from apasi.plan.config import load_study
from apasi.plan.run import Run
from apasi.plan.specs import Plan
from apasi.records.files import file_digest
from apasi.records.photos import Photo


def run_of(config):
    study = load_study(config, Path("tiny.yaml"))
    return Run(Plan(Path("store"), study.mirror), study.runs["base"], None)


def made(run, spec):
    """The spec's folder, once it and what it needs are made."""
    run.plan.write()
    if not spec.done.exists():
        for done in spec.needs:
            made(run, run.plan.specs[Path(done).parent.name])
        if spec.stage in jobs.SHARDED:
            for shard in range(spec.hints["shards"]):
                jobs.run_shard(spec, shard, spec.hints["shards"])
            jobs.gather(spec, spec.hints["shards"])
        else:
            jobs.run(spec)
    return spec.folder


def photo_of(row):
    return Photo(row["id"], row["image"], file_digest(Path(row["image"])))
