"""scores.csv, and the same table for a terminal."""

import csv
import io
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from tabulate import tabulate

from apasi.errors import UserError
from apasi.records.files import Record, read_json, read_text, write_text

COLUMNS = ["run", "iteration", "benchmark", "metric", "value", "low", "high", "n"]
NOTES = "scores.notes.txt"


def benchmarks_of(results: Record) -> dict[str, Path]:
    """The score folders among an iteration's results."""
    folders = {role: Path(folder) for role, folder in sorted(results.items())}
    return {role: folder for role, folder in folders.items() if folder.parent.name == "score"}


def score_rows(runs: Record) -> list[Record]:
    rows = []
    for run, found in runs.items():
        for iteration, results in enumerate(found["iterations"]):
            for benchmark, folder in benchmarks_of(results).items():
                scores = read_json(folder / "scores.json")
                place = {"run": run, "iteration": iteration, "benchmark": benchmark}
                rows += [
                    place
                    | {"metric": metric, "n": scores["n"]}
                    | {k: v for k, v in bounds.items() if k in COLUMNS}
                    for metric, bounds in scores["metrics"].items()
                ]
    return rows


def write_scores(path: Path, rows: list[Record]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    write_text(path, text.getvalue())


def by_model(rows: list[Record]) -> dict[str, dict[tuple[str, int], Record]]:
    """benchmark -> (run, iteration) -> metric -> row"""
    tables: dict[str, dict[tuple[str, int], Record]] = defaultdict(lambda: defaultdict(dict))
    for row in rows:
        tables[row["benchmark"]][row["run"], int(row["iteration"])][row["metric"]] = row
    return tables


def as_text(folder: Path) -> str:
    reader = csv.DictReader(read_text(folder / "scores.csv").splitlines())
    if reader.fieldnames != COLUMNS:
        raise UserError(f"{folder}/scores.csv is not as a study wrote it. Delete it and run again.")
    tables: dict[tuple[str, ...], list[Record]] = defaultdict(list)
    for benchmark, models in by_model(list(reader)).items():
        for (run, iteration), metrics in models.items():
            # The notes below say whose the labels are.
            names = (name for name in metrics if "/" not in name and name != "labels")
            cells = {name: shown(name, metrics[name]["value"]) for name in names}
            place = {"benchmark": benchmark, "run": run, "iteration": iteration}
            tables[tuple(cells)].append(place | cells)
    parts = [
        tabulate(
            lines, "keys", disable_numparse=True, colglobalalign="right", colalign=["left"] * 2
        )
        for lines in tables.values()
    ]
    notes = read_text(folder / NOTES) if (folder / NOTES).exists() else ""
    return "\n\n".join(parts) + (
        f"\n\n{notes}Iteration 0 is the untuned model. "
        f"Intervals, categories, pairs and training: {folder / 'report.html'}"
    )


def shown(metric: str, value: str | float) -> str:
    """A value may be words, such as "not judged"."""
    if metric != "judge":
        with suppress(ValueError):
            return f"{float(value):.{0 if metric.startswith('n_') else 1}f}"
    return str(value)
