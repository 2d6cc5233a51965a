"""Counts as sentences, and "How many ...?" turned round."""

import re
from typing import NamedTuple

from apasi.text.claims.nouns import PREPOSITION, singular, split_phrase
from apasi.text.claims.numbers import NUMBER, written
from apasi.text.claims.wording import lowered

_HOW_MANY = r"How many (?!of )(?P<things>[^?]{{1,150}}?){0}\?(?P<more>.*)"
_FORMS = [
    re.compile(_HOW_MANY.format(middle), re.IGNORECASE | re.DOTALL)
    for middle in [
        r" (?:are there|can be seen|(?:can|do) you see)(?P<where>(?: [^?]{1,200})?)",
        rf"(?<! that)(?<! which) are(?P<where> (?:{PREPOSITION}|visible|present|shown"
        r"|\w{2,20}(?:ing|ed))\b[^?]{0,200})",
    ]
]
_ASIDES = re.compile(rf"\b(?:{NUMBER}|or|and|to|both|are|ok|okay|acceptable|fine)\b|\W")


class Counted(NamedTuple):
    things: str
    where: str
    more: str  # sentences after the question, which may say what to leave out

    def named(self, count: int) -> str:
        if count != 1:
            return self.things + self.where
        name, rest = split_phrase(self.things)
        qualities, space, noun = name.rpartition(" ")
        rest = re.sub(r"\b(that|which|who) are\b", r"\1 is", rest)
        return qualities + space + singular(noun) + rest + self.where


def counted(question: str) -> Counted | None:
    parts = next(filter(None, (form.fullmatch(question.strip()) for form in _FORMS)), None)
    return Counted(parts["things"], parts["where"], parts["more"]) if parts else None


def verb(count: int) -> str:
    return "is" if count == 1 else "are"


def is_bare(answer: str) -> bool:
    return not _ASIDES.sub("", lowered(answer))


def count_sentence(question: str, counts: list[int]) -> str:
    """`counts` are alternatives."""
    number = " or ".join(map(written, counts))
    if not (things := counted(question)):
        return f"The count is {number}."
    number = "no" if counts == [0] else number
    return f"There {verb(counts[-1])} {number} {things.named(counts[-1])}."
