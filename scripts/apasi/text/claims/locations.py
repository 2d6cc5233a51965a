"""Answers that say where something is, such as the largest apple and the second largest."""

import re

from apasi.text.claims.facts import Fact, Reading, Rule
from apasi.text.claims.wording import PICTURE, WORD, affirmed, any_of, clauses, is_unsure, lowered
from apasi.text.sentences import Span

ORDINALS = WORD.findall("first second third fourth fifth sixth seventh eighth ninth tenth")
SUPERLATIVE = r"(?:larg|bigg|small|tall|short|long|wid|narrow|thick|thinn|tini)est"
ACROSS, UP = "x", "y"
_PLACES = {
    **{"left": "left", "leftmost": "left", "right": "right", "rightmost": "right"},
    **dict.fromkeys(["center", "centre", "middle", "central"], "center"),
    **dict.fromkeys(["top", "upper", "topmost", "uppermost"], "top"),
    **dict.fromkeys(["bottom", "lower", "bottommost", "lowermost"], "bottom"),
}
_PLACE = re.compile(
    rf"\b(?:(?P<ordinal>{any_of(ORDINALS)})(?! {SUPERLATIVE})"
    r"(?: (?!is\b)\w{1,20}){0,2} (?:from|on) the )?"
    rf"(?P<place>{any_of(_PLACES)})\b(?P<other> or (?:(?:on|in|at|to) )?(?:the )?"
    rf"(?P<instead>{any_of(_PLACES)})\b)?"
)
# "To the left of the mug" and "right behind it" are no places in the picture.
_RELATIVE = re.compile(rf" of (?!(?:the|this) {PICTURE})| (?:behind|next|above|below|in front)\b")
_BESIDE_CENTRE = re.compile(r"[ -](?:left|right)\b")
_RANK = re.compile(rf"\b(second[ -])?{SUPERLATIVE}\b|\b(other \w+s|smaller|larger|rest)\b")
_LANDMARK = re.compile(r"\b(?:between|behind|above|below|beside|near|next to|than|around|front)\b")
_RANKED_TWO = re.compile(rf"\band (?:the )?second[ -]{SUPERLATIVE}")
_ANY_TWO = re.compile(rf"\btwo {SUPERLATIVE}|{SUPERLATIVE} two\b")


class Locations(Rule):
    """A fact is `about` a rank and an axis: "2x" is how far across the second largest is."""

    def __init__(self, question: str) -> None:
        self.question = question
        self.unranked = bool(_ANY_TWO.search(lowered(question)))
        self.things = 2 if self.unranked or _RANKED_TWO.search(lowered(question)) else 1

    def facts(self, text: str) -> list[Fact]:
        text = lowered(text)
        if is_unsure(text):
            return []
        text = affirmed(text)
        if self.things == 1:
            return _first_of_each([_ranked(fact, 1) for fact in _places(text, 0, len(text))])
        if not self.unranked and _RANK.search(text):
            return _first_of_each(_by_stated_rank(text))
        across = [fact for fact in _places(text, 0, len(text)) if fact.about == ACROSS]
        if self.unranked:
            across.sort(key=lambda fact: fact.values)
        return [_ranked(fact, n) for n, fact in enumerate(across, 1)] if len(across) < 3 else []

    def anchor(self, reference: str) -> Reading | None:
        reading = self.read(reference)
        located = {fact.about[0] for fact in reading.facts} if reading else set()
        return reading if len(located) == self.things else None


def _places(text: str, start: int, end: int) -> list[Fact]:
    facts = []
    for match in _PLACE.finditer(text, start, end):
        value, span = _PLACES[match["place"]], match.span("place")
        if value == "center" and _BESIDE_CENTRE.match(text, match.end()):
            continue
        if value != "center" and not match["other"] and _RELATIVE.match(text, match.end()):
            continue
        axis = UP if value in ("top", "bottom") else ACROSS
        if match["ordinal"] not in (None, "first"):
            value, span = f"{match['ordinal']} from the {value}", match.span("ordinal")
        others = [_PLACES[match["instead"]]] if match["instead"] else []
        facts.append(Fact(tuple(dict.fromkeys([value, *others])), Span(*span), about=axis))
    return facts


def _by_stated_rank(text: str) -> list[Fact]:
    facts, rank = [], 1
    for start, end in clauses(text):
        named = _RANK.search(text, start, end)
        if named and not _LANDMARK.search(text, start, named.start()):
            rank = 0 if named[2] else 2 if named[1] else 1
        facts += [_ranked(fact, rank) for fact in _places(text, start, end) if rank]
    return facts


def _ranked(fact: Fact, rank: int) -> Fact:
    return fact._replace(about=f"{rank}{fact.about}")


def _first_of_each(facts: list[Fact]) -> list[Fact]:
    first: dict[str, Fact] = {}
    for fact in facts:
        first.setdefault(fact.about, fact)
    return list(first.values())
