"""The generated questions about one picture, in both forms, with balanced answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from apasi.records.draws import generator
from apasi.records.files import Record
from apasi.triples.rows import OPEN, YES_NO, triple

COUNTS = range(1, 7)
# For each axis, the open question's and the yes-or-no question's words, from its start to its end.
PLACES = (
    (("further left", "to the left of"), ("further right", "to the right of")),
    (("higher", "above"), ("lower", "below")),
)


@dataclass(frozen=True)
class Dealer:
    """Draws for the nth picture of a series, such as the scenes of the test set."""

    seed: int
    series: str
    number: int

    def deal[Item](self, purpose: str, cards: Sequence[Item]) -> Item:
        """From one shuffled deck after another, so that even a few pictures are balanced."""
        deck, place = divmod(self.number, len(cards))
        return generator(self.seed, self.series, purpose, deck).sample(cards, len(cards))[place]

    def flip(self, purpose: str) -> bool:
        return self.deal(purpose, (True, False))

    def chance(self, purpose: str) -> Random:
        return generator(self.seed, self.series, purpose, "picture", self.number)

    def claim[Item](self, kind: str, true: Item, values: Sequence[Item]) -> Item:
        """What a yes-or-no question asserts: the truth for half of the pictures."""
        if self.flip(f"{kind} holds"):
            return true
        return self.chance(f"false {kind}").choice([value for value in values if value != true])


@dataclass(frozen=True)
class Asked:
    kind: str
    question: str
    answer: str
    rephrased: str
    holds: bool

    def rows(self, photo: str) -> list[Record]:
        name, verdict = f"{photo}/{self.kind}", "yes" if self.holds else "no"
        return [
            triple(name, photo, self.kind, self.question, self.answer, OPEN),
            triple(name, photo, self.kind, self.rephrased, verdict, YES_NO),
        ]


def existence(name: str, with_article: str, is_there: bool) -> Asked:
    return Asked(
        "existence",
        f"Could you describe the {name} in the picture?",
        f"There is {with_article if is_there else f'no {name}'} in the picture.",
        f"Is there {with_article} in the picture?",
        is_there,
    )


def counting(dealer: Dealer, name: str, plural: str, count: int) -> Asked:
    claimed = dealer.claim("count", count, COUNTS)
    asked = (
        f"Is there exactly 1 {name}" if claimed == 1 else f"Are there exactly {claimed} {plural}"
    )
    question = f"How many {plural} are in the picture?"
    return Asked("counting", question, str(count), f"{asked} in the picture?", claimed == count)


def size(dealer: Dealer, large: str, small: str, is_photo: bool = False) -> Asked:
    """In a photo, a near cup can look larger than a far bus."""
    ask_larger = dealer.flip("ask for the larger")
    word, right, wrong = ("larger", large, small) if ask_larger else ("smaller", small, large)
    which = f"looks {word} in the picture" if is_photo else f"is {word}"
    return _which_of_two(dealer, "size", which, f"{word} than", right, wrong)


def position(dealer: Dealer, axis: int, first: str, last: str) -> Asked:
    """`first` is further left if the axis is 0, and higher if it is 1."""
    ask_last = dealer.flip("ask for the last")
    which, relation = PLACES[axis][ask_last]
    right, wrong = (last, first) if ask_last else (first, last)
    return _which_of_two(dealer, "position", f"is {which}", relation, right, wrong)


def _which_of_two(
    dealer: Dealer, kind: str, which: str, relation: str, right: str, wrong: str
) -> Asked:
    one, other = (right, wrong) if dealer.flip(f"{kind} named first") else (wrong, right)
    holds = dealer.flip(f"{kind} holds")
    subject, compared = (right, wrong) if holds else (wrong, right)
    return Asked(
        kind,
        f"Which {which}, the {one} or the {other}?",
        f"The {right}.",
        f"Is the {subject} {relation} the {compared}?",
        holds,
    )
