"""Which of the user's photos are held out. No copy of such a photo is trained on."""

from collections.abc import Collection
from dataclasses import replace

from apasi.errors import UserError
from apasi.own.copies import Copies
from apasi.own.listing import Sample
from apasi.records.files import Record, value_digest

TEST_SHARE, MOST_TESTED = 0.2, 500


def divided(
    samples: list[Sample], copies: Copies, data: Record, labelled: Collection[str] | None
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
        sides[side] = copies.distinct(pool, count, held)
        if len(sides[side]) < (bool(stated) or (1 if asked is None else asked)):
            kind = "distinct" if labelled is None else "distinct, labelled"
            raise UserError(
                f"{data['images']} has {len(sides[side])} {kind} photos for its {side} split, "
                f"which is too few. Add photos or labels, or lower `data.{side}`."
            )
        held += sides[side]
    left = [sample for sample in samples if sample.side in (None, "train")]
    by_content = {(s.sha256, s.prompt): s for s in reversed(copies.without(left, held))}
    if not by_content:
        raise UserError(
            f"{data['images']} leaves no photo to train on: {len(held)} are held out, and any "
            "others are copies of those. Add photos, hold fewer out (`data.test`, `data.dev`), "
            "or set `data.copies: equal` if the photos only look alike."
        )
    # Held-out photos are all asked CHAIR's prompt.
    found = {side: [replace(s, prompt=None) for s in part] for side, part in sides.items()}
    found["train"] = list(by_content.values())
    return {
        side: sorted(part, key=lambda s: (s.name, s.prompt or "")) for side, part in found.items()
    }
