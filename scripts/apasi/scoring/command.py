"""`apasi score`: the workflow's scorers on anyone's answers."""

import os
from pathlib import Path

import platformdirs

from apasi import benchmarks, jobs
from apasi.benchmarks.base import Benchmark
from apasi.benchmarks.mmbench import MMBench
from apasi.benchmarks.sheet import write_sheet
from apasi.errors import UserError
from apasi.plan import sources
from apasi.plan.defaults import defaults_of, schema
from apasi.plan.mirror import load_mirror
from apasi.plan.scores import plan_score
from apasi.plan.specs import Plan
from apasi.plan.triples import workbooks
from apasi.progress import log
from apasi.records import locks
from apasi.records.files import Record, write_jsonl
from apasi.records.labels import read_annotations, read_objects
from apasi.records.spec import Input
from apasi.records.tables import read_rows
from apasi.scoring.stage import scored

OPERA_LABELS = "chair/gt_objects_opera_500.json"
AS_OFFICIAL: dict[str, Record] = {
    "amber": {"parser": "exact"},  # its scorer takes answers that were reduced to Yes and No
    "vhtest": {"tags": False, "official": True},
}


def score_files(
    name: str,
    paths: list[Path],
    mirror: str | None,
    options: Record,
    judge: Record,
    records: Path | None,
    sheet_folder: Path | None = None,
) -> Record:
    """`options` and `judge` are settings of the benchmark and the judge, None where not given."""
    settings, judge = _settings(name, options), _judge(_given(judge))
    benchmark = benchmarks.load(name, settings)
    if len({path.resolve() for path in paths}) < len(paths):
        raise UserError("A file of answers is named twice. Name each once.")
    if records:
        _check_writable(records, paths)
    if sheet_folder:
        _check_sheet_folder(sheet_folder, benchmark)
    answers = {str(path): benchmark.read(path) for path in paths}
    found = [answer for part in answers.values() for answer in part]
    if not found:
        raise UserError(f"{paths[0]} holds no answers. docs/benchmarks.md describes each format.")
    if judge["model"] and (not benchmark.uses_judge or "verdicts" in found[0]):
        raise UserError(f"{paths[0]} needs no judge. Leave out --judge.")
    if options["runs"] and not judge["model"]:
        raise UserError("--runs says how often a judge is asked. Name it with --judge.")

    plan = Plan(platformdirs.user_cache_path("apasi"), load_mirror({"mirror": mirror}))
    labels = _labels(plan, benchmark, {answer["id"] for answer in found}, options)
    spec = plan_score(plan, name, settings, judge, labels)
    with locks.open_lock(plan.store / "lock") as lock:  # another command may be downloading
        locks.wait_for(lock)
        plan.write()
        for download in plan.unfinished():
            if download is not spec:
                jobs.run(download)
    rows, scores = scored(benchmarks.of_spec(spec), answers, spec)
    for note in scores["notes"] + plan.mirror.remarks():
        log.warning("%s", note)
    if records:
        write_jsonl(records, rows)
    if sheet_folder:
        sheet = write_sheet(rows, sheet_folder)
        log.warning("%s", f"The sheet is {sheet}." if sheet else "No open answer lacks a mark.")
    metrics = scores["metrics"]
    bounds = {
        f"{name}_{end}": metric[end]
        for name, metric in metrics.items()
        for end in ("low", "high")
        if "n" in metric
    }
    return {name: metric["value"] for name, metric in metrics.items()} | bounds | {"n": len(rows)}


def _given(options: Record) -> Record:
    return {key: value for key, value in options.items() if value is not None}


def _check_writable(records: Path, answers: list[Path]) -> None:
    is_input = any(records.resolve().is_relative_to(path.resolve()) for path in answers)
    if is_input or records.is_dir() or not _is_writable(records.resolve().parent):
        raise UserError(
            f"--records {records} is a folder, among the answers, or in no folder that you can "
            "write in. Name a new file."
        )


def _check_sheet_folder(folder: Path, benchmark: Benchmark) -> None:
    if not benchmark.on_triples:
        raise UserError("Only vhtest has sheets. Leave out --write-sheet.")
    if not _is_writable(folder.resolve()):
        raise UserError(f"--write-sheet {folder} is no folder that you can write in. Name one.")


