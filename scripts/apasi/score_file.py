"""`apasi score`: the workflow's scorer on a file of anyone's answers."""

from pathlib import Path

import platformdirs

from apasi import jobs
from apasi.benchmarks import chair
from apasi.benchmarks.captions import read_captions
from apasi.benchmarks.stage import judge_answers
from apasi.plan import sources
from apasi.plan.config import mirror_folder
from apasi.plan.specs import Plan
from apasi.progress import log
from apasi.records.files import Record
from apasi.records.labels import read_annotations, read_objects
from apasi.records.spec import Input, Spec

OPERA_LABELS = "chair/gt_objects_opera_500.json"


def score_file(path: Path, mirror: str | None, normaliser: str) -> Record:
    answers = read_captions(path)
    plan = Plan(platformdirs.user_cache_path("apasi"), mirror_folder(mirror))
    inputs = {"vocabulary": sources.vocabulary(plan, "coco")}
    inputs |= sources.language_data(plan, normaliser)
    inputs |= _labels(plan, {answer["id"] for answer in answers})
    for download in plan.unfinished():
        jobs.run(download)
    if "objects" in inputs and normaliser != "opera":
        log.warning("The labels in %s were made with the opera normaliser.", OPERA_LABELS)
    judged = judge_answers(answers, Spec("score", 0, {"normaliser": normaliser}, inputs))
    found = chair.metrics(judged)
    values = {name: metric["value"] for name, metric in found.items()}
    bounds = {f"{name}_{end}": found[name][end] for name in found for end in ("low", "high")}
    return values | bounds | {"n": len(judged)}


def _labels(plan: Plan, ids: set[str]) -> dict[str, Input]:
    """Whichever of the mirror's labels cover most of the photos, or else val2014's."""
    covered: list[tuple[set[str], dict[str, Input]]] = []
    if file := plan.mirrored(OPERA_LABELS):
        covered.append((ids & read_objects(file).keys(), {"objects": plan.own_file(file)}))
    files = {kind: plan.mirrored(f"coco/{kind}.json") for kind in ("instances", "captions")}
    if found := {kind: file for kind, file in files.items() if file and all(files.values())}:
        labelled = {photo for k, file in found.items() for photo, _ in read_annotations(file, k)}
        covered.append((ids & labelled, {kind: plan.own_file(f) for kind, f in found.items()}))
    photos, labels = max(covered, key=lambda option: len(option[0]), default=(set(), {}))
    # A few strays among known photos are mistakes to report, not a reason for a download.
    if 2 * len(photos) >= len(ids):
        return labels
    return {kind: sources.official_coco_annotations(plan, kind, 2014) for kind in files}
