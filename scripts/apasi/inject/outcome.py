"""Separates what an iteration trains on from its discarded samples."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from enum import StrEnum
from pathlib import Path

from apasi.errors import UserError
from apasi.progress import log
from apasi.records.files import Record, write_json, write_jsonl
from apasi.records.spec import Spec


class Discard(StrEnum):
    NO_SENTENCE = "the answer has no whole sentence"
    ROUNDS_TO_ZERO = "rate x sentences rounds to zero"
    TOO_FEW_SENTENCES = "the rate would replace the first sentence too"
    NO_OBJECT = "the sentences that stay name no object"
    NO_GUIDE = "the answer names every object of the graph"
    GUIDE_LOST = "the completion made another word of the guide"
    NO_COMPLETION = "without a guide, the model wrote no sentence"
    TOO_FEW_MENTIONS = "the answer has too few mentions of objects to replace"
    UNCHANGED = "rejected equals chosen"
    NOTHING_CONFIRMED = "the self-check confirms no object"


REMEDIES = {
    Discard.NO_SENTENCE: "raise `describe.max_new_tokens`",
    Discard.ROUNDS_TO_ZERO: "raise `inject.rates` or `describe.max_new_tokens`",
    Discard.TOO_FEW_SENTENCES: "lower `inject.rates` or raise `describe.max_new_tokens`",
    Discard.NO_OBJECT: "choose an `objects.vocabulary` that covers these photos",
    Discard.NO_GUIDE: "use more photos, and more varied ones",
    Discard.GUIDE_LOST: "try another `seed`",
    Discard.NO_COMPLETION: "choose another `inject.guide`",
    Discard.TOO_FEW_MENTIONS: "raise `describe.max_new_tokens`, or choose a larger vocabulary",
    Discard.UNCHANGED: "choose another `inject.guide`",
}


def as_record(sample: str, outcome: Record | Discard) -> Record:
    return {"id": sample, "discarded": outcome} if isinstance(outcome, Discard) else outcome


def write_outcome(records: Iterable[Record], spec: Spec) -> None:
    def refusal(discarded: list[Record]) -> str:
        lines = [f"\n  {n}: {reason}; {REMEDIES[reason]}" for reason, n in _reasons(discarded)]
        rate = f" at rate {spec.settings['rate']}" if "rate" in spec.settings else ""
        return (
            f"No pair survived in iteration {spec.settings['iteration']}{rate}. "
            f"All {len(discarded)} descriptions in {spec.path('descriptions')} were "
            f"discarded:{''.join(lines)}"
        )

    write_kept("pairs", records, spec.folder, refusal)


def write_kept(
    name: str, records: Iterable[Record], folder: Path, refusal: Callable[[list[Record]], str]
) -> None:
    """They are never all in memory. If there is none, `refusal` says so of the discarded."""

    def kept() -> Iterator[Record]:
        count, discarded = 0, []
        for record in records:
            if "discarded" in record:
                discarded.append(record)
            else:
                count += 1
                yield record
        if not count:
            raise UserError(refusal(discarded))
        # Before their file has its name, which marks the shards as gathered.
        _write_counts(name, count, discarded, folder)

    write_jsonl(folder / f"{name}.jsonl", kept())


def _write_counts(name: str, kept: int, discarded: list[Record], folder: Path) -> None:
    log.info("%d %s from %d descriptions.", kept, name, kept + len(discarded))
    for reason, count in (reasons := _reasons(discarded)):
        log.info("  %d discarded: %s", count, reason)
    write_jsonl(folder / "discarded.jsonl", discarded)
    write_json(folder / "counts.json", {name: kept, "discarded": dict(reasons)})


def _reasons(discarded: list[Record]) -> list[tuple[Discard, int]]:
    return Counter(record["discarded"] for record in discarded).most_common()
