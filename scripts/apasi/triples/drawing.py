"""A scene's pixels: few, large and flat shapes, which a small model can still make out."""

import cmath
import math

from PIL import Image, ImageDraw, ImageFont

from apasi.triples.scenes import COLORS, SIDE, Point, Scene

LETTER_SIZE, ARROW_RADIUS = 100, 52

# Outlines are complex numbers within the unit square, and their imaginary part grows downwards.
Outline = list[complex]


def _corners(count: int, radii: tuple[float, ...] = (1,)) -> Outline:
    """Around a circle, from its top."""
    turns = (2 * math.pi * n / count - math.pi / 2 for n in range(count))
    return [cmath.rect(radii[n % len(radii)], turn) for n, turn in enumerate(turns)]


def _four_times(quarter: Outline) -> Outline:
    return [corner * 1j**turn for turn in range(4) for corner in quarter]


OUTLINES = {
    "circle": _corners(180),
    "square": _four_times([0.85 + 0.85j]),
    "triangle": [-0.87j, 1 + 0.87j, -1 + 0.87j],
    "star": _corners(10, (1, 0.42)),
    "pentagon": _corners(5),
    "hexagon": _corners(6),
    "cross": _four_times([1 - 0.3j, 1 + 0.3j, 0.3 + 0.3j]),
}
ARROW = [-1 - 0.2j, 0.1 - 0.2j, 0.1 - 0.65j, 1, 0.1 + 0.65j, 0.1 + 0.2j, -1 + 0.2j]
TURNS = {"Right": 1, "Down": 1j, "Left": -1, "Up": -1j}


def draw(scene: Scene) -> Image.Image:
    image = Image.new("RGB", (SIDE, SIDE), "white")
    pen = ImageDraw.Draw(image)
    for figure in (scene.large, scene.small, *scene.group):
        outline = _placed(OUTLINES[figure.shape], figure.centre, figure.radius)
        pen.polygon(outline, COLORS[figure.color])
    pen.polygon(_placed(ARROW, scene.arrow, ARROW_RADIUS * TURNS[scene.direction]), "black")
    font = ImageFont.load_default(LETTER_SIZE)
    pen.text(scene.word_centre, scene.word, "black", font, anchor="mm", stroke_width=2)
    return image


def _placed(outline: Outline, centre: Point, scale: complex) -> list[Point]:
    points = (complex(*centre) + scale * corner for corner in outline)
    return [(round(point.real), round(point.imag)) for point in points]
