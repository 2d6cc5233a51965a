"""Which sentences of an answer are replaced, and with which guide and template."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from apasi.inject.conventions import Paper
from apasi.inject.graph import absent_neighbours
from apasi.inject.outcome import Discard
from apasi.records.files import Record
from apasi.text.objects import Mention
from apasi.text.sentences import Span


@dataclass(frozen=True)
class Choice:
    sentence: int  # counted from 1, as in the paper
    span: Span  # in `chosen`
    anchor: str | None = None  # an object that stays; None for a random guide
    object: str | None = None  # an absent neighbour of the anchor
    guide: str | None = None  # one of that object's synonyms
    template: str | None = None


def draw_sentences(
    total: int, count: int, rng: Random, weight: Callable[[int, int], float] = Paper.weight
) -> list[int]:
    """Without replacement, and never the first."""
    left, drawn = list(range(2, total + 1)), []
    for _ in range(count):
        drawn += rng.choices(left, [weight(k, total) for k in left])
        left.remove(drawn[-1])
    return sorted(drawn)


class Chooser:
    def __init__(self, conventions: Paper, settings: Record) -> None:
        self.conventions, self.graph, self.settings = conventions, conventions.graph, settings
        self.weight = conventions.weight if settings["weights"] == "position" else lambda *_: 1

    def choose(
        self, description: Record, mentions: list[Mention], rng: Random
    ) -> list[Choice] | Discard:
        """Sentences are drawn first, so that every kind of guide replaces the same ones."""
        text, conventions = description["text"], self.conventions
        spans = conventions.sentences(text, description["finished"])
        count = round(self.settings["rate"] * len(spans))
        if not spans:
            return Discard.NO_SENTENCE
        if count == 0:
            return Discard.ROUNDS_TO_ZERO
        if count >= len(spans):
            return Discard.TOO_FEW_SENTENCES
        replaced = {k: spans[k - 1] for k in draw_sentences(len(spans), count, rng, self.weight)}
        if self.settings["guide"] == "none":
            return [Choice(sentence, span) for sentence, span in replaced.items()]
        gone = [*replaced.values(), Span(len(conventions.pair(description)["chosen"]), len(text))]
        staying = [m.object for m in mentions if not any(a <= m.offset < b for a, b in gone)]
        if not staying:
            return Discard.NO_OBJECT
        # An object of the dropped, unfinished sentence is probably in the photo too.
        named, choices = conventions.named(text, mentions), []
        for sentence, span in replaced.items():
            anchor = rng.choice(staying) if self.settings["guide"] == "cooccurring" else None
            if not (candidates := self._candidates(anchor, named)):
                return Discard.NO_GUIDE
            absent = rng.choice(candidates)
            guide = rng.choice(self.graph[absent]["synonyms"])
            template = rng.choice(self.settings.get("templates", conventions.templates))
            choices.append(Choice(sentence, span, anchor, absent, guide, template))
        return choices

    def _candidates(self, anchor: str | None, named: set[str]) -> list[str]:
        if anchor is None:
            return self.conventions.absent(named)
        near = absent_neighbours(self.graph, anchor, named, self.settings["neighbours"])
        return near or self.conventions.fallback_guides(named)
