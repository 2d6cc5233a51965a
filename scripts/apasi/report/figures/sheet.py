"""A figure of photos and marked text, laid out in columns of equally wide letters."""

import re
from itertools import groupby
from typing import Any

from matplotlib.figure import Figure
from PIL import Image

from apasi.report.samples import CORRECT, INJECTED, PLAIN, REMOVED, WRONG, Pieces

POINTS, LETTER, LINE = 8, 0.602, 1.5  # the font's size; a letter's width and a line's height in it
MOST_LINES = 22
# Each mark has a shape of its own, so that it survives printing in grey.
TEXT: dict[str, dict[str, Any]] = {
    PLAIN: {},
    CORRECT: {"color": "#00508c"},
    REMOVED: {"color": "#00508c"},
    WRONG: {"color": "#a63a00", "weight": "bold"},
    INJECTED: {"color": "#a63a00", "weight": "bold"},
}
UNDERLINED, BOXED = (CORRECT, REMOVED), (WRONG, INJECTED)


class Sheet:
    """x counts letters from the left, and y lines from the top."""

    def __init__(self, width: int) -> None:
        self.figure, self.width = Figure(), width
        self.axes = self.figure.add_axes((0, 0, 1, 1), frame_on=False, xticks=[], yticks=[])

    def text(self, x: float, y: float, width: int, pieces: Pieces | str, title: str = "") -> float:
        """Returns the line below it."""
        if title:
            self.axes.text(x, y, title, size=POINTS + 1, weight="bold", va="center")
            y += 1.2
        for line in _lines([(pieces, PLAIN)] if isinstance(pieces, str) else pieces, width):
            left = x
            for mark, letters in groupby(line, lambda letter: letter[1]):
                text = "".join(letter for letter, _ in letters)
                self._run(left, y, text, mark)
                left += len(text)
            y += 1
        return y

    def _run(self, x: float, y: float, text: str, mark: str) -> None:
        style, ends = TEXT[mark], [x, x + len(text.rstrip())]
        self.axes.text(
            x, y, text, size=POINTS, family="DejaVu Sans Mono", va="center_baseline", **style
        )
        if mark in UNDERLINED:
            self.axes.plot(ends, [y + 0.42] * 2, color=style["color"], linewidth=0.8)
        if mark in BOXED:
            self.axes.fill_between(
                ends,
                y - 0.42,
                y + 0.45,
                facecolor="#ffe9d6",
                edgecolor=style["color"],
                linewidth=0.5,
            )

    def photo(self, x: float, y: float, width: int, image: Image.Image | None) -> float:
        """Inside a square. Returns the line below it."""
        if image is None:
            return self.text(x, y, width, "(The photo is no longer here.)")
        scale = width / max(image.size)
        bottom = y - 0.4 + image.height * scale * LETTER / LINE
        self.axes.imshow(image, extent=(x, x + image.width * scale, bottom, y - 0.4), aspect="auto")
        return bottom + 0.6

    def arrow(self, start: tuple[float, float], end: tuple[float, float]) -> None:
        self.axes.annotate("", end, start, arrowprops={"arrowstyle": "->", "color": "#444"})

    def finished(self, lines: float) -> Figure:
        self.axes.set(xlim=(-1, self.width + 1), ylim=(lines, -1.2))
        inches = POINTS / 72
        self.figure.set_size_inches(
            (self.width + 2) * LETTER * inches, (lines + 1.2) * LINE * inches
        )
        return self.figure


def _lines(pieces: Pieces, width: int) -> list[list[tuple[str, str]]]:
    letters = [(c if c.isprintable() else " ", mark) for text, mark in pieces for c in text]
    lines: list[list[tuple[str, str]]] = [[]]
    for word in re.finditer(rf"(\S{{1,{width}}}) ?", "".join(letter for letter, _ in letters)):
        if len(lines[-1]) + len(word[1]) > width:
            if len(lines) == MOST_LINES:
                return [*lines, [(letter, PLAIN) for letter in "(cut short here)"]]
            lines.append([])
        lines[-1] += letters[word.start() : word.end()]
    return lines


def message(text: str) -> Figure:
    """In place of a figure that the study cannot draw."""
    sheet = Sheet(90)
    return sheet.finished(sheet.text(0, 0, 90, text))
