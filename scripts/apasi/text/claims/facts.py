"""What a rule reads from a text, and when two readings agree."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from apasi.text.sentences import Span


class Fact(NamedTuple):
    values: tuple[str, ...]  # any one of them is right
    span: Span  # of the first value
    optional: bool = False  # an answer may leave it out
    about: str = ""  # tells apart the facts of one answer, where their order does not


class Reading(NamedTuple):
    facts: tuple[Fact, ...]

    @property
    def required(self) -> list[Fact]:
        return [fact for fact in self.facts if not fact.optional]

    @property
    def accepted(self) -> set[str]:
        return {value for fact in self.facts for value in fact.values}


class Rule(ABC):
    """Reads the answers to one question."""

    @abstractmethod
    def facts(self, text: str) -> list[Fact]:
        """Empty where the text states nothing that this rule is sure of."""

    def read(self, text: str) -> Reading | None:
        facts = self.facts(text)
        return Reading(tuple(facts)) if facts else None

    def anchor(self, reference: str) -> Reading | None:
        """A reference's reading, if it holds enough of the reference to judge others by."""
        return self.read(reference)

    def agrees(self, reference: Reading, answer: Reading) -> bool:
        said = {fact.about: set(fact.values) for fact in answer.facts}
        return all(
            fact.about in said and said[fact.about] <= set(fact.values)
            for fact in reference.required
        )
