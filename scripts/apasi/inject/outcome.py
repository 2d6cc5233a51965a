"""Separates an iteration's pairs from its discarded samples."""

from collections import Counter

from apasi.errors import UserError
from apasi.inject.choices import Discard
from apasi.progress import log
from apasi.records.files import Record, write_json, write_jsonl
from apasi.records.spec import Spec

REMEDIES = {
    Discard.NO_SENTENCE: "raise `describe.max_new_tokens`",
    Discard.ROUNDS_TO_ZERO: "raise `inject.rates` or `describe.max_new_tokens`",
    Discard.TOO_FEW_SENTENCES: "lower `inject.rates` or raise `describe.max_new_tokens`",
    Discard.NO_OBJECT: "choose an `objects.vocabulary` that covers these photos",
    Discard.NO_GUIDE: "use more photos, and more varied ones",
    Discard.GUIDE_LOST: "try another `seed`",
}


def surviving_pairs(records: list[Record], spec: Spec) -> list[Record]:
    pairs = [record for record in records if "discarded" not in record]
    discarded = [record for record in records if "discarded" in record]
    reasons = Counter(record["discarded"] for record in discarded).most_common()
    if not pairs:
        lines = [f"\n  {count}: {reason}; {REMEDIES[reason]}" for reason, count in reasons]
        raise UserError(
            f"No pair survived in iteration {spec.settings['iteration']} at rate "
            f"{spec.settings['rate']}. All {len(records)} descriptions in "
            f"{spec.path('descriptions')} were discarded:{''.join(lines)}"
        )
    log.info("%d pairs from %d descriptions.", len(pairs), len(records))
    for reason, count in reasons:
        log.info("  %d discarded: %s", count, reason)
    write_jsonl(spec.folder / "discarded.jsonl", discarded)
    write_json(spec.folder / "counts.json", {"pairs": len(pairs), "discarded": dict(reasons)})
    return pairs
