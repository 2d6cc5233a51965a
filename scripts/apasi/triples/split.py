"""Holds out whole images, as near to a share of each type's rows as they allow."""

from random import Random

import numpy as np

from apasi.records.draws import generator
from apasi.records.files import Record
from apasi.triples.rows import OPEN, TEST, TRAIN

# A few images may fit badly in one order and well in the next. Many fit in any order.
MOST_TRIES, IMAGES_IN_ALL_TRIES = 20, 20_000
CANDIDATES = 200  # of each side, for an exchange


def drawn_sides(
    triples: list[Record], digests: dict[str, str], share: float, seed: int
) -> dict[str, str]:
    """The side of each content that has an open question. There must be two."""
    asked = [(digests[row["photo"]], row["type"]) for row in triples if row["form"] == OPEN]
    (contents, image), (types, kind) = (
        np.unique(column, return_inverse=True) for column in zip(*asked, strict=True)
    )
    counts = np.zeros((len(contents), len(types)), int)
    np.add.at(counts, (image, kind), 1)
    held = _held_out(counts, np.rint(share * counts.sum(0)), generator("triples", seed))
    return {digest: TEST if n in held else TRAIN for n, digest in enumerate(contents.tolist())}


def _held_out(counts: np.ndarray, wanted: np.ndarray, rng: Random) -> set[int]:
    """`counts` is [images, types]."""
    tries = []
    for _ in range(min(MOST_TRIES, 1 + IMAGES_IN_ALL_TRIES // len(counts))):
        test, train = _dealt(counts, wanted, rng.sample(range(len(counts)), len(counts)))
        while _exchanged(counts, wanted - counts[test].sum(0), test, train):
            pass
        tries.append((miss := _miss(wanted - counts[test].sum(0)), test))
        if not miss:
            break
    return set(min(tries, key=lambda one: one[0])[1])


def _miss(lacking: np.ndarray) -> np.ndarray:
    return np.square(lacking).sum(-1)


def _dealt(counts: np.ndarray, wanted: np.ndarray, order: list[int]) -> tuple[list[int], list[int]]:
    """Each side gets one image, and then the test set takes each that brings it nearer."""
    test, train = order[:1], order[1:2]
    lacking = wanted - counts[test[0]]
    for image in order[2:]:
        if _miss(lacking - counts[image]) < _miss(lacking):
            lacking -= counts[image]
            test.append(image)
        else:
            train.append(image)
    return test, train


def _exchanged(counts: np.ndarray, lacking: np.ndarray, test: list[int], train: list[int]) -> bool:
    """Makes the best exchange of two images, if any helps."""
    misses = _miss(lacking + counts[test[:CANDIDATES], None] - counts[train[:CANDIDATES]])
    if misses.min() >= _miss(lacking):
        return False
    given, taken = np.unravel_index(misses.argmin(), misses.shape)
    # To the ends of the lists, so that other images become candidates.
    test.append(train.pop(taken))
    train.append(test.pop(given))
    return True
