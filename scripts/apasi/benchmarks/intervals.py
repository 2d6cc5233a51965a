"""Metrics from sums of counts, with bootstrap intervals over photos."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from apasi.records.files import Record, value_digest

RESAMPLES, BATCH = 2000, 200
WHOLE = ""  # the category of all questions

# A number, or an array with one for each resample.
Number = Any
# category -> name -> number. As counts, each category has `n`, the number of its questions.
Tally = dict[str, dict[str, Number]]


def ratio(count: Number, total: Number) -> Number:
    """0 where nothing was counted."""
    return count / (total + (total == 0))


def rounded(value: Number, digits: int) -> Number:
    """As Python rounds, which differs from NumPy at some ties."""
    return np.round(value, digits) if isinstance(value, np.ndarray) else round(value, digits)


def with_intervals(
    tallies: Iterable[tuple[str, Tally]], metrics: Callable[[Tally], Tally]
) -> dict[str, dict[str, Record]]:
    """Each metric of the tallies' sum. Tallies of one photo are resampled together.

    `draws` has the metric in each resample. Those of an equal `sample` are paired.
    """
    # Summed one by one, in order, as the official scorers do: a tie can round either way.
    sums: Tally = defaultdict(lambda: defaultdict(int))
    columns: dict[tuple[str, str], dict[str, float]] = defaultdict(lambda: defaultdict(int))
    for photo, tally in tallies:
        for category, counts in tally.items():
            for name, count in counts.items():
                sums[category][name] += count
                columns[category, name][photo] += count
    drawn: Tally = defaultdict(dict)
    photos = sorted(set().union(*columns.values()))
    for (category, name), column in zip(columns, _resampled(columns.values(), photos), strict=True):
        drawn[category][name] = column
    spread, sample = metrics(dict(drawn)), value_digest(photos)

    def bounded(category: str, name: str, value: Number) -> Record:
        draws = np.where(drawn[category]["n"] > 0, spread[category][name], np.nan)
        bounds = {"value": float(value)} | interval(draws) | {"n": sums[category]["n"]}
        return bounds | {"draws": draws, "sample": sample}

    return {
        category: {name: bounded(category, name, value) for name, value in values.items()}
        for category, values in metrics(dict(sums)).items()
    }


def interval(draws: np.ndarray) -> dict[str, float]:
    """Resamples that lack a category are NaN in its draws."""
    low, high = np.nanpercentile(draws, [2.5, 97.5])
    return {"low": float(low), "high": float(high)}


def _resampled(columns: Iterable[dict[str, float]], photos: list[str]) -> np.ndarray:
    """[columns, resamples]. These are scipy's draws, without the second that it takes to load."""
    table = np.array([[column.get(photo, 0) for photo in photos] for column in columns], float)
    rng, sums = np.random.default_rng(0), []
    for _ in range(RESAMPLES // BATCH):
        draws = rng.integers(0, len(photos), (BATCH, len(photos)))
        sums.append(table @ np.array([np.bincount(d, minlength=len(photos)) for d in draws]).T)
    return np.hstack(sums)
