"""Which files results/<study> holds. A launch reads this, so it imports nothing slow."""

from contextlib import suppress
from pathlib import Path

from apasi.plan.models import trained_part
from apasi.records import provenance
from apasi.records.files import read_json, read_text
from apasi.records.spec import Spec
from apasi.report.table import NOTES, benchmarks_of

RESULTS = Path("results")
REMEMBERED = ".targets"
SHOWN = {
    "describe": ["descriptions.jsonl"],
    "graph": ["graph.json"],
    "inject": ["pairs.jsonl", "discarded.jsonl"],
    "pairs": ["pairs.jsonl"],
    "check": ["checked.jsonl", "cut.json"],
    "edit": ["checklists.jsonl", "discarded.jsonl"],
    "examples": ["examples.jsonl"],
    "train": ["training.json"],
    "adapter": ["adapter"],
    "overlap": ["overlap.json"],
}


def folder_of(view: Spec) -> Path:
    return RESULTS / view.settings["study"]


def view_files(view: Spec) -> list[Path]:
    """The last is a stamp that names every result shown, so that any change makes the view anew."""
    folder = folder_of(view)
    return [folder / "scores.csv", folder / "report.html", folder / f".view-{view.key}"]


def target_files(folder: Path, target: str) -> list[Path]:
    if target.startswith("figure"):
        return [folder / "figures" / f"{target}.{suffix}" for suffix in ("png", "pdf")]
    return [folder / "tables" / f"{target}.{suffix}" for suffix in ("csv", "md", "tex")]


def shown_before(study: str) -> list[str]:
    return read_json(path) if (path := RESULTS / study / REMEMBERED).exists() else []


def contents(view: Spec) -> set[str]:
    """What its stamp holds: each result that it shows, and in which place."""
    return set(view.needs) | {
        f"{run} {number} {role} {folder}"
        for run, shown in view.settings["runs"].items()
        for number, results in enumerate(shown["iterations"])
        for role, folder in results.items()
    }


def clear_outdated(view: Spec) -> None:
    """If a run fails, the scores of other settings must not pass for its own.

    A view that this one only adds to can stay meanwhile.
    """
    shown = [set(read_text(stamp).splitlines()) for stamp in folder_of(view).glob(".view-*")]
    if not view_files(view)[-1].exists() and not any(
        one and one <= contents(view) for one in shown
    ):
        clear_view(view)


def clear_view(view: Spec) -> None:
    """Remove what an earlier view made, and nothing that the user has put beside it."""
    scores, report, stamp = view_files(view)
    drawn = [
        p for name in shown_before(view.settings["study"]) for p in target_files(stamp.parent, name)
    ]
    for path in [*stamp.parent.glob(".view-*"), scores, scores.with_name(NOTES), report, *drawn]:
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
    drawn = [p for name in view.settings["targets"] for p in target_files(folder_of(view), name)]
    files = all(path.exists() for path in [*view_files(view), *drawn, *map(Path, view.needs)])
    return files and all(path.is_symlink() for path in links(view))


def links(view: Spec) -> dict[Path, Path]:
    found: dict[Path, Path] = {}
    for run, shown in view.settings["runs"].items():
        for iteration, results in enumerate(shown["iterations"]):
            folder = folder_of(view) / run / f"iter{iteration}"
            for role, names in SHOWN.items():
                found |= {folder / n: Path(results[role], n) for n in names if role in results}
            if "train" in results:
                part = trained_part(shown["settings"].get("finetune", {}))
                found[folder / part] = Path(results["train"], part)
            for benchmark, scored in benchmarks_of(results).items():
                found[folder / f"{benchmark}.jsonl"] = scored / "judged.jsonl"
                if check := results.get(f"{benchmark} check"):
                    found[folder / f"{benchmark}.doubts.jsonl"] = Path(check, "checked.jsonl")
                found |= {folder / path.name: path for path in scored.glob("*.xlsx")}
            for role, result in results.items():
                if (path := Path(result, provenance.FILE)).exists():  # 0.1.0 wrote none
                    found[folder / f"{role.replace(' ', '-')}.{provenance.FILE}"] = path
    return found
