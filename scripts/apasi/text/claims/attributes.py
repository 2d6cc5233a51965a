"""Answers that list colours or shapes."""

import re

from apasi.text.claims.existence import ABSENT, Existence
from apasi.text.claims.facts import Fact, Reading, Rule
from apasi.text.claims.lexicons import COLOURS, SHAPES, Lexicon
from apasi.text.claims.nouns import singular
from apasi.text.claims.wording import (
    WORD,
    Echoes,
    affirmed,
    before,
    blanked,
    clauses,
    is_unsure,
    lowered,
)
from apasi.text.sentences import Span

# Other things in the picture, up to the verb that returns to the subject.
_SCENERY = re.compile(
    r"\b(?:against|next to|beside|behind|in front of|surrounded by|on an?|near an?|than)\b"
    r"(?: (?!(?:is|are|has|have|appears?|looks?)\b)[\w'-]{1,30}){1,8}"
)
_BACKGROUND = re.compile(r"\b\w{1,20} background\b(?! is)|\bbackground is(?: \w{1,20}){1,2}")
_PART = re.compile(r" (?:points?|sides?|corners?|edges?|tips?|arms?)\b")
_OR = re.compile(r"(?:[ -]shaped)?[ ,(]{0,3}(?:or\b[a-z -]{0,30}|/ ?)")
_GLOSS = re.compile(r" ?\((?!and\b|with\b|plus\b)[a-z -]{0,30}")
_SIMILE = re.compile(r"\b(?:like|resembl\w+)\b((?: [\w-]{1,30}){0,3})")
_FIGURE = re.compile(rf"\b{COLOURS.word} {SHAPES.word}\b")
_THING = re.compile(r" (?!(?:and|or|colou?rs?|hues?|shades?|tones?|ones?|is|are)\b)([a-z]+)")
_LONGEST_SHAPE = 25  # words; a longer reference says more than its shape words do


class Attributes(Rule):
    lexicon: Lexicon
    naming: Lexicon  # whose words pick the subject out: "the red object", "the triangle"

    def __init__(self, question: str) -> None:
        self.question = question
        self._echoes = Echoes(question)
        self._subject = self._names(lowered(question))

    def facts(self, text: str) -> list[Fact]:
        text = lowered(text)
        if is_unsure(text):
            return []
        text = self._about_subject(affirmed(text))
        found = self._echoes.dropped(text, list(self.lexicon.pattern.finditer(text)))
        facts: list[Fact] = []
        end, depth = 0, 0
        for match in self._meant(text, found):
            value, gap = self.lexicon.values[match[0]], text[end : match.start()]
            end, depth = match.end(), depth + gap.count("(") - gap.count(")")
            if facts and self._offers_alternative(gap):
                values = tuple(dict.fromkeys([*facts[-1].values, value]))
                facts[-1] = facts[-1]._replace(values=values)
            else:
                facts.append(Fact((value,), Span(*match.span()), optional=depth > 0))
        return _distinct(facts)

    def anchor(self, reference: str) -> Reading | None:
        """In "There is no dog, only a black cat" the colour is not the dog's."""
        there = Existence(self.question)
        if there.subject and (stated := there.read(reference)) and ABSENT in stated.accepted:
            return None
        reading = self.read(reference)
        return reading if reading and reading.required else None

    def agrees(self, reference: Reading, answer: Reading) -> bool:
        """Nothing required is missing, and nothing else is named."""
        return all(
            any(self._fits(said, fact) for said in answer.facts) for fact in reference.required
        ) and all(any(self._fits(said, fact) for fact in reference.facts) for said in answer.facts)

    def _fits(self, said: Fact, fact: Fact) -> bool:
        alike = self.lexicon.are_alike
        return all(any(alike(one, value) for value in fact.values) for one in said.values)

    def _offers_alternative(self, gap: str) -> bool:
        return bool(_OR.fullmatch(gap) or _GLOSS.fullmatch(gap))

    def _meant(self, text: str, found: list[re.Match[str]]) -> list[re.Match[str]]:
        return found

    def _names(self, text: str) -> set[str]:
        return {self.naming.values[word] for word in self.naming.pattern.findall(text)}

    def _about_subject(self, text: str) -> str:
        others = [match.span() for match in _SCENERY.finditer(text)]
        if "background" not in self.question.lower():
            others += [match.span() for match in _BACKGROUND.finditer(text)]
        text = blanked(text, others)
        if not self._subject:
            return text
        figures = {
            found.span(): self._names(found[0]) & self._subject for found in _FIGURE.finditer(text)
        }
        if any(figures.values()):  # "a red triangle and a blue circle"
            text = blanked(text, [span for span, is_subject in figures.items() if not is_subject])
        named = ((span, self._names(text[span.start : span.end])) for span in clauses(text))
        return blanked(text, [span for span, names in named if names and not names & self._subject])


class Colours(Attributes):
    lexicon, naming = COLOURS, SHAPES

    def _meant(self, text: str, found: list[re.Match[str]]) -> list[re.Match[str]]:
        """Of "blue-green" and "golden brown" only the last, but all of "red green blue"."""
        starts = {match.start() for match in found}
        meant = [
            match
            for match in found
            if match.end() + 1 not in starts
            or text[match.end()] not in ("-" if match[0] in COLOURS.common else "- ")
        ]
        return [match for match in meant if not self._names_another(text, match)] or meant

    def _names_another(self, text: str, colour: re.Match[str]) -> bool:
        """As in "The man in the red shirt wears black shoes", about the shoes."""
        thing = _THING.match(text, colour.end())
        is_known = before(text, colour.start()).endswith("the ")
        return bool(is_known and thing and singular(thing[1]) not in lowered(self.question))


class Shapes(Attributes):
    lexicon, naming = SHAPES, COLOURS

    def anchor(self, reference: str) -> Reading | None:
        likened = _SIMILE.findall(lowered(reference))
        is_plain = all(SHAPES.pattern.search(thing) for thing in likened)
        is_short = len(WORD.findall(reference)) <= _LONGEST_SHAPE
        return super().anchor(reference) if is_plain and is_short else None

    def _offers_alternative(self, gap: str) -> bool:
        return gap == " " or super()._offers_alternative(gap)  # "a semicircular ring" is one shape

    def _meant(self, text: str, found: list[re.Match[str]]) -> list[re.Match[str]]:
        return [
            match
            for match in found
            if not _PART.match(text, match.end())
            and not before(text, match.start()).endswith(("type of ", "kind of "))
        ]


def _distinct(facts: list[Fact]) -> list[Fact]:
    """The first of each, in the order of the text. One that is required wins over an aside."""
    first: dict[tuple[str, ...], Fact] = {}
    for fact in sorted(facts, key=lambda fact: fact.optional):
        first.setdefault(fact.values, fact)
    return sorted(first.values(), key=lambda fact: fact.span)
