"""Finds the objects of a user's vocabulary: in any case and number, by names of any length."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

from apasi.text.grammar import plural, singular
from apasi.text.objects import Mention, offsets_in_any_case
from apasi.text.own_vocabulary import Entry, read_entries
from apasi.text.vocabulary import Synonyms
from apasi.text.words import Normaliser, Word

# Punctuation parts two words, but for a hyphen: "hot-dog" is a hot dog, and "hot, dog" is not.
_PIECE = re.compile(r"[^\W_]+|[^\w\s-]")
Key = tuple[str, ...]


class Found(NamedTuple):
    object: str
    text: str
    start: int
    end: int


class Lexicon:
    def __init__(self, entries: Iterable[Entry]) -> None:
        self.synonyms: Synonyms = defaultdict(list)
        self.objects: dict[Key, str] = {}
        self.beginnings: set[Key] = set()
        self.kinds: set[Key] = set()
        self.wider: dict[str, str] = {}  # of a kind that has become an object of its own
        entries = list(entries)
        heads = {singular(entry.names[0]) for entry in entries}
        for entry in entries:
            name = singular(entry.names[0])
            for word in entry.names + entry.kinds:
                # A word with a line of its own is no synonym of another.
                if singular(word) == name or singular(word) not in heads:
                    self.add(word, name)
            self.kinds.update(key for kind in entry.kinds for key in _keys(kind))

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(read_entries(path))

    def add(self, word: str, name: str) -> None:
        if (form := singular(word)) not in self.synonyms[name]:
            self.synonyms[name].append(form)
        written, *inflected = _keys(word)
        self.objects[written] = self.objects[_key(form)] = name
        for key in [written, *inflected]:
            self.objects.setdefault(key, name)  # "glasses" are no glass, where both are listed
            self.beginnings.update(key[:length] for length in range(1, len(key) + 1))

    def object_of(self, word: str) -> str | None:
        return self.objects.get(_key(word))

    def objects_of(self, classes: Iterable[str]) -> dict[str, str]:
        """The object that each class of some labels is. One that is not listed is added.

        So is a kind: labels that know ducks say nothing of other birds.
        """
        found = {}
        unspaced = {"".join(key): " ".join(key) for key in self.objects}
        for label in classes:
            word = singular(label)
            if not self.object_of(word):
                word = unspaced.get("".join(_key(word)), word)  # some write "pottedplant"
            name = self.object_of(word)
            if name and _key(word) in self.kinds:
                self.wider.setdefault(word, name)
                self.objects |= dict.fromkeys(_keys(word), name := word)
            found[label] = name or word
            self.add(label, found[label])
        return found

    def find(self, text: str, words: list[Word]) -> Iterator[Found]:
        """From left to right, the longest name at each place. `words` are those of the text."""
        starts = offsets_in_any_case(text, words)
        tokens, forms = [_key(word.token) for word in words], [_key(word.form) for word in words]
        first = 0
        while first < len(words):
            last, key = self._longest(tokens, forms, first) if tokens[first] else (first, ())
            if key:
                end = starts[last] + len(words[last].token)
                yield Found(self.objects[key], " ".join(key), starts[first], end)
            first = last + 1

    def _longest(self, tokens: list[Key], forms: list[Key], first: int) -> tuple[int, Key]:
        """The last token of the name that starts here, and the name. It is empty if none does."""
        found: tuple[int, Key] = first, ()
        before: Key = ()
        for last in range(first, len(tokens)):
            spellings = [before + tokens[last], before + forms[last]]
            if tokens[last] and (key := next((k for k in spellings if k in self.objects), None)):
                found = last, key
            if (before := spellings[0]) not in self.beginnings:
                break
        return found


@cache
def _key(text: str) -> Key:
    return tuple(_PIECE.findall(text.lower().replace("\u2019", "'")))


def _keys(word: str) -> list[Key]:
    """As written, singular and plural."""
    form = singular(word)
    return [_key(spelling) for spelling in (word, form, plural(form), f"{form}s")]


class LexiconParser:
    """The method's parse, with a user's vocabulary."""

    def __init__(self, lexicon: Lexicon, normalise: Normaliser) -> None:
        self.lexicon, self.normalise = lexicon, normalise

    def mentions(self, text: str) -> list[Mention]:
        found = self.lexicon.find(text, self.normalise(text))
        return [Mention(one.object, one.start) for one in found]
