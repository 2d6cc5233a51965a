"""Which rule reads the answers to a question, and the verdict on an answer."""

from collections.abc import Callable
from functools import lru_cache

from apasi.text.claims.attributes import Colours, Shapes
from apasi.text.claims.choices import DIRECTIONS, Choices, listed_choices
from apasi.text.claims.counts import Counts
from apasi.text.claims.existence import Existence
from apasi.text.claims.facts import Rule
from apasi.text.claims.literals import Literals
from apasi.text.claims.locations import Locations
from apasi.text.claims.pairs import PAIR, Pairs
from apasi.text.claims.polar import Polar, polar_clause
from apasi.text.claims.wording import lowered

OPEN_RULES: dict[str, Callable[[str], Rule]] = {
    "existence": Existence,
    "shape": Shapes,
    "color": Colours,
    "orientation": lambda question: Choices(question, DIRECTIONS),
    "ocr": Literals,
    "size": Locations,
    "position": Locations,
    "counting": Counts,
}


@lru_cache(maxsize=4096)
def rule_for(kind: str, question: str) -> Rule | None:
    """The question's form decides before its type does."""
    if kind not in OPEN_RULES:
        return None
    if choices := listed_choices(question):
        return Choices(question, choices)
    if kind in ("size", "position") and (parts := PAIR.search(lowered(question))):
        return Pairs(question, parts)
    if clause := polar_clause(question):
        return Polar(question, clause)
    return OPEN_RULES[kind](question)


def verdict(kind: str, question: str, reference: str, answer: str) -> bool | None:
    """None only where the reference is not understood. An answer that claims nothing is wrong."""
    rule = rule_for(kind, question)
    if not rule or not (anchor := rule.anchor(reference)):
        return None
    said = rule.read(answer)
    return said is not None and rule.agrees(anchor, said)
