"""Each point of injection on which the paper and the authors' code differ."""

import math
import re
from itertools import pairwise

from apasi.inject.openings import Opening, ReleasedOpening
from apasi.inject.templates import TEMPLATES
from apasi.records.files import Record
from apasi.text.objects import Mention, WordSearch
from apasi.text.sentences import Span, sentences, whole_part

FEWEST_WORDS = 4
_STOP_BY_NO_DIGIT = re.compile(r"(?<!\d)\.(?!\d)")


class Paper:
    templates: tuple[str, ...] = TEMPLATES
    opening: type[Opening] = Opening

    def __init__(self, graph: Record) -> None:
        self.graph = graph
        self.search = WordSearch({name: node["synonyms"] for name, node in graph.items()})

    def pair(self, description: Record) -> Record:
        """A description as a pair, with nothing replaced yet."""
        finished = description["finished"]
        sides = dict.fromkeys(("chosen", "rejected"), whole_part(description["text"], finished))
        asked = {key: description[key] for key in ("id", "image", "prompt")}
        return asked | sides | {"finished": finished}

    def sentences(self, text: str, finished: bool) -> list[Span]:
        return sentences(text, finished)

    @staticmethod
    def weight(sentence: int, total: int) -> float:
        return 1 + (sentence - 1) / total

    def named(self, text: str, mentions: list[Mention]) -> set[str]:
        """The objects that are not absent."""
        return {mention.object for mention in mentions} | self.search.named_in(text)

    def absent(self, named: set[str]) -> list[str]:
        return [name for name in self.graph if name not in named]

    def fallback_guides(self, named: set[str]) -> list[str]:
        """For an anchor with no absent neighbour."""
        return self.absent(named)

    def joined(self, rejected: str, kept: str, is_end: bool) -> str:
        """`rejected` and then text of `chosen`, up to the next replacement or the end."""
        return rejected + kept

    def words_to_replace(self, mentions: int) -> int:
        """0 where there are too few."""
        return max(FEWEST_WORDS, round(mentions / 2)) if mentions >= FEWEST_WORDS else 0

    def word_anchors(self, replaced: str, staying: list[str]) -> list[str]:
        """The objects whose neighbour may take a word's place."""
        return [replaced]


class Released(Paper):
    templates = TEMPLATES[1:]
    opening = ReleasedOpening

    def pair(self, description: Record) -> Record:
        return super().pair(description | {"finished": True})

    def sentences(self, text: str, finished: bool) -> list[Span]:
        cuts = [0, *(stop.end() for stop in _STOP_BY_NO_DIGIT.finditer(text)), len(text)]
        return [
            Span(end - len(piece.lstrip()), start + len(piece.rstrip()))
            for start, end in pairwise(cuts)
            if (piece := text[start:end]).strip()
        ]

    @staticmethod
    def weight(sentence: int, total: int) -> float:
        """From 1 at the second sentence to 2 at the last."""
        return 1 + (math.sqrt(sentence - 1) - 1) / (math.sqrt(total - 1) - 1) if total > 2 else 1

    def named(self, text: str, mentions: list[Mention]) -> set[str]:
        return {mention.object for mention in mentions}

    def fallback_guides(self, named: set[str]) -> list[str]:
        return list(self.graph)

    def joined(self, rejected: str, kept: str, is_end: bool) -> str:
        parts = [rejected, *(kept[start:end] for start, end in self.sentences(kept, True))]
        text = " ".join(filter(None, parts))
        return text.removesuffix(".") + "." if is_end else f"{text} "

    def words_to_replace(self, mentions: int) -> int:
        return half if (half := round(mentions / 2)) >= FEWEST_WORDS else 0

    def word_anchors(self, replaced: str, staying: list[str]) -> list[str]:
        return staying


CONVENTIONS = {"paper": Paper, "released": Released}