def _is_writable(folder: Path) -> bool:
    """Or can be made."""
    nearest = next(filter(Path.exists, [folder, *folder.parents]))
    return nearest.is_dir() and os.access(nearest, os.W_OK)


def _judge(given: Record) -> Record:
    section = schema()["properties"]["judge"]
    if given:
        from apasi.plan.validation import checked

        checked(given, section, schema(), "The choice of a judge", "config/README.md", "judge.")
        if "model" not in given:
            raise UserError("The judge has no name. Give it with --judge.")
    return defaults_of(section) | given


def _settings(name: str, options: Record) -> Record:
    section = schema()["properties"]["evaluate"]["properties"][name]
    known = section["properties"] | ({"without_sentence": {}} if name == "chair" else {})
    for key, value in _given(options).items():
        if (part := known.get(key)) is None:
            raise UserError(f"{name} has no --{key.replace('_', '-')}. Leave it out.")
        if value not in part.get("enum", [value]):
            raise UserError(f"The --{key} of {name} is one of {', '.join(part['enum'])}.")
    return defaults_of(section) | AS_OFFICIAL.get(name, {}) | _given(options)


def _labels(plan: Plan, benchmark: Benchmark, ids: set[str], options: Record) -> dict[str, Input]:
    """Those that the answers' ids point to, where a benchmark has several sets."""
    if benchmark.on_triples:
        return workbooks(plan)
    if benchmark.on_splits:
        vocabulary = {"vocabulary": sources.vocabulary(plan, "coco")}
        return vocabulary | _chair_labels(plan, ids, benchmark.settings["normaliser"])
    if isinstance(benchmark, MMBench) and not options["version"] and (file := _mmbench(plan, ids)):
        known = [s for s in benchmark.versions.values() if Path(s.name).name == file.name]
        return {"labels": sources.file(plan, known[0]) if known else plan.own_file(file)}
    return sources.inputs(plan, benchmark.question_files())


def _mmbench(plan: Plan, ids: set[str]) -> Path | None:
    """The mirror's version whose rows differ least from the answers, if most of them agree."""
    files = sorted(folder.glob("*.tsv")) if (folder := plan.mirrored("mmbench")) else []
    names = {Path(source.name).name for source in MMBench.versions.values()}
    files.sort(key=lambda file: file.name not in names)  # the Chinese sets have the same ids
    strays = {f: len(ids ^ {row.get("index") for row in read_rows(f, ["index"])}) for f in files}
    return min((f for f in files if strays[f] < len(ids)), key=strays.__getitem__, default=None)


def _chair_labels(plan: Plan, ids: set[str], normaliser: str) -> dict[str, Input]:
    """Whichever of the mirror's labels cover most of the photos, or else val2014's."""
    covered: list[tuple[set[str], dict[str, Input]]] = []
    # OPERA's sets were made with its own normaliser, so another prefers the annotations.
    annotations = normaliser != "opera" and plan.mirrored("coco/annotations/captions_val2014.json")
    if not annotations and (file := plan.mirrored(OPERA_LABELS)):
        covered.append((ids & read_objects(file).keys(), {"objects": plan.own_file(file)}))
    files = {kind: plan.mirrored(f"coco/{kind}.json") for kind in ("instances", "captions")}
    found = {kind: file for kind, file in files.items() if file and all(files.values())}
    if found and not any(photos == ids for photos, _ in covered):
        labelled = {photo for k, file in found.items() for photo, _ in read_annotations(file, k)}
        covered.append((ids & labelled, {kind: plan.own_file(f) for kind, f in found.items()}))
    photos, labels = max(covered, key=lambda option: len(option[0]), default=(set(), {}))
    # A few strays among known photos are mistakes to report, not a reason for a download.
    if 2 * len(photos) < len(ids):
        return {kind: sources.official_coco_annotations(plan, kind, 2014) for kind in files}
    if "objects" in labels and normaliser != "opera":
        log.warning("The labels in %s were made with the opera normaliser.", OPERA_LABELS)
    return labels
