"""Answers that read out text. Its spelling counts, and its case does not."""

import re

from apasi.text.claims.facts import Fact, Reading, Rule
from apasi.text.claims.wording import IN_PICTURE, before, first_sentence
from apasi.text.sentences import Span

_QUOTED = re.compile(
    r"[\"\u201c]([^\"\u201c\u201d]{1,300})[\"\u201d]"
    r"|(?<!\w)['\u2018]([^'\u2018\u2019]{1,300})['\u2019](?!\w)"
)
# Only in lower case, so that "THE SIGN IS HERE" stays a literal.
_TEXT = r"(?:word|text|character|letter|sign|number|digit|label|writing|answer|picture|image)s?"
_FRAME = re.compile(rf"\b(?:{_TEXT}|reads?|says?|spells?|written|see)\b|^\W*It(?: is|'s)")
_OPENS_FRAME = re.compile(
    rf"\W*(?:It\b|(?:[Tt]he|This|In)\b.{{0,120}}?\b(?:{_TEXT}|reads?|says?)\b)"
)
_SAYS = re.compile(r"\b(?:reads?|says?|spells?(?: out)?|spel(?:led|t))\b:? +")
_THE_WORD = re.compile(r"\bword:? (?!in\b|is\b)(\S+)")
_IS = re.compile(
    r"(?<!that )(?<!which )(?:\bis|\bare|'s(?<=It's)|\b(?:appears?|seems?) to be)\b:? +"
    r"(?!(?:written|shown|displayed|printed|in|on)\b)"
)
_AFTER_TEXT = re.compile(rf"{IN_PICTURE}|, which\b|,? (?:and (?:it )?is )?written (?:in|on)\b")
_DECLINES = re.compile(
    r"\b(?:no|not any) (?:\w+ )?(?:text|words?|letters?|characters?)\b"
    r"|(?:cannot|can't|unable to) (?:be )?(?:read|see|make)"
    r"|\b(?:illegible|unreadable|not (?:legible|visible|readable|sure))\b"
)
_REJECTED = re.compile(r"(?:\bnot|n't|instead of|rather than|misspelling of) $")
_NEXT_PART = re.compile(r"[,\s]{0,4}(?:and )?")
_OR = re.compile(r",? \(?or ")
_EDGES = " \t\n\"'\u201c\u201d\u2018\u2019*`.,"
_LONGEST, _MOST_PLAIN_WORDS = 300, 5


def plain(text: str) -> str:
    """The form in which two texts are compared."""
    text = " ".join(text.strip(_EDGES).casefold().replace("\u2019", "'").split())
    letters = re.split(r", |[ -]", text)
    return "".join(letters) if len(letters) > 2 and all(len(x) == 1 for x in letters) else text


class Literals(Rule):
    def __init__(self, question: str) -> None:
        self.question = question
        self._given = {plain(quote[0]) for quote in _QUOTED.finditer(question)}

    def facts(self, text: str) -> list[Fact]:
        quotes = list(_QUOTED.finditer(text))
        outside = _QUOTED.sub(" ", text)
        if _DECLINES.search(first_sentence(outside)):
            return []
        if quotes and (_FRAME.search(outside) or not re.sub(r"\W|\b(?:and|or)\b", "", outside)):
            return self._quoted(text, quotes)
        span = _trimmed(text, *_after_verb(text))
        parts = _OR.split(text[span.start : span.end])
        # In "trick or treat" the "or" belongs to the text.
        if len(parts) > 1 and all(part.isupper() or part.isdigit() for part in parts):
            first = Span(span.start, span.start + len(parts[0]))
            return _fact([part.rstrip(")") for part in parts], first)
        return _fact([text[span.start : span.end]], span)

    def anchor(self, reference: str) -> Reading | None:
        """An unquoted sentence in lower case may well describe the text, and not be it."""
        reading = self.read(reference) if len(reference) <= _LONGEST else None
        if reading and not _QUOTED.search(reference):
            words = reference[slice(*reading.facts[0].span)].split()
            return reading if sum(map(str.islower, words)) <= _MOST_PLAIN_WORDS else None
        return reading

    def _quoted(self, text: str, quotes: list[re.Match[str]]) -> list[Fact]:
        """The first quote, with those that go on from it or are offered in its place."""
        meant = [quote for quote in quotes if not _REJECTED.search(before(text, quote.start()))]
        meant = [quote for quote in meant if plain(quote[0]) not in self._given] or meant
        if not meant:
            return []
        texts, end = [[plain(meant[0][0])]], meant[0].end()
        for quote in meant[1:]:
            if _OR.fullmatch(text, end, quote.start()):
                texts.append([])
            elif not _NEXT_PART.fullmatch(text, end, quote.start()):
                break
            texts[-1].append(plain(quote[0]))
            end = quote.end()
        return _fact([" ".join(parts) for parts in texts], _trimmed(text, *meant[0].span()))


def _after_verb(text: str) -> tuple[int, int]:
    """What follows "reads" or "is" in a sentence about the text, or else everything."""
    sentence = first_sentence(text)
    if not _OPENS_FRAME.match(sentence):
        return 0, len(text)
    verb = _SAYS.search(sentence) or _IS.search(sentence)
    if not verb:
        named = _THE_WORD.search(sentence)
        return named.span(1) if named else (0, len(text))
    place = _AFTER_TEXT.search(sentence, verb.end())
    return verb.end(), place.start() if place else len(sentence)


def _trimmed(text: str, start: int, end: int) -> Span:
    part = text[start:end]
    return Span(end - len(part.lstrip(_EDGES)), start + len(part.rstrip(_EDGES)))


def _fact(texts: list[str], span: Span) -> list[Fact]:
    values = tuple(dict.fromkeys(map(plain, texts)))
    return [Fact(values, span)] if all(values) and span.start < span.end else []
