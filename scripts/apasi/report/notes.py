"""What a reader must know beside the scores."""

from collections import defaultdict
from pathlib import Path

from apasi.records.files import Record, read_json
from apasi.report.table import benchmarks_of

TEST = "mmbench-test"

EDITED = (
    "These are not the model's own answers: each sentence with an object that its self-check "
    "denies was taken out."
)


def notes_of(runs: Record) -> dict[str, list[str]]:
    """By benchmark. A note that only some runs have names them."""
    found: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for run, results in runs.items():
        untuned = results["iterations"][0]
        overlap = (
            read_json(Path(untuned["overlap"], "overlap.json")) if "overlap" in untuned else {}
        )
        scored = [benchmarks_of(roles) for roles in results["iterations"]]
        for benchmark in scored[0]:
            # A sheet may lack marks for a tuned model alone.
            scores = (read_json(s[benchmark] / "scores.json") for s in scored if benchmark in s)
            notes = list(dict.fromkeys(note for one in scores for note in one["notes"]))
            notes += [EDITED] * (f"{benchmark} check" in untuned)
            for note in notes + ([_shared(overlap[benchmark])] if benchmark in overlap else []):
                found[benchmark][note].append(run)
    _unmatched(runs, found)
    return {
        benchmark: [
            note if len(names) == len(runs) else f"In {which(names, runs)}: {note}"
            for note, names in notes.items()
        ]
        for benchmark, notes in found.items()
    }


def which(names: list[str], runs: Record) -> str:
    others = [name for name in runs if name not in names]
    if len(others) + 1 >= len(names) and others:
        return ", ".join(names)
    return f"all but {', '.join(others)}" if others else "all"


def _unmatched(runs: Record, found: dict[str, dict[str, list[str]]]) -> None:
    folders = [r[TEST] for run in runs.values() for r in run["iterations"] if TEST in r]
    submissions = {path.stem for folder in folders for path in Path(folder).glob("*.xlsx")}
    for name, run in runs.items() if folders else []:
        for entered in run["settings"]["evaluate"][TEST]["server_scores"].keys() - submissions:
            found[TEST][f"The score entered for {entered} belongs to no model shown."].append(name)


def _shared(counts: Record) -> str:
    return (
        f"{counts['also_trained_on']:,} of its {counts['test_photos']:,} photos are among the "
        f"{counts['train_photos']:,} training photos, by COCO id or content."
    )
