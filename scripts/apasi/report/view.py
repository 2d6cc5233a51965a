"""The `view` stage: results/<study> as a score table, a report and links into the store."""

import os
from contextlib import suppress
from pathlib import Path

from apasi.records import provenance
from apasi.records.files import link, write_text
from apasi.records.spec import Spec
from apasi.report import page
from apasi.report.notes import notes_of
from apasi.report.table import NOTES, benchmarks_of, score_rows, write_scores

SHOWN = {
    "describe": ["descriptions.jsonl"],
    "graph": ["graph.json"],
    "inject": ["pairs.jsonl", "discarded.jsonl"],
    "train": ["adapter", "training.json"],
    "overlap": ["overlap.json"],
}


def view_files(view: Spec) -> list[Path]:
    """The last is a stamp that names every result shown, so that any change makes the view anew."""
    folder = Path("results", view.settings["study"])
    return [folder / "scores.csv", folder / "report.html", folder / f".view-{view.key}"]


def clear_view(view: Spec) -> None:
    """Remove what an earlier view made, and nothing that the user has put beside it."""
    scores, report, stamp = view_files(view)
    for path in [*stamp.parent.glob(".view-*"), scores, scores.with_name(NOTES), report]:
        path.unlink(missing_ok=True)
    for folder in stamp.parent.glob("*/iter*/"):
        for path in folder.iterdir():
            if path.is_symlink() and Path(view.store).name in path.readlink().parts:
                path.unlink()
        with suppress(OSError):  # the folder still holds something
            folder.rmdir()
            folder.parent.rmdir()


def is_current(view: Spec) -> bool:
    """Snakemake alone would not notice a lost link, or a deleted result behind a finished view."""
    files = all(path.exists() for path in [*view_files(view), *map(Path, view.needs)])
    return files and all(path.is_symlink() for path in _links(view))


def _links(view: Spec) -> dict[Path, Path]:
    links: dict[Path, Path] = {}
    for run, found in view.settings["runs"].items():
        for iteration, results in enumerate(found["iterations"]):
            folder = view_files(view)[0].parent / run / f"iter{iteration}"
            for role, names in SHOWN.items():
                links |= {folder / n: Path(results[role], n) for n in names if role in results}
            for benchmark, scored in benchmarks_of(results).items():
                links[folder / f"{benchmark}.jsonl"] = scored / "judged.jsonl"
                links |= {folder / path.name: path for path in scored.glob("*.xlsx")}
            for role, result in results.items():
                if (path := Path(result, provenance.FILE)).exists():  # 0.1.0 wrote none
                    links[folder / f"{role.replace(' ', '-')}.{provenance.FILE}"] = path
    return links


def build_view(view: Spec) -> None:
    clear_view(view)
    scores, report, stamp = view_files(view)
    for path, target in _links(view).items():
        link(path, Path(os.path.relpath(target, path.parent.resolve())))
    runs = view.settings["runs"]
    rows = score_rows(runs)
    write_scores(scores, rows)
    notes, remarks = notes_of(runs), view.settings["remarks"]
    lines = [*remarks, *(f"{name}: {note}" for name, found in notes.items() for note in found)]
    write_text(scores.with_name(NOTES), "".join(f"{line}\n" for line in lines))
    write_text(report, page.render(view.settings, rows, notes))
    stamp.touch()
