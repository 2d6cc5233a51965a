"""What a drawn scene holds, and its question of each of the eight types."""

from dataclasses import dataclass
from itertools import product
from random import Random

from apasi.records.files import Record
from apasi.text.grammar import regular_plural
from apasi.triples import wording
from apasi.triples.wording import COUNTS, Asked, Dealer

SIDE, CELL, COLUMNS, ROWS = 512, 128, 4, 3  # the word has a fourth row to itself
SHAPES = ("circle", "square", "triangle", "star", "pentagon", "hexagon", "cross")
COLORS = {
    "red": (220, 20, 20),
    "green": (20, 150, 40),
    "blue": (20, 70, 230),
    "yellow": (245, 220, 0),
    "purple": (130, 30, 170),
    "orange": (255, 130, 0),
}
DIRECTIONS = ("Left", "Right", "Up", "Down")
# None is a word of the question, or names a shape, colour, number or direction.
_WORDS = """
BAKERY BEACH BRAVE BREAD BRIDGE CANDY CHAIR CLEAN CLOUD DANCE DREAM EARTH FIELD FLAME FRESH FRUIT
GARDEN GLASS GRAPE HAPPY HEART HOTEL HOUSE JUICE LEMON LUNCH MAGIC MARKET MUSIC NIGHT OCEAN PAPER
PARTY PEACE PLANT QUIET RADIO RIVER SMILE SPEED STORM SUGAR SWEET TABLE TIGER TRAIN WATER WINTER
"""

Point = tuple[int, int]


@dataclass(frozen=True)
class Figure:
    shape: str
    color: str
    centre: Point
    radius: int

    @property
    def name(self) -> str:
        return f"{self.color} {self.shape}"


@dataclass(frozen=True)
class Scene:
    """The large figure, the small one and the group each have their own shape and colour."""

    large: Figure
    small: Figure
    group: tuple[Figure, ...]
    direction: str
    arrow: Point
    word: str
    other_spelling: str
    word_centre: Point


def rows(seed: int, side: str, number: int) -> list[Record]:
    asked = _questions(Dealer(seed, f"{side} scenes", number))
    return [row for one in asked for row in one.rows(f"{side}-scene-{number}")]


def named(seed: int, photo: str) -> Scene:
    side, _, number = photo.split("-")
    return _compose(Dealer(seed, f"{side} scenes", int(number)))


def _compose(dealer: Dealer) -> Scene:
    rng = dealer.chance("scene")
    shapes, colors = rng.sample(SHAPES, 3), rng.sample(list(COLORS), 3)
    top, word_row = rng.choice([(CELL, 0), (0, ROWS)])
    column, row = rng.randrange(COLUMNS - 1), rng.randrange(ROWS - 1)

    def near(across: float, down: float) -> Point:
        x, y = round(CELL * across), top + round(CELL * down)
        return x + rng.randint(-8, 8), y + rng.randint(-8, 8)

    taken = set(product((column, column + 1), (row, row + 1)))
    cells = sorted(set(product(range(COLUMNS), range(ROWS))) - taken)
    free = [near(across + 0.5, down + 0.5) for across, down in cells]
    small, arrow, *places = rng.sample(free, 2 + dealer.deal("count", COUNTS))
    word = rng.choice(_WORDS.split())
    spellings = (word, _misspelt(word, rng))
    shown, other = spellings if dealer.flip("spelt well") else reversed(spellings)
    return Scene(
        large=Figure(shapes[0], colors[0], near(column + 1, row + 1), rng.randint(100, 112)),
        small=Figure(shapes[1], colors[1], small, rng.randint(44, 50)),
        group=tuple(Figure(shapes[2], colors[2], place, 46) for place in places),
        direction=dealer.deal("direction", DIRECTIONS),
        arrow=arrow,
        word=shown,
        other_spelling=other,
        word_centre=(SIDE // 2 + rng.randint(-16, 16), CELL * word_row + CELL // 2),
    )


def _misspelt(word: str, rng: Random) -> str:
    """An inner letter gives way to a copy of its neighbour, or changes places with it."""
    at = rng.choice([n for n in range(1, len(word) - 2) if word[n] != word[n + 1]])
    return word[:at] + word[at + 1] + rng.choice(word[at : at + 2]) + word[at + 2 :]


def _questions(dealer: Dealer) -> list[Asked]:
    scene = _compose(dealer)
    member, singles = scene.group[0].shape, (scene.large, scene.small)
    return [
        _existence(dealer, scene),
        _shape(dealer, dealer.deal("whose shape", singles)),
        _color(dealer, dealer.deal("whose color", singles)),
        _orientation(dealer, scene.direction),
        _ocr(dealer, scene),
        wording.size(dealer, scene.large.name, scene.small.name),
        _position(dealer, scene.large, scene.small),
        wording.counting(dealer, member, regular_plural(member), len(scene.group)),
    ]


def _existence(dealer: Dealer, scene: Scene) -> Asked:
    singles = [scene.large.shape, scene.small.shape]
    absent = [shape for shape in SHAPES if shape not in (*singles, scene.group[0].shape)]
    is_there = dealer.flip("is there")
    shape = dealer.chance("existence").choice(singles if is_there else absent)
    return wording.existence(shape, f"a {shape}", is_there)


def _shape(dealer: Dealer, figure: Figure) -> Asked:
    claimed, subject = dealer.claim("shape", figure.shape, SHAPES), f"{figure.color} object"
    return Asked(
        "shape",
        f"What is the shape of the {subject}?",
        f"The {subject} is a {figure.shape}.",
        f"Is the {subject} a {claimed}?",
        claimed == figure.shape,
    )


def _color(dealer: Dealer, figure: Figure) -> Asked:
    claimed = dealer.claim("color", figure.color, list(COLORS))
    return Asked(
        "color",
        f"What is the color of the {figure.shape}?",
        f"The {figure.shape} is {figure.color}.",
        f"Is the {figure.shape} {claimed}?",
        claimed == figure.color,
    )


def _orientation(dealer: Dealer, direction: str) -> Asked:
    claimed = dealer.claim("direction", direction, DIRECTIONS)
    return Asked(
        "orientation",
        f"Which way does the arrow point? [{', '.join(DIRECTIONS)}]",
        direction,
        f"Does the arrow point {claimed.lower()}?",
        claimed == direction,
    )


def _ocr(dealer: Dealer, scene: Scene) -> Asked:
    claimed = dealer.claim("word", scene.word, [scene.other_spelling])
    rephrased = f'Is the word in the picture spelled "{claimed}"?'
    return Asked(
        "ocr", "Read the word in the picture.", scene.word, rephrased, claimed == scene.word
    )


def _position(dealer: Dealer, one: Figure, other: Figure) -> Asked:
    """Along an axis on which the two do not overlap. The grid leaves at least one."""
    apart = [a for a in (0, 1) if abs(one.centre[a] - other.centre[a]) > one.radius + other.radius]
    axis = dealer.chance("axis").choice(apart)
    first, last = sorted((one, other), key=lambda figure: figure.centre[axis])
    return wording.position(dealer, axis, first.name, last.name)
