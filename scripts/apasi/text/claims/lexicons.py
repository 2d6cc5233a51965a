"""The words for colours and shapes."""

import re

from apasi.text.claims.wording import any_of
from apasi.text.grammar import regular_plural


class Lexicon:
    """Each line of a table is a value, then its other names."""

    def __init__(self, common: str, rare: str, close: str, alike: str = "") -> None:
        self.names = {line[0]: line for line in _table(common + rare)}
        self.common = [line[0] for line in _table(common)]
        self.values = {
            form: value
            for value, names in self.names.items()
            for name in names
            for form in (name, regular_plural(name))
        }
        self.word = any_of(self.values)
        self.pattern = re.compile(rf"\b{self.word}\b")
        self._alike = {frozenset(pair) for pair in _table(alike)}
        self._close = {frozenset(pair) for pair in _table(close)} | self._alike

    def are_alike(self, one: str, other: str) -> bool:
        """Whether either is a right answer where the other is."""
        return one == other or frozenset((one, other)) in self._alike

    def contradicting(self, accepted: set[str]) -> list[str]:
        """The common values that nobody would take for an accepted one."""
        return [
            value
            for value in self.common
            if value not in accepted
            and not any(frozenset((value, other)) in self._close for other in accepted)
        ]


def _table(text: str) -> list[list[str]]:
    lines = (line.split() for line in re.split(r"[\n;]", text))
    return [[name.replace("_", " ") for name in line] for line in lines if line]


COLOURS = Lexicon(
    common="""
        red crimson scarlet reddish; orange; yellow yellowish; green lime olive emerald greenish
        blue navy azure bluish; purple violet lavender lilac purplish; pink pinkish
        brown brownish; black; white ivory whitish; gray grey grayish greyish
    """,
    rare="""
        turquoise teal cyan aqua; magenta fuchsia; gold golden; silver silvery; beige tan cream
        maroon burgundy; indigo; bronze copper; transparent colorless colourless
    """,
    close="""
        turquoise blue; turquoise green; magenta pink; magenta purple; magenta red; gold yellow
        gold orange; gold brown; silver gray; silver white; beige brown; beige white
        beige yellow; maroon red; maroon brown; maroon purple; indigo blue; indigo purple
        bronze brown; bronze orange; transparent white
    """,
)
# A shape's second name is its adjective.
SHAPES = Lexicon(
    common="""
        circle circular disc disk; square square; triangle triangular; star star-shaped
        rectangle rectangular oblong; pentagon pentagonal; hexagon hexagonal
        cross cross-shaped plus_sign plus_symbol; oval oval ellipse elliptical
        heart heart-shaped; diamond diamond-shaped rhombus; octagon octagonal
    """,
    rare="""
        round round; sphere spherical; cube cubic cubical; cylinder cylindrical; cone conical
        pyramid pyramidal; semicircle semicircular semi-circle semi-circular half_circle
        ring ring-shaped torus; spiral spiral helix; crescent crescent-shaped
        trapezoid trapezoidal trapezium; quadrilateral quadrilateral quad; heptagon heptagonal
        parallelogram parallelogram; cuboid cuboid; teardrop teardrop-shaped
    """,
    close="""
        square rectangle; square diamond; circle oval; round oval; sphere circle; sphere oval
        cube square; cube rectangle; cuboid rectangle; cuboid square; cylinder circle
        cylinder rectangle; cone triangle; pyramid triangle; ring circle; semicircle circle
        spiral circle; teardrop oval; quadrilateral square; quadrilateral rectangle
        quadrilateral diamond; parallelogram diamond
    """,
    alike="round circle; round sphere",
)
