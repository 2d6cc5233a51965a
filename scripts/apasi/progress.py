"""Progress with the time left: a bar on a terminal, and plain lines anywhere else."""

import logging
import os
import time
from collections.abc import Iterable, Iterator

from tqdm import tqdm

from apasi import screen

log = logging.getLogger("apasi")

SECONDS_BETWEEN_BARS = 0.25


class Progress:
    """`total` is what is left to do, so that work from before a resume does not raise the rate."""

    def __init__(self, label: str, total: int, unit: str) -> None:
        self.label, self.total, self.unit = label, total, unit
        self.count, self.note = 0, ""
        self.started = self.shown = time.monotonic()
        self.is_direct = screen.is_terminal()
        has_screen = self.is_direct or screen.RELAYED in os.environ
        self.has_bar = has_screen and total > 0 and log.isEnabledFor(logging.INFO)
        if self.has_bar:
            self._draw()

    def advance(self, count: int = 1, note: str = "") -> None:
        self.count, self.note = self.count + count, note
        waited = time.monotonic() - self.shown
        if self.has_bar and self.count < self.total:
            if waited >= SECONDS_BETWEEN_BARS:
                self._draw()
        elif self.count == self.total or waited >= screen.SECONDS_BETWEEN_LINES:
            if self.has_bar and self.is_direct:
                screen.show(screen.ERASE)
            log.info("%s", self._meter())

    def over[Item](self, items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            self.advance()
            yield item

    def _draw(self) -> None:
        meter = self._meter()
        screen.show(screen.bar(meter) if self.is_direct else f"{meter}\r")

    def _meter(self) -> str:
        self.shown = time.monotonic()
        meter = tqdm.format_meter(
            self.count, self.total, self.shown - self.started, prefix=self.label, unit=self.unit
        )
        return f"{meter} {self.note}".rstrip()
