"""Answers to a question that takes an object for granted: is it described, or denied?"""

import re

from apasi.text.claims.facts import Fact, Rule
from apasi.text.claims.nouns import PREPOSITION, head, singular
from apasi.text.claims.wording import (
    IN_PICTURE,
    NEGATION,
    PICTURE,
    WORD,
    clauses,
    first_sentence,
    is_unsure,
    lowered,
)
from apasi.text.sentences import Span

PRESENT, ABSENT = "true", "false"
_SUBJECT = re.compile(
    r"\b(?:describe|tell me about|what (?:is|are)|what colou?r (?:is|are)|where (?:is|are))"
    r" (?:(?:all )?the (?:colou?r|shape|size|position|appearance|pattern|material)s? of )?"
    rf"(?:the|this|these|an?) (.{{1,120}}?)(?: doing| holding| wearing)?(?:{IN_PICTURE}|$)"
)
_SAME = {
    **dict.fromkeys(["man", "woman", "boy", "girl", "child", "player"], "person"),
    **{"sofa": "couch", "television": "tv", "bike": "bicycle", "plane": "airplane"},
    **{"fridge": "refrigerator", "motorbike": "motorcycle", "doughnut": "donut", "dryer": "drier"},
}
_THERE_IS = re.compile(r"\bthere(?:'s| is| are| (?:appears?|seems?) to be) +(?:only )?([\w-]+)")
_THERE = re.compile(r"\W*there(?:'s| is| are) ")
_PLACING = re.compile(rf"\b(?!of\b){PREPOSITION}\b")
_NONE = re.compile(r"\bthere(?:'s| is| are) (?:none|no such)\b|^ *(?:none|nothing) *$")
_NO = re.compile(
    r"\b(no)\b(?! (?:other|more|doubt|one)\b)|\bwithout\b"
    r"|\bthere (?:is|are)(?: not|n't)|\bthere's not"
    r"|(?:\bnot|n't|\bcannot|\bunable to) (?:(?:appear|seem|able) to )?"
    r"(?:see|find|spot|show|contain|include|feature|depict|have|be an?y?)\b"
)
_UNSEEN = re.compile(
    r"(?:\bnot|n't|\bcannot) (?:actually |really )?(?:be )?"
    rf"(?:visible|present|shown|seen|found|depicted|pictured|there|exist|appear(?! to)"
    rf"|in (?:the|this) {PICTURE})\b|\b(?:absent|invisible|missing(?= from|\W*$))\b"
)
_FILLER = frozenset(
    WORD.findall("the a an any is are isn aren do does doesn don can it they this as since in")
)
_REFUSAL = re.compile(
    r"(?:\bcannot|n't|\b(?:unable|not able|not possible|impossible) to) (?:describe|provide)"
)
_REASON = re.compile(r"\b(?:as|since)\b")
_MISTAKEN = re.compile(
    rf"(?:\bnot|n't|\brather than|\binstead of) an? ((?:\w+ )?\w+)(?:{IN_PICTURE})? *$"
)
_OPENING = re.compile(r"\W*(?:(no\b(?= *[,.!]|\s*$))|(yes|it(?= is|'s| has)|they(?= are| have))\b)")
_REACH = 4  # words between "no" and the noun that it denies


class Existence(Rule):
    def __init__(self, question: str) -> None:
        asked = first_sentence(lowered(question))
        found = _SUBJECT.search(asked)
        self.subject = found[1].strip() if found else ""
        self._noun = _stem(head(self.subject))
        self._asked = {_stem(word) for word in WORD.findall(asked)} | _FILLER

    def facts(self, text: str) -> list[Fact]:
        text = lowered(text)
        if is_unsure(text):
            return []
        spans = clauses(text)
        for index, span in enumerate(spans):
            if fact := self._stated(text, span, opens=index == 0):
                later = (text[start:end] for start, end in spans[index + 1 :])
                return [] if any(self._retracts(clause, fact) for clause in later) else [fact]
        if (opening := _OPENING.match(text)) and (opening[1] or not _REFUSAL.search(text)):
            value, group = (ABSENT, 1) if opening[1] else (PRESENT, 2)
            return [Fact((value,), Span(*opening.span(group)))]
        return []

    def _stated(self, text: str, span: Span, opens: bool) -> Fact | None:
        """The span is "no" or "not visible" if it can be, or what stands where "no" would."""
        clause = text[span.start : span.end]
        if denial := self._denial(clause, opens):
            return Fact((ABSENT,), Span(span.start + denial[0], span.start + denial[1]))
        if not self._names_subject(WORD.findall(clause)) or _REFUSAL.search(clause):
            return None
        there = _THERE_IS.search(text, *span)
        if there and self._names_subject(WORD.findall(text, there.start(1), span.end)[:_REACH]):
            return Fact((PRESENT,), Span(*there.span(1)))
        opening = WORD.search(text)
        return Fact((PRESENT,), Span(*opening.span())) if opening else None

    def _denial(self, clause: str, opens: bool) -> tuple[int, int] | None:
        whole = len(clause) - len(clause.lstrip()), len(clause.rstrip())
        if (no := _NO.search(clause)) and self._is_denied(clause, no, opens):
            return no.span(1) if no[1] else whole
        if unseen := _UNSEEN.search(clause):
            # Not where only a part is unseen: "the dog's tail is not visible".
            reason = _REFUSAL.search(clause) and _REASON.search(clause)
            lead = WORD.findall(clause, reason.end() if reason else 0, unseen.start())
            if all(_stem(word) in self._asked for word in lead):
                return unseen.span() if unseen[0] == "not visible" else whole
        mistaken = _MISTAKEN.search(clause)
        is_other = mistaken and mistaken[1] == self.subject
        return whole if is_other or _NONE.search(clause) else None

    def _is_denied(self, clause: str, no: re.Match[str], opens: bool) -> bool:
        """Not the bench in "There is no cat on the bench"."""
        denied, *places = _PLACING.split(clause[no.end() :])
        if self._names_subject(WORD.findall(denied)[: _REACH + 1]):
            return True
        # An opening "There is no" may call the object by another name.
        is_opening = opens and _THERE.fullmatch(clause, 0, no.start())
        return bool(is_opening) and not self._names_subject(WORD.findall(" ".join(places)))

    def _names_subject(self, words: list[str]) -> bool:
        return any(_stem(word) == self._noun for word in words)

    def _retracts(self, clause: str, fact: Fact) -> bool:
        """Whether a later clause says the opposite of the very same object."""
        clause = re.sub(IN_PICTURE, "", clause).strip()
        subject = re.escape(self.subject)
        if fact.values == (PRESENT,):
            return bool(re.fullmatch(rf"there (?:is|are) no {subject}", clause))
        described = re.match(rf"there (?:is|are) (?:an? )?{subject}$|the {subject} is ", clause)
        return bool(described and not NEGATION.search(clause) and not _UNSEEN.search(clause))


def _stem(word: str) -> str:
    return _SAME.get(singular(word), singular(word))
