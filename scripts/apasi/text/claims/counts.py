"""Answers to "How many ...?"."""

import re

from apasi.text.claims.facts import Fact, Rule
from apasi.text.claims.nouns import PREPOSITION, singulars, split_phrase
from apasi.text.claims.numbers import NUMBER, as_digits, value_of
from apasi.text.claims.wording import Echoes, affirmed, before, is_unsure, lowered
from apasi.text.sentences import Span

_COUNTED = re.compile(
    r"(?:how many|number of|count) (?:of )?(?:the )?(.{1,120}?)"
    r"(?: (?:are|is|do|does|did|can|were|have|appear)\b|[?.]|$)"
)
# Not the numbers in "3.5", "2nd", "five-pointed", "the one" or "No, ...".
_NUMBER = re.compile(
    rf"(?<!\w)(?<![0-9]\.)(?!no,|no one\b)(?!(?<=the )one\b)(?!(?<=each )one\b)(?!(?<=no )one\b)"
    rf"{NUMBER}(?!\w|\.[0-9]|-[a-z])"
)
_ALTERNATIVE = re.compile(
    r",? ?\(?(?:or (?:maybe |possibly |perhaps )?|maybe |possibly |perhaps )|/"
)
_RANGE = re.compile(r" to | ?[-\u2013] ?")
_LISTED = re.compile(r" and |, ?")
_BARE = re.compile(r" ?(?:[,.;)]|$|(?:or|and|both|are both|are ok|are acceptable)\b)")
_BOUND = re.compile(r"\b(?:at least|at most|than|over|under|up to) $")
_TOTAL_BEFORE = re.compile(r"\b(?:total of|total is|total:|in total, there are|altogether,?) $")
_TOTAL_AFTER = re.compile(r"(?: \w{1,20}){0,3} (?:in total|altogether|in all)\b")
_NOUN_PHRASE = re.compile(rf"(?: (?!(?:and|or|is|are|{PREPOSITION})\b)[a-z-]{{1,30}}){{1,6}}")
_UNNUMBERED = re.compile(rf"\b(?:and|but) (?:an?|several|some|many)({_NOUN_PHRASE.pattern})")
_ADDED = re.compile(r"[a-z -]{1,60} (?:and|or) ")
_NOT_ANY = re.compile(r"(?:\bnot|n't|\bcannot)(?: \w{1,20}){0,2} (any)\b")
_WIDEST_RANGE = 10


class Counts(Rule):
    def __init__(self, question: str) -> None:
        self.question = question
        counted = _COUNTED.search(lowered(question))
        self._name = singulars(split_phrase(counted[1])[0]) if counted else []
        self._echoes = Echoes(question, as_digits)

    def facts(self, text: str) -> list[Fact]:
        whole = lowered(text)
        if is_unsure(whole):
            return []
        text = affirmed(whole)
        runs = _runs(text, self._echoes.dropped(text, list(_NUMBER.finditer(text))))
        if not runs:
            return self._without_number(whole)
        ranks = [self._rank(text, run) for run in runs]
        best = max(ranks)
        run, *others = [run for run, rank in zip(runs, ranks, strict=True) if rank == best]
        # "Two red cups and one blue cup" leaves the sum unsaid.
        in_parts = best and others and _ADDED.fullmatch(text, run[-1].end(), others[0][0].start())
        if not best and self._counts_others(text, run):
            return self._without_number(whole)
        if in_parts or _BOUND.search(before(text, run[0].start())):
            return []
        values = _values(text, run)
        return [Fact(values, Span(*run[0].span()))] if values else []

    def _rank(self, text: str, run: list[re.Match[str]]) -> int:
        """How surely these numbers count what was asked about."""
        start, end = run[0].start(), run[-1].end()
        phrase = _NOUN_PHRASE.match(text, end)
        words = singulars(phrase[0]) if phrase else []
        named = bool(self._name) and self._name[-1] in words
        total = _TOTAL_BEFORE.search(before(text, start)) or _TOTAL_AFTER.match(text, end)
        if total and (named or not words or words == ["altogether"]):
            return 3
        return named + (named and set(self._name) <= set(words))

    def _counts_others(self, text: str, run: list[re.Match[str]]) -> bool:
        """As in "two cats and a dog", where dogs were asked about."""
        unnumbered = (singulars(found[1]) for found in _UNNUMBERED.finditer(text))
        is_named = bool(self._name) and any(self._name[-1] in words for words in unnumbered)
        return is_named and bool(_NOUN_PHRASE.match(text, run[-1].end()))

    def _without_number(self, text: str) -> list[Fact]:
        if none := _NOT_ANY.search(text):
            return [Fact(("0",), Span(*none.span(1)))]
        noun = re.escape(self._name[-1]) if self._name else "(?!)"
        one = re.search(rf"\bthere is (?:only |just )?(an?) (?:[a-z]+ ){{0,2}}{noun}\b", text)
        return [Fact(("1",), Span(*one.span(1)))] if one and " of " not in one[0] else []


def _runs(text: str, numbers: list[re.Match[str]]) -> list[list[re.Match[str]]]:
    """Numbers that are offered together, as in "4 or 5", make one run."""
    runs: list[list[re.Match[str]]] = []
    for number in numbers:
        if runs and _are_joined(text, runs[-1][-1], number):
            runs[-1].append(number)
        else:
            runs.append([number])
    return runs


def _are_joined(text: str, first: re.Match[str], second: re.Match[str]) -> bool:
    gap = text[first.end() : second.start()]
    listed = _LISTED.fullmatch(gap) and _BARE.match(text, second.end())
    return bool(listed or _ALTERNATIVE.fullmatch(gap) or _is_range(text, first, second))


def _is_range(text: str, first: re.Match[str], second: re.Match[str]) -> bool:
    gap = text[first.end() : second.start()]
    between = gap == " and " and before(text, first.start()).endswith("between ")
    return between or bool(_RANGE.fullmatch(gap))


def _values(text: str, run: list[re.Match[str]]) -> tuple[str, ...]:
    values = [value_of(number[0]) for number in run]
    if len(run) == 2 and _is_range(text, *run):
        low, high = values
        values = list(range(low, high + 1)) if high - low <= _WIDEST_RANGE else []
    return tuple(dict.fromkeys(map(str, values)))
