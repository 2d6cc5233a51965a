"""Which photos are copies of others, perhaps resized or saved anew."""

from dataclasses import dataclass

import numpy as np

from apasi.own.listing import Sample
from apasi.own.survey import SIDE, Survey

# Two thumbnails of one photo differ by at most this share of their contrast. Frames of a fixed
# camera can too, but they differ much in one place.
OF_CONTRAST, IN_ONE_PLACE = 0.25, 20
BLOCK = 2000  # photos compared at once


@dataclass(frozen=True)
class Copies:
    survey: Survey
    only_equal: bool  # files

    def without(self, samples: list[Sample], originals: list[Sample]) -> list[Sample]:
        kept = []
        for start in range(0, len(samples), BLOCK):
            block = samples[start : start + BLOCK]
            kept += _unlike(block, self._alike(block, originals))
        return kept

    def distinct(self, pool: list[Sample], count: int, taken: list[Sample]) -> list[Sample]:
        """The first `count` that are no copy of an earlier or a taken one."""
        chosen: list[Sample] = []
        for start in range(0, len(pool), BLOCK):
            if len(chosen) >= count:
                break
            block = self.without(pool[start : start + BLOCK], taken + chosen)
            chosen += _unlike(block, np.tril(self._alike(block, block), -1))
        return chosen[:count]

    def _alike(self, some: list[Sample], others: list[Sample]) -> np.ndarray:
        """[some, others]"""
        digests = [[sample.sha256 for sample in part] for part in (some, others)]
        if self.only_equal:
            return np.equal.outer(*(np.array(part, "S64") for part in digests))
        return alike(*map(self.survey.vectors, digests))


def alike(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    """[some, others]: whether two thumbnails are of one photo."""
    distances = some @ others.T
    distances *= -2
    distances += (some**2).sum(1)[:, None]
    distances += (others**2).sum(1)
    found = distances <= OF_CONTRAST**2 * np.minimum(_contrast(some)[:, None], _contrast(others))
    for row in np.flatnonzero(found.any(axis=1)):
        near = found[row].copy()
        found[row, near] = np.abs(others[near] - some[row]).max(axis=1) <= IN_ONE_PLACE
    return found


def _contrast(vectors: np.ndarray) -> np.ndarray:
    """The squared distance from a picture of one colour."""
    colours = vectors.reshape(len(vectors), 3, SIDE**2)
    return colours.var(axis=2).sum(axis=1) * SIDE**2


def _unlike(samples: list[Sample], likeness: np.ndarray) -> list[Sample]:
    return [samples[row] for row in np.flatnonzero(~likeness.any(axis=1))]
