"""One iteration of a run in results/, and what made it."""

import os
import re
import shlex
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from apasi.errors import UserError
from apasi.records import provenance
from apasi.records.files import Record, read_json
from apasi.report.layout import RESULTS

TUNED, PAIRS = ("adapter", "weights"), ("pairs.jsonl",)
NAME = re.compile(r"iter(\d+)")


@dataclass(frozen=True)
class Iteration:
    folder: Path  # absolute, with its links unresolved

    @property
    def number(self) -> int:
        return int(self.folder.name.removeprefix("iter"))

    @property
    def run(self) -> Path:
        return self.folder.parent

    @property
    def study(self) -> Path:
        return self.run.parent

    @property
    def working_folder(self) -> Path:
        """Where the study ran. Relative paths in its results start here."""
        return self.study.parent.parent

    @property
    def name(self) -> str:
        return f"{self.study.name}-{self.run.name}-{self.folder.name}"

    @cached_property
    def tuned(self) -> Path:
        """Its adapter, or its whole weights."""
        for path in (self.folder / name for name in TUNED):
            if path.exists():
                return path
        raise UserError(
            f"{self.folder} links to a trained model that is no longer in the store. Run the "
            "study again. To move results without their store, copy them with `cp -rL`."
        )

    @property
    def store(self) -> Path | None:
        """None for a copy of the results."""
        made_in = self.tuned.resolve().parent
        return made_in.parents[1] if (made_in / "done").exists() else None

    @cached_property
    def training(self) -> Record:
        """Its provenance. 0.1.0 wrote none, and `done` has the same settings."""
        files = [self.folder / f"{stage}.{provenance.FILE}" for stage in ("train", "adapter")]
        for file in [*files, self.tuned.resolve().with_name("done")]:
            if file.exists():
                return read_json(file)
        raise UserError(
            f"Nothing says how {self.tuned} was trained. Copy its whole folder from results/, "
            f"with train.{provenance.FILE}."
        )

    def count_pairs(self) -> int:
        if not (path := self.folder / PAIRS[0]).exists():
            return 0
        with path.open("rb") as lines:
            return sum(1 for _ in lines)

    def with_earlier(self) -> list["Iteration"]:
        """Those that a copy lacks are left out."""
        every = (Iteration(self.run / f"iter{number}") for number in range(1, self.number + 1))
        return [one for one in every if _holds(one.folder, TUNED)]


def find(given: Path | None, needed: tuple[str, ...] = TUNED) -> Iteration:
    """The last iteration of the only run below `given` that holds one of `needed`."""
    path = Path(os.path.abspath((given or Path()).expanduser()))  # noqa: PTH100 (keeps links)
    if path.name in TUNED + PAIRS and NAME.fullmatch(path.parent.name):
        path = path.parent
    if not path.is_dir():
        raise UserError(f"{given} is not a folder. Name one such as {RESULTS}/STUDY/RUN.")
    below = path / RESULTS if (path / RESULTS).is_dir() else path
    folders = [below, *(one for depth in range(3) for one in below.glob("*/" * depth + "iter*"))]
    found = [Iteration(one) for one in folders if NAME.fullmatch(one.name) and _holds(one, needed)]
    last = {one.run: one for one in sorted(found, key=lambda one: one.number)}
    if not last:
        lacks = "trained model" if needed == TUNED else "pairs, which only APASI's own recipe makes"
        raise UserError(
            f"{below} holds no {lacks}. Name a finished run, as {RESULTS}/STUDY/RUN, or one of "
            "its iterations from iter1 on."
        )
    if len(last) > 1:
        choices = "".join(f"\n  {shlex.quote(os.path.relpath(run))}" for run in sorted(last))
        raise UserError(f"{below} holds {len(last)} runs. Name one of them:{choices}")
    return last.popitem()[1]


def _holds(folder: Path, names: tuple[str, ...]) -> bool:
    # A broken link counts, or an earlier iteration would be taken for the last.
    return any(os.path.lexists(folder / name) for name in names)
