"""Answers to yes/no questions."""

import re

from apasi.text.claims.facts import Fact, Rule
from apasi.text.claims.relations import Contest
from apasi.text.claims.wording import IN_PICTURE, first_sentence, is_unsure, lowered
from apasi.text.sentences import Span

YES, NO = "yes", "no"
_ASKS = re.compile(
    r"(?:^|[,.] )\s*((?:is|are|does|do|has|have|was|were|can(?! you (?!see))) [^?]{1,500})"
)
_OPEN = re.compile(
    r"^\W*(?:what|which|how|where|who|why|describe|read|could you)\b"
    r"|\b(?:left|right|above|below) or (?:(?:to |on )?the )?(?:left|right|above|below)\b"
)
COMPARISON = re.compile(
    r"(?P<verb>is|are) (?P<subject>(?!there )(?:the |an? )?(?P<first>.{1,150}?))"
    r" (?P<relation>(?:(?:positioned|located|placed|situated) )?"
    r"(?:(?:(?:to|on|at|in) )?(?:the )?(?:left|right|top|front)(?: side)? of"
    r"|(?:f[au]rther (?:left|right)|\w{2,20}er)(?: to the \w{1,20})? than"
    r"|above|below|under|beneath|underneath|over|behind|inside|next to|beside))"
    rf" (?P<object>(?:the |an? )?(?P<second>.{{1,150}}?))(?:{IN_PICTURE})?$"
)
_THING = rf"(?:an? |any |some )?(?P<thing>.{{1,150}}?)(?:{IN_PICTURE})?"
_IS_THERE = re.compile(rf"(?:is|are) there (?!no ){_THING}")
_THERE_IS = re.compile(rf"\W*there (?:is|are) (?P<no>no )?{_THING}\W*")
_OPENING = re.compile(r"\W*(yes|no)\b(?! ?(?:or|and|/) ?(?:yes|no)\b)")


def polar_clause(question: str) -> str | None:
    """The lowered question from its verb on, if it asks for yes or no."""
    question = lowered(question)
    asked = None if _OPEN.search(question) else _ASKS.search(question)
    return asked[1].rstrip(" .") if asked else None


class Polar(Rule):
    def __init__(self, question: str, clause: str) -> None:
        self.question, self.clause = question, clause
        self.comparison = parts = COMPARISON.match(clause)
        self._contest = parts and Contest((parts["first"], parts["second"]), parts["relation"])

    def facts(self, text: str) -> list[Fact]:
        text = first_sentence(lowered(text))
        if is_unsure(text):
            return []
        opening = _OPENING.match(text)
        facts = [Fact((opening[1],), Span(*opening.span(1)))] if opening else []
        facts += self._restated(text)
        return facts[:1] if len({fact.values for fact in facts}) == 1 else []

    def _restated(self, text: str) -> list[Fact]:
        """What a sentence that relates the two things implies, or one that says what is there."""
        whole = Span(len(text) - len(text.lstrip()), len(text.rstrip()))
        asked, said = _IS_THERE.fullmatch(self.clause), _THERE_IS.fullmatch(text)
        if asked and said and asked["thing"] == said["thing"]:
            return [Fact((NO if said["no"] else YES,), whole)]
        votes = self._contest.votes(text) if self._contest else []
        return [Fact((NO if vote.winner else YES,), whole) for vote in votes if vote.strength == 2]
