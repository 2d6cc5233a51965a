"""One run's stages without a study around them, for tests of a single result."""

from pathlib import Path

from apasi.plan.apasi_run import ApasiRun
from apasi.plan.config import load_study
from apasi.plan.specs import Plan
from apasi.records.files import file_digest
from apasi.records.photos import Photo
from studies import run_jobs


def run_of(config):
    study = load_study(config, Path("tiny.yaml"))
    return ApasiRun(Plan(Path("store"), study.mirror), study.runs["base"], None)


def made(run, spec):
    """The spec's folder, once it and what it needs are made."""
    run.plan.write()
    if not spec.done.exists():
        for done in spec.needs:
            made(run, run.plan.specs[Path(done).parent.name])
        run_jobs(spec)
    return spec.folder


def photo_of(row):
    return Photo(row["id"], row["image"], file_digest(Path(row["image"])))
