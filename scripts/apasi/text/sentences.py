"""Where sentences start and end.

A sentence ends at a full stop that is not next to a digit, as in APASI's released code. Beyond
that rule, it does not end inside an abbreviation and it stays on one line. Headings, list markers,
bold labels and lines with no closing mark are layout: they belong to no sentence.
"""

import re
from typing import NamedTuple

_CLOSERS = "[\"'\u201d\u2019)\\]*]*"
_STOP = re.compile(rf"(?<!\.)\.+{_CLOSERS}(?=\s|$)")
_OTHER_END = re.compile(rf"[!?]{_CLOSERS}$")
_LAYOUT = re.compile(r"\s*(?:(?:[-*+\u2022]|\d+[.)]|#+)\s+)*(?:\*\*[^*]{1,80}(?:\*\*:|:\*\*)\s*)?")
_ABBREVIATION = re.compile(
    r"\b(?:Mr|Mrs|Ms|Dr|Prof|Jr|Sr|St|Mt|Ave|Blvd|Rd|Co|Inc|Ltd|No|vs|etc|approx"
    r"|[A-Z]|(?:[A-Za-z]\.)+[A-Za-z])$"
)
_LONGEST_ABBREVIATION = 12
# After an abbreviation, only such a word shows that a new sentence starts.
_OPENER = re.compile(
    r"\s+(?:The|An?|It|Its|There|This|These|They|He|She|In|On|Some|Several|Overall|Additionally)"
    r"[ ,]"
)
_NEXT_CHARACTER = re.compile(r"\s*(\S?)")


class Span(NamedTuple):
    start: int
    end: int


def sentences(text: str, finished: bool = True) -> list[Span]:
    """`finished` is false for a text that was cut off, whose last "3." may be half of "3.5"."""
    spans = []
    for line in re.finditer(r"[^\n]+", text):
        line_is_whole = finished or line.end() < len(text)
        words = line[0].rstrip()
        start = _match(_LAYOUT, words, 0).end()
        ends = [
            stop.end()
            for stop in _STOP.finditer(words, start)
            if (stop.end() == len(words) and line_is_whole)
            or (_is_full_stop(words, stop) and not _follows_digit(words, stop))
        ]
        if _OTHER_END.search(words, max(ends, default=start)):
            ends.append(len(words))
        for end in ends:
            start = _match(_NEXT_CHARACTER, words, start).start(1)
            if any(character.isalpha() for character in words[start:end]):
                spans.append(Span(line.start() + start, line.start() + end))
            start = end
    return spans


def whole_part(text: str, finished: bool) -> str:
    """The text, less the unfinished sentence of one that was cut off."""
    if finished:
        return text
    spans = sentences(text, finished=False)
    return text[: spans[-1].end] if spans else ""


def first_sentence_end(text: str, start: int) -> int | None:
    """Where a sentence that is being written ends, at `start` or later; None if it goes on."""
    line, line_break, _ = text.partition("\n")
    for stop in _STOP.finditer(line, start):
        may_be_decimal = stop.end() == len(text) and _follows_digit(line, stop)
        if _is_full_stop(line, stop) and not may_be_decimal:
            return stop.end()
    return len(line) if line_break else None


def closed(sentence: str) -> str:
    """With a full stop, if it has no closing mark."""
    sentence = sentence.rstrip().rstrip(",:; ")
    return sentence if re.search(rf"[.!?]{_CLOSERS}$", sentence) else f"{sentence}."


def _is_full_stop(line: str, stop: re.Match[str]) -> bool:
    before = max(0, stop.start() - _LONGEST_ABBREVIATION)
    if stop[0] == "." and _ABBREVIATION.search(line, before, stop.start()):
        return bool(_OPENER.match(line, stop.end()))
    # A quotation or an ellipsis can stand in the middle of a sentence.
    return stop[0] == "." or not _match(_NEXT_CHARACTER, line, stop.end())[1].islower()


def _follows_digit(line: str, stop: re.Match[str]) -> bool:
    return line[stop.start() - 1 : stop.start()].isdigit()


def _match(pattern: re.Pattern[str], text: str, start: int) -> re.Match[str]:
    """For patterns that also match nothing."""
    found = pattern.match(text, start)
    assert found is not None
    return found
