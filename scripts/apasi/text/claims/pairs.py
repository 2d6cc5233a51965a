"""Answers to "Which is larger, the A or the B?"."""

import re

from apasi.text.claims.facts import Fact, Rule
from apasi.text.claims.relations import Contest
from apasi.text.claims.wording import IN_PICTURE, is_unsure, lowered
from apasi.text.sentences import Span

NEITHER, BOTH = "neither", "both"
PAIR = re.compile(
    r"\bwhich (?P<asked>[^,:?]{1,200})[,:?] (?:the |an? )?(?P<first>[^?]{1,150}?),? or"
    rf" (?:the |an? )?(?P<second>[^?.]{{1,150}}?)(?:{IN_PICTURE})?\s*(?:[?.]|$)"
)
_NO_WINNER = re.compile(r"\W*(?:(none|neither)|(both))\b")


class Pairs(Rule):
    def __init__(self, question: str, parts: re.Match[str]) -> None:
        self.question, self.asked = question, parts["asked"]
        self.contest = Contest((parts["first"], parts["second"]), self.asked)

    def facts(self, text: str) -> list[Fact]:
        text = lowered(text)
        if is_unsure(text):
            return []
        votes = self.contest.votes(text)
        # A name alone counts only where no clause compares: "The couch is brown" may follow.
        compared = [vote for vote in votes if vote.strength]
        opening = _NO_WINNER.match(text)
        if opening and (opening[1] or all(vote.winner is None for vote in compared)):
            value, group = (NEITHER, 1) if opening[1] else (BOTH, 2)
            return [Fact((value,), Span(*opening.span(group)))]
        votes = compared or votes[:1]
        if not votes or (winner := votes[0].winner) is None:
            return []
        if not compared and self._names_other_at_once(text, votes[0].span, winner):
            return []
        agreed = all(vote.winner == winner for vote in votes)
        return [Fact((self.contest.names[winner],), votes[0].span)] if agreed else []

    def _names_other_at_once(self, text: str, span: Span, winner: int) -> bool:
        """As in "The dog, or the couch"."""
        following = re.match(r"[,.]? ?\(?(?:or |and )?(?:maybe )?(?:the )?", text[span.end :])
        rest = text[span.end + (following.end() if following else 0) :]
        other = self.contest.names[1 - winner]
        return rest.rstrip(" .)\n") == other
