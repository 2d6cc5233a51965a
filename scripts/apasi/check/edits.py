"""Texts without the sentences that the self-check objects to."""

import re
from collections.abc import Sequence
from itertools import pairwise

from apasi.text.sentences import sentences

Spans = Sequence[Sequence[int]]
REPEATED_WORDS = 5  # a shorter run, such as "on the left side", is often needed twice
# After each comma, an object competes with this word. So greedy decoding ends the list as soon as
# no single object is likelier than the end, where a full stop would compete with all together.
LIST_END = "etc."
_HEADING = re.compile(r"#.*|.*:\**|(\d+\. )?\*\*[^*]+\*\*")


def without(text: str, finished: bool, spans: Spans) -> str:
    """Less each part in which a span starts, with any heading or list marker before it."""
    kept = gap = ""
    for start, end in pairwise([0, *sorted(_part_ends(text, finished)), len(text)]):
        words = text[start:end].lstrip()
        # A paragraph's break outlasts its first sentence.
        gap = max(text[start : end - len(words)], gap, key=lambda space: space.count("\n"))
        if words and not any(start <= first < end for first, _ in spans):
            kept, gap = kept + gap * bool(kept) + words, ""
    return kept


def _part_ends(text: str, finished: bool) -> set[int]:
    """A part is a sentence, a line with no closing mark, or an item of Checklist's list."""
    ends = {sentence.end for sentence in sentences(text, finished)}
    for line in re.finditer(r"\S(?:.*\S)?", text):
        if not _HEADING.fullmatch(line[0]):
            ends.add(line.end())
        if not line.start() and line[0].endswith(f", {LIST_END}"):
            ends |= {mark.end() for mark in re.finditer(r"[:,](?= )", line[0])}
    return ends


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
