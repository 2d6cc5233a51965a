"""Texts without the sentences that the self-check objects to."""

import re
from collections.abc import Sequence
from itertools import pairwise

from apasi.text.sentences import sentences

Spans = Sequence[Sequence[int]]
REPEATED_WORDS = 5  # a shorter run, such as "on the left side", is often needed twice


def without(text: str, finished: bool, spans: Spans) -> str:
    """Less each sentence in which a span starts, with any heading or list marker before it."""
    kept = gap = ""
    ends = [sentence.end for sentence in sentences(text, finished)]
    for start, end in pairwise([0, *ends, len(text)]):
        words = text[start:end].lstrip()
        # A paragraph's break outlasts its first sentence.
        gap = max(text[start : end - len(words)], gap, key=lambda space: space.count("\n"))
        if words and not any(start <= first < end for first, _ in spans):
            kept, gap = kept + gap * bool(kept) + words, ""
    return kept


def repeats(text: str) -> list[list[list[int]]]:
    """The spans of the words that end a run which the text has had before, grouped where they
    follow each other."""
    words, seen = list(re.finditer(r"\S+", text)), set()
    found: list[list[list[int]]] = []
    was_repeat = False
    for end in range(REPEATED_WORDS, len(words) + 1):
        run = tuple(word[0].lower() for word in words[end - REPEATED_WORDS : end])
        if is_repeat := run in seen:
            found += [] if was_repeat else [[]]
            found[-1].append(list(words[end - 1].span()))
        was_repeat = is_repeat
        seen.add(run)
    return found
