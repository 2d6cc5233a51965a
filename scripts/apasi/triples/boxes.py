"""Questions about COCO photos, in the cases where their boxes leave no doubt."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import permutations

from apasi.errors import UserError
from apasi.records.draws import generator
from apasi.records.files import Record
from apasi.records.labels import Box
from apasi.text.grammar import plural, with_article
from apasi.triples import wording
from apasi.triples.wording import COUNTS, Asked, Dealer

# Labelled in heaps or only in part, without a singular, or also the name of a colour.
UNCLEAR = {"banana", "book", "broccoli", "carrot", "dining table", "orange", "scissors", "skis"}
# One is in half of the photos, so its name alone would tell the answer.
ALWAYS_LIKELY = "person"
SMALLEST, SMALLEST_ALONE = 0.005, 0.01  # of the photo's area; one of several is easier to find
SIZE_RATIO = 2.5  # of the outlines, and of the boxes too
CENTRES_APART, EDGES_APART = 0.2, 0.05  # of the photo's width or height


@dataclass(frozen=True)
class Facts:
    """What can safely be asked about one photo."""

    photo: str
    present: list[str]
    absent: dict[str, int]  # how often each is seen with what the photo holds
    counted: dict[int, list[str]]
    sizes: list[tuple[str, str]]  # the larger first
    places: list[tuple[int, str, str]]  # an axis, and the two in their order along it

    def is_complete(self) -> bool:
        return all((self.present, self.absent, self.counted, self.sizes, self.places))


class Labels:
    def __init__(self, boxes: dict[str, list[Box]]) -> None:
        self.boxes = boxes
        self.families = {box.name: box.family for found in boxes.values() for box in found}
        self.together: dict[str, Counter[str]] = defaultdict(Counter)
        for found in boxes.values():
            for name in (names := {box.name for box in found}):
                self.together[name].update(names)

    def rows(self, seed: int, side: str, photos: list[str], wanted: int) -> list[Record]:
        usable = [facts for facts in map(self._facts, photos) if facts.is_complete()]
        if len(usable) < wanted:
            raise UserError(
                f"`triples.photos` needs {wanted} {side} photos, and the boxes of only "
                f"{len(usable)} of coco-small's {len(photos)} allow clear questions. Lower it."
            )
        usable.sort(key=lambda facts: generator(seed, "order", facts.photo).random())
        return [
            row
            for number, (facts, count) in enumerate(_with_even_counts(usable, wanted))
            for asked in _questions(Dealer(seed, f"{side} photos", number), facts, count)
            for row in asked.rows(facts.photo)
        ]

    def _facts(self, photo: str) -> Facts:
        by_name: dict[str, list[Box]] = defaultdict(list)
        for box in self.boxes.get(photo, []):
            by_name[box.name].append(box)
        clear = {name: found for name, found in sorted(by_name.items()) if _is_clear(found)}
        counted: dict[int, list[str]] = defaultdict(list)
        for name, found in clear.items():
            if len(found) in COUNTS:
                counted[len(found)].append(name)
        pairs = list(permutations((found[0] for found in clear.values() if len(found) == 1), 2))
        return Facts(
            photo,
            [name for name in clear if name != ALWAYS_LIKELY],
            self._plausible(set(by_name)),
            dict(counted),
            [(a.name, b.name) for a, b in pairs if _is_larger(a, b)],
            [(axis, a.name, b.name) for a, b in pairs for axis in (0, 1) if _leads(a, b, axis)],
        )

    def _plausible(self, names: set[str]) -> dict[str, int]:
        """Not a relative of what is there: one labeller's truck is another's car."""
        families = {self.families[name] for name in names}
        seen = sum((self.together[name] for name in names), Counter[str]())
        return {
            name: times
            for name, times in sorted(seen.items())
            if self.families[name] not in families and name not in {*UNCLEAR, ALWAYS_LIKELY}
        }


def _is_clear(boxes: list[Box]) -> bool:
    least = SMALLEST if boxes[1:] else SMALLEST_ALONE
    return all(b.name not in UNCLEAR and not b.is_crowd and b.area >= least for b in boxes)


def _is_larger(one: Box, other: Box) -> bool:
    return one.area >= SIZE_RATIO * other.area and one.extent >= SIZE_RATIO * other.extent


def _leads(one: Box, other: Box, axis: int) -> bool:
    """By its centre and by both edges, however a reader measures."""
    gaps = [b - a for a, b in zip(one.spans[axis], other.spans[axis], strict=True)]
    return min(gaps) >= EDGES_APART and sum(gaps) / 2 >= CENTRES_APART


def _with_even_counts(usable: list[Facts], wanted: int) -> list[tuple[Facts, int]]:
    """Each count takes a photo in turn, the rare high ones first, for as long as it has any."""
    offers = {n: iter([facts for facts in usable if n in facts.counted]) for n in reversed(COUNTS)}
    taken: dict[str, tuple[Facts, int]] = {}
    while len(taken) < wanted:
        for count, offer in offers.items():
            if facts := next((facts for facts in offer if facts.photo not in taken), None):
                taken[facts.photo] = facts, count
    return list(taken.values())[:wanted]


def _questions(dealer: Dealer, facts: Facts, count: int) -> list[Asked]:
    rng, is_there = generator(dealer.seed, "objects", facts.photo), dealer.flip("is there")
    (absent,) = rng.choices(list(facts.absent), list(facts.absent.values()))
    name = rng.choice(facts.present) if is_there else absent
    counted = rng.choice(facts.counted[count])
    return [
        wording.existence(name, with_article(name), is_there),
        wording.size(dealer, *rng.choice(facts.sizes), is_photo=True),
        wording.position(dealer, *rng.choice(facts.places)),
        wording.counting(dealer, counted, plural(counted), count),
    ]
