"""An example as the token sequences whose probabilities the loss needs."""

from dataclasses import dataclass
from os.path import commonprefix

from apasi.engine.model import Model
from apasi.records.files import Record


@dataclass(frozen=True)
class Scored:
    """The start of an answer. Its tokens from `first` on are scored."""

    ids: list[int]
    first: int = 0
    sign: int = 0  # with which its probability enters that of a contradiction


@dataclass(frozen=True)
class Claim:
    """P(contradiction) = `unlisted` + the sum of each value's sign times its probability."""

    type: str
    unlisted: bool  # whether a text that starts with none of the values contradicts
    values: list[Scored]


def claims_of(model: Model, example: Record) -> list[Claim]:
    return [_claim(model, example["answer"], claim) for claim in example["claims"]]


def _claim(model: Model, answer: str, claim: Record) -> Claim:
    before, after = answer[: claim["start"]], answer[claim["end"] :]
    unlisted = claim["false"] is None

    def tokens(value: str) -> tuple[int, ...]:
        # Literal text must also end where it should, so it takes the next token too.
        count = len(model.answer_ids(before + value, finished=False)) + unlisted
        return tuple(model.answer_ids(before + value + after, finished=True)[:count])

    true = [answer[claim["start"] : claim["end"]], *claim["true"]]
    contradicts = dict.fromkeys(map(tokens, claim["false"] or []), True)
    contradicts |= dict.fromkeys(map(tokens, true), False)
    lead = model.answer_ids(before.rstrip(), finished=False) if before.strip() else []
    first = len(commonprefix([tuple(lead), *contradicts]))  # noqa: RUF071 (these are not paths)

    def sign(ids: tuple[int, ...]) -> int:
        """The longest value that fits is the one claimed: "left and upward" is not "left"."""
        shorter = (ids[:count] for count in reversed(range(len(ids))))
        otherwise = next((contradicts[s] for s in shorter if s in contradicts), unlisted)
        return contradicts[ids] - otherwise

    values = [Scored(list(ids), first, sign(ids)) for ids in contradicts]
    return Claim(claim["type"], unlisted, [value for value in values if value.sign])
