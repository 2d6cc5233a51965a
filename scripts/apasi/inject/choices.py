"""Which sentences of an answer are replaced, and with which guide and template."""

from dataclasses import dataclass
from enum import StrEnum
from itertools import islice
from random import Random

from apasi.inject.templates import TEMPLATES
from apasi.records.files import Record
from apasi.text.objects import Mention, WordSearch
from apasi.text.sentences import Span, sentences, whole_part


class Discard(StrEnum):
    NO_SENTENCE = "the answer has no whole sentence"
    ROUNDS_TO_ZERO = "rate x sentences rounds to zero"
    TOO_FEW_SENTENCES = "the rate would replace the first sentence too"
    NO_OBJECT = "the sentences that stay name no object"
    NO_GUIDE = "the answer names every object of the graph"
    GUIDE_LOST = "the completion made another word of the guide"


@dataclass(frozen=True)
class Choice:
    sentence: int  # counted from 1, as in the paper
    span: Span  # in `chosen`
    anchor: str  # an object that stays
    object: str  # an absent neighbour of the anchor
    guide: str  # one of that object's synonyms
    template: str


def draw_sentences(total: int, count: int, rng: Random) -> list[int]:
    """Without replacement, sentence k weighing 1 + (k - 1) / total, and never the first."""
    left, drawn = list(range(2, total + 1)), []
    for _ in range(count):
        drawn += rng.choices(left, [1 + (k - 1) / total for k in left])
        left.remove(drawn[-1])
    return sorted(drawn)


class Chooser:
    def __init__(self, graph: Record, rate: float, neighbours: int) -> None:
        self.graph, self.rate, self.neighbours = graph, rate, neighbours
        self.search = WordSearch({name: node["synonyms"] for name, node in graph.items()})

    def choose(
        self, text: str, finished: bool, mentions: list[Mention], rng: Random
    ) -> list[Choice] | Discard:
        spans = sentences(text, finished)
        count = round(self.rate * len(spans))
        if not spans:
            return Discard.NO_SENTENCE
        if count == 0:
            return Discard.ROUNDS_TO_ZERO
        if count >= len(spans):
            return Discard.TOO_FEW_SENTENCES
        replaced = {k: spans[k - 1] for k in draw_sentences(len(spans), count, rng)}
        gone = [*replaced.values(), Span(len(whole_part(text, finished)), len(text))]
        staying = [m.object for m in mentions if not any(a <= m.offset < b for a, b in gone)]
        if not staying:
            return Discard.NO_OBJECT
        # An object of the dropped, unfinished sentence is probably in the photo too.
        named = {mention.object for mention in mentions} | self.search.named_in(text)
        if named >= self.graph.keys():
            return Discard.NO_GUIDE
        choices = []
        for sentence, span in replaced.items():
            anchor = rng.choice(staying)
            absent = rng.choice(self._candidates(anchor, named))
            guide = rng.choice(self.graph[absent]["synonyms"])
            choices.append(Choice(sentence, span, anchor, absent, guide, rng.choice(TEMPLATES)))
        return choices

    def _candidates(self, anchor: str, named: set[str]) -> list[str]:
        near = (name for name in self.graph[anchor]["neighbours"] if name not in named)
        return list(islice(near, self.neighbours)) or [n for n in self.graph if n not in named]
