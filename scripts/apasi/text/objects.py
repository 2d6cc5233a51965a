"""Finds the objects that a text names."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator
from itertools import islice
from typing import NamedTuple

from apasi.text.grammar import plural
from apasi.text.vocabulary import Synonyms, object_of_word
from apasi.text.words import Normaliser, Word

NLTK_QUOTES = ("``", "''")  # its tokens for ", which are not in the text
_WORD = re.compile(r"[^\W_]+")


class Mention(NamedTuple):
    object: str
    offset: int


def join_pairs(forms: list[str], pairs: Container[str]) -> Iterator[tuple[int, str]]:
    """Each word with its index, left to right, with any two that are in `pairs` as one."""
    index = 0
    while index < len(forms):
        width = 2 if " ".join(forms[index : index + 2]) in pairs else 1
        yield index, " ".join(forms[index : index + width])
        index += width


def offsets(text: str, tokens: list[str]) -> list[int]:
    starts, cursor = [], 0
    for token in tokens:
        found = -1 if token in NLTK_QUOTES else text.find(token, cursor)
        starts.append(max(found, cursor))
        cursor = found + len(token) if found >= 0 else cursor
    return starts


def offsets_in_any_case(text: str, words: list[Word]) -> list[int]:
    lowered = "".join(letter.lower()[0] for letter in text)  # of the same length
    return offsets(lowered, [word.token.lower() for word in words])


class ObjectParser:
    """The method's parse: synonyms of one or two words, after normalising."""

    def __init__(self, synonyms: Synonyms, normalise: Normaliser) -> None:
        self.objects, self.normalise = object_of_word(synonyms), normalise

    def mentions(self, text: str) -> list[Mention]:
        words = self.normalise(text)
        starts = offsets(text, [word.token for word in words])
        phrases = join_pairs([word.form for word in words], self.objects)
        return [Mention(self.objects[p], starts[at]) for at, p in phrases if p in self.objects]


class WordSearch:
    """Finds an object under any synonym, case or number, even inside a longer name.

    The parse misses "TV", and the "table" of "dining table". A guide must be absent by this
    stricter test too, or the injected sentence would repeat something true.
    """

    def __init__(self, synonyms: Synonyms) -> None:
        self.objects: dict[tuple[str, ...], set[str]] = defaultdict(set)
        for name, words in synonyms.items():
            for word in words:
                for form in (word, f"{word}s", plural(word)):
                    self.objects[_letters(form)].add(name)
        self.longest = max(map(len, self.objects), default=0)

    def named_in(self, text: str) -> set[str]:
        words = _letters(text)
        phrases = {
            words[start : start + length]
            for length in range(1, self.longest + 1)
            for start in range(len(words))
        }
        return {name for phrase in phrases & self.objects.keys() for name in self.objects[phrase]}

    def end_of(self, mention: Mention, text: str) -> int:
        """The end of its longest name there, or of one word if only the parse knows the form."""
        ends = [word.end() for word in islice(_WORD.finditer(text, mention.offset), self.longest)]
        names = (
            end
            for end in ends
            if mention.object in self.objects.get(_letters(text[mention.offset : end]), ())
        )
        return max(names, default=min(ends, default=mention.offset))


def _letters(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(text.lower()))
