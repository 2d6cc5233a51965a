"""An example as the token sequences whose probabilities the loss needs."""

from dataclasses import dataclass
from os.path import commonprefix

from apasi.engine.model import Model
from apasi.records.files import Record
from apasi.train.sequences import Scored


@dataclass(frozen=True)
class Claim:
    type: str
    is_literal: bool  # any text but its values contradicts
    values: list[Scored]
    contradicts: list[bool]
    within: list[int | None]  # the longest other value that each starts with


def claims_of(model: Model, example: Record) -> list[Claim]:
    return [_claim(model, example["answer"], claim) for claim in example["claims"]]


def _claim(model: Model, answer: str, claim: Record) -> Claim:
    before, after = answer[: claim["start"]], answer[claim["end"] :]
    is_literal = claim["false"] is None

    def tokens(value: str) -> tuple[int, ...]:
        # Literal text must also end where it should, so it takes the next token too.
        count = len(model.answer_ids(before + value, finished=False)) + is_literal
        return tuple(model.answer_ids(before + value + after, finished=True)[:count])

    true = [answer[claim["start"] : claim["end"]], *claim["true"]]
    contradicts = dict.fromkeys(map(tokens, claim["false"] or []), True)
    contradicts |= dict.fromkeys(map(tokens, true), False)
    lead = model.answer_ids(before.rstrip(), finished=False) if before.strip() else []
    first = len(commonprefix([tuple(lead), *contradicts]))  # noqa: RUF071 (these are not paths)
    places = {ids: place for place, ids in enumerate(contradicts)}

    def within(ids: tuple[int, ...]) -> int | None:
        starts = (ids[:count] for count in reversed(range(len(ids))))
        return next((places[start] for start in starts if start in places), None)

    values = [Scored(list(ids), first) for ids in contradicts]
    return Claim(claim["type"], is_literal, values, [*contradicts.values()], [*map(within, places)])
