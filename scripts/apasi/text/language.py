"""NLTK's tagger and lemmatiser: the same results for less work. It takes a second to import."""

import warnings
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
from nltk.corpus.reader import WordNetCorpusReader
from nltk.corpus.util import LazyCorpusLoader
from nltk.tag import PerceptronTagger


class Tagger(PerceptronTagger):
    def __init__(self) -> None:
        super().__init__()
        self.labels = sorted(self.classes, reverse=True)  # of equal scores, NLTK takes the last
        self.scores = cache(self._scores)

    def tags_at(self, tokens: list[str], places: Iterable[int]) -> list[str]:
        """A tag follows from the two before it, and common words have a fixed one. So only the
        words since the last two such need tagging."""
        context = self.START + [self.normalize(token) for token in tokens] + self.END
        tags, found = [*reversed(self.START), *map(self.tagdict.get, tokens)], []
        for place in places:
            first = place
            while not (tags[place + 2] or (tags[first] and tags[first + 1])):
                first -= 1
            for at in range(first, place + 1):
                if not tags[at + 2]:
                    features = self._get_features(at, tokens[at], context, tags[at + 1], tags[at])
                    known = [self.scores(one) for one in features if one in self.model.weights]
                    tags[at + 2] = self.labels[sum(known[1:], known[0]).argmax()]
            found.append(tags[place + 2])
        return found

    def _scores(self, feature: str) -> np.ndarray:
        weights = self.model.weights[feature]
        return np.array([weights.get(label, 0.0) for label in self.labels])


class _WordLists(WordNetCorpusReader):
    """Skips the senses, which take three seconds to load and which no lemma depends on."""

    def _load_lemma_pos_offset_map(self) -> None:
        for part, name in self._FILEMAP.items():
            with self.open(f"index.{name}") as file:
                for line in file.read().splitlines():
                    if lemma := line.partition(" ")[0]:
                        self._lemma_pos_offset_map[lemma][part] = ()

    def _scan_satellites(self) -> None:
        pass

    def map_wn(self, *_: Any) -> None:
        pass


class Lemmatiser:
    def __init__(self) -> None:
        with warnings.catch_warnings(action="ignore"):  # that it knows no other language
            self.forms = LazyCorpusLoader("wordnet", _WordLists, None)._morphy

    def __call__(self, word: str, part: str = "n") -> str:
        return min(self.forms(word, part), key=len, default=word)
