"""Which of two named things an answer says is the larger, the higher, the one on the left."""

import re
from bisect import bisect_left
from typing import NamedTuple

from apasi.text.claims.nouns import PREPOSITION, singular, singulars
from apasi.text.claims.wording import NEGATION, WORD, any_of, blanked, clauses
from apasi.text.sentences import Span

_SCALES = {
    "size": (
        "larger bigger largest biggest large big taller tallest longer longest wider widest",
        "smaller smallest small tinier shorter shortest narrower narrowest",
    ),
    "across": ("left leftmost", "right rightmost"),
    "height": (
        "higher highest above over top upper topmost",
        "lower lowest below under beneath underneath bottom",
    ),
    "distance": ("closer closest nearer nearest", "farther farthest further furthest"),
    "depth": ("front", "behind"),
}
_RELATIONS = {
    word: (scale, sign)
    for scale, ends in _SCALES.items()
    for sign, words in zip((1, -1), ends, strict=True)
    for word in words.split()
}
# In "further left" and "closer to the top" it is the second word that gives the scale.
_RELATION = re.compile(
    r"\b(?!(?:f[au]rthe|close|neare)(?:r|st) (?:to the |towards? the |on the )?"
    r"(?:left|right|top|bottom)\b)"
    r"(?!(?<!the )right (?:next|behind|above|below|beside|under|in front|on top)\b)"
    rf"{any_of(_RELATIONS)}\b"
)
_GOVERNS = re.compile(r"\b(?:than|of|to|above|over|below|under|beneath|underneath|behind)\b")
_COPULA = re.compile(r"\b(?:is|are|be)\b")
_PREAMBLE = re.compile(r" *(?:between|of|among|out of|compar\w+|unlike|in comparison)\b")
_COMPARED_TO = re.compile(r"\b(?:than|compared|relative)\b")
_LEVEL = re.compile(r"\b(?:same|equal|equally|similar)\b")
_UNTELLING = re.compile(rf"the|an?|and|one|is|are|that|s|{PREPOSITION}")


class Relation(NamedTuple):
    word: str
    scale: str
    sign: int
    span: Span


class Mention(NamedTuple):
    span: Span
    thing: int


class Vote(NamedTuple):
    winner: int | None  # None where the clause names both, or says that they are level
    span: Span  # of the name that decided it
    strength: int  # 0 for a bare name, 1 with the relation, 2 with the other thing as well


def relations(text: str) -> list[Relation]:
    return [Relation(m[0], *_RELATIONS[m[0]], Span(*m.span())) for m in _RELATION.finditer(text)]


class Contest:
    """Two things, named without their articles, and what is asked of them. All is lowered."""

    def __init__(self, names: tuple[str, str], asked: str) -> None:
        self.names = names
        self.relation = next(iter(relations(asked)), None)
        self._stems = [singulars(name) for name in names]
        common = set(singulars(asked)) | (set(self._stems[0]) & set(self._stems[1]))
        self._telling = {
            stem: thing
            for thing, stems in enumerate(self._stems)
            for stem in stems
            if stem not in common and not _UNTELLING.fullmatch(stem)
        }

    def mentions(self, text: str) -> list[Mention]:
        """A whole name, the longer first ("hot dog", "dog"), or a word that only one name has."""
        words = list(WORD.finditer(text))
        stems = [singular(word[0]) for word in words]
        longest_first = sorted(enumerate(self._stems), key=lambda named: -len(named[1]))
        found, index = [], 0
        while index < len(words):
            whole = [
                (thing, len(name))
                for thing, name in longest_first
                if name and stems[index : index + len(name)] == name
            ]
            thing, length = whole[0] if whole else (self._telling.get(stems[index], -1), 1)
            if thing >= 0:
                span = Span(words[index].start(), words[index + length - 1].end())
                found.append(Mention(span, thing))
            index += length
        return found

    def votes(self, text: str) -> list[Vote]:
        mentions = self.mentions(text)
        starts = [mention.span.start for mention in mentions]
        # A name may itself hold a relation or a negation: "the left cup".
        nameless = blanked(text, [mention.span for mention in mentions], filler="_")
        votes = []
        for start, end in clauses(nameless):
            named = mentions[bisect_left(starts, start) : bisect_left(starts, end)]
            if named and not _PREAMBLE.match(text, start):
                votes.append(self._vote(nameless[start:end], start, named))
        return [vote for vote in votes if vote]

    def _vote(self, clause: str, offset: int, named: list[Mention]) -> Vote | None:
        asked = self.relation
        said = next((one for one in relations(clause) if asked and one.scale == asked.scale), None)
        negation = NEGATION.search(clause)
        if not (said and asked):
            return _bare_vote(clause, offset, named, negation)
        subjects = [one for one in named if one.span.start < offset + said.span.start]
        lead = clause[said.span.start : named[0].span.start - offset]
        is_object = not subjects and bool(_GOVERNS.search(lead)) and not _COPULA.search(lead)
        span, thing = named[0]
        if len({one.thing for one in subjects}) > 1:
            return Vote(None, span, 1)
        denied = bool(negation and negation.start() < said.span.start)
        flips = (said.sign != asked.sign) + denied + is_object
        return Vote(thing ^ flips % 2, span, len({one.thing for one in named}))


def _bare_vote(
    clause: str, offset: int, named: list[Mention], negation: re.Match[str] | None
) -> Vote | None:
    if _LEVEL.search(clause):
        return Vote(None, named[0].span, 0)
    if negation and not clause[negation.start() :].startswith(("rather", "instead")):
        return None
    if cut := negation or _COMPARED_TO.search(clause):
        named = [one for one in named if one.span.start < offset + cut.start()]
    things = {one.thing for one in named}
    return Vote(named[0].thing if len(things) == 1 else None, named[0].span, 0) if named else None
