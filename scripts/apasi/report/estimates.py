"""A model's scores with their resamples: over seeds, and as paired differences."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import fmean, stdev
from typing import Self

import numpy as np

from apasi.benchmarks.intervals import RESAMPLES, WHOLE, interval, ratio, with_intervals
from apasi.records.draws import generator
from apasi.records.files import Record, read_json, read_jsonl

NOT_RUN = "not run"
# One number for each photo of an analysis.
OF_PHOTO = {
    "logps": lambda row: row["chosen"] - row["rejected"],
    "pdm": lambda row: fmean(row["distances"]),
}


@dataclass(frozen=True)
class Estimate:
    value: float
    draws: np.ndarray | None = None  # None for a score that a server gave
    sample: str | None = None  # names the photos; draws of one sample are paired
    seeds: int = 1

    @property
    def bounds(self) -> tuple[float, float] | None:
        if self.draws is None:
            return None
        found = interval(self.draws)
        return found["low"], found["high"]

    def minus(self, other: Self) -> "Estimate":
        """Without an interval if the two were scored on different photos."""
        if self.draws is None or other.draws is None or self.sample != other.sample:
            return Estimate(self.value - other.value)
        return Estimate(self.value - other.value, self.draws - other.draws, self.sample, self.seeds)


def over_seeds(estimates: list[Estimate], name: str) -> Estimate:
    """Their mean. Each resample of the photos is moved by a draw of the mean's error over seeds,
    which follows Student's t: resampling two or three seeds would make far too little of it."""
    values, count = [estimate.value for estimate in estimates], len(estimates)
    draws = [estimate.draws for estimate in estimates if estimate.draws is not None]
    if count == 1:
        return estimates[0]
    if len(draws) < count:
        return Estimate(fmean(values), seeds=count)
    rng = np.random.default_rng(generator("seeds", name).getrandbits(32))
    error = rng.standard_t(count - 1, RESAMPLES) * stdev(values) / count**0.5
    return Estimate(fmean(values), np.mean(draws, axis=0) + error, estimates[0].sample, count)


class Results:
    """A row is a run's `group` of seeds `at` one iteration, with any results of its `own`."""

    def __init__(self, runs: Record) -> None:
        self.runs = runs
        self._scores = cache(lambda folder: read_json(Path(folder, "scores.json")))
        self.records = cache(lambda folder, name: read_jsonl(Path(folder, f"{name}.jsonl")))

    def metrics(self, folder: str) -> Record:
        return self._scores(folder)["metrics"]

    def notes(self, folder: str) -> list[str]:
        return self._scores(folder)["notes"]

    def seeds(self, row: Record) -> list[Record]:
        """Each seed's folders by role."""
        runs = (run for run in self.runs.values() if run["group"] == row["group"])
        return [run["iterations"][row["at"]] | row["own"] for run in runs]

    def of(self, row: Record | None, column: Record, among: Record | None = None) -> Estimate | str:
        """Or why there is none. An analysis covers the photos that the rows `among` share."""
        if row is None:
            return NOT_RUN
        benchmark = column["benchmark"] + row.get("suffix", "")
        if benchmark in OF_PHOTO:
            return self._analysis(row, benchmark, among or {})
        # Seeds share the untuned model.
        folders = list(dict.fromkeys(roles.get(benchmark) for roles in self.seeds(row)))
        found = [
            self._stored(folder, column["metric"]) if folder else NOT_RUN for folder in folders
        ]
        estimates = [estimate for estimate in found if isinstance(estimate, Estimate)]
        if len(estimates) < len(found):
            return next(why for why in found if isinstance(why, str))
        return over_seeds(estimates, str(folders))

    def change(self, row: Record | None, column: Record) -> Estimate | None:
        """From the row's own untuned model."""
        if row is None or not (row["at"] or row["own"]):
            return None
        return self.gap(row, untuned(row), column)

    def gap(self, row: Record | None, other: Record | None, column: Record) -> Estimate | None:
        after, before = self.of(row, column), self.of(other, column)
        return None if isinstance(after, str) or isinstance(before, str) else after.minus(before)

    def _stored(self, folder: str, name: str) -> Estimate | str:
        metrics = self.metrics(folder)
        # A benchmark that was not judged has no categories.
        metric = metrics.get(name) or metrics.get(name.partition("/")[0], {})
        if isinstance(metric.get("value"), str):
            return metric["value"]
        if name not in metrics:
            return NOT_RUN
        if "sample" not in metric:
            return Estimate(metric["value"])
        with np.load(Path(folder, "draws.npz")) as draws:
            return Estimate(metric["value"], draws[name], metric["sample"])

    def _analysis(self, row: Record, kind: str, among: Record) -> Estimate | str:
        def by_photo(one: Record) -> Record:
            return {r["id"]: OF_PHOTO[kind](r) for r in self.records(one["own"][kind], kind)}

        values = by_photo(row)
        shared = set(values).intersection(*map(by_photo, filter(None, among.values())))
        if not shared:
            return "no photo in common"
        found = with_intervals(
            ((photo, {WHOLE: {"n": 1, "sum": values[photo]}}) for photo in sorted(shared)),
            lambda sums: {WHOLE: {"mean": ratio(sums[WHOLE]["sum"], sums[WHOLE]["n"])}},
        )[WHOLE]["mean"]
        return Estimate(found["value"], found["draws"], found["sample"])


def untuned(row: Record) -> Record:
    return row | {"at": 0, "own": {}}


def in_words(estimate: Estimate, signed: bool = False, digits: int = 1) -> tuple[str, str]:
    """The value, and its interval if it has one."""

    def number(value: float) -> str:
        return f"{value:{'+' * signed}z.{digits}f}"

    bounds = estimate.bounds
    return number(estimate.value), f"({number(bounds[0])}, {number(bounds[1])})" if bounds else ""
