"""Which of the user's photos are held out. No copy of such a photo is trained on."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from apasi.errors import UserError
from apasi.own.listing import Sample
from apasi.own.survey import Survey
from apasi.records.files import Record, value_digest

TEST_SHARE, MOST_TESTED = 0.2, 500
# Thumbnails that differ by at most this share of their contrast are of one photo.
LIKENESS = 0.2
BLOCK = 2000  # photos compared at once


def divided(
    samples: list[Sample], survey: Survey, data: Record, labelled: Collection[str] | None
) -> dict[str, list[Sample]]:
    """`train`, `dev` and `test`. A photo's content decides its turn, so names and order do not."""
    digests = {sample.sha256 for sample in samples}
    salt = int(value_digest(["held out", data["seed"]]), 16) | 1
    turns = {digest: int(digest, 16) * salt % 2**256 for digest in digests}
    ranked = sorted(samples, key=lambda sample: (turns[sample.sha256], sample.name))
    usual = min(MOST_TESTED, max(1, round(TEST_SHARE * len(digests))))
    sides, held = {}, list[Sample]()
    for side, asked in (("test", data["test"]), ("dev", data["dev"])):
        stated = [sample for sample in ranked if sample.side == side]
        pool = stated or [sample for sample in ranked if sample.side in (None, "train")]
        pool = [sample for sample in pool if labelled is None or sample.name in labelled]
        count = len(pool) if stated else usual if asked is None else asked
        sides[side] = _distinct(pool, count, held, survey)
        if len(sides[side]) < (bool(stated) or (1 if asked is None else asked)):
            kind = "distinct" if labelled is None else "distinct, labelled"
            raise UserError(
                f"{data['images']} has {len(sides[side])} {kind} photos for its {side} split, "
                f"which is too few. Add photos or labels, or lower `data.{side}`."
            )
        held += sides[side]
    left = [sample for sample in samples if sample.side in (None, "train")]
    by_content = {(s.sha256, s.prompt): s for s in reversed(without_copies(left, held, survey))}
    if not by_content:
        raise UserError(
            f"{data['images']} leaves no photo to train on: {len(held)} are held out, and any "
            "others are copies of those. Add more photos, or lower `data.test` and `data.dev`."
        )
    # Held-out photos are all asked CHAIR's prompt.
    found = {side: [replace(s, prompt=None) for s in part] for side, part in sides.items()}
    found["train"] = list(by_content.values())
    return {
        side: sorted(part, key=lambda s: (s.name, s.prompt or "")) for side, part in found.items()
    }


def without_copies(samples: list[Sample], of: list[Sample], survey: Survey) -> list[Sample]:
    originals, kept = survey.vectors(sample.sha256 for sample in of), []
    for start in range(0, len(samples), BLOCK):
        block = samples[start : start + BLOCK]
        kept += _unlike(block, alike(survey.vectors(sample.sha256 for sample in block), originals))
    return kept


def alike(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    """[some, others]: whether two thumbnails are of one photo, perhaps resized or saved anew."""
    distances = some @ others.T
    distances *= -2
    distances += (some**2).sum(1)[:, None]
    distances += (others**2).sum(1)
    return distances <= LIKENESS**2 * np.minimum(_contrast(some)[:, None], _contrast(others))


def _contrast(vectors: np.ndarray) -> np.ndarray:
    """The squared distance from a picture of one colour."""
    colours = vectors.reshape(len(vectors), vectors.shape[1] // 3, 3)
    return ((colours - colours.mean(1, keepdims=True)) ** 2).sum((1, 2))


def _distinct(pool: list[Sample], count: int, held: list[Sample], survey: Survey) -> list[Sample]:
    """The first `count` that are no copy of an earlier or a held one."""
    chosen: list[Sample] = []
    for start in range(0, len(pool), BLOCK):
        if len(chosen) >= count:
            break
        block = without_copies(pool[start : start + BLOCK], held + chosen, survey)
        vectors = survey.vectors(sample.sha256 for sample in block)
        chosen += _unlike(block, np.tril(alike(vectors, vectors), -1))
    return chosen[:count]


def _unlike(samples: list[Sample], likeness: np.ndarray) -> list[Sample]:
    return [samples[row] for row in np.flatnonzero(~likeness.any(axis=1))]
