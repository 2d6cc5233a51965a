"""Progress as plain lines, which read the same on a terminal and in a job's log."""

import logging
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

from tqdm import tqdm

log = logging.getLogger("apasi")

SECONDS_BETWEEN_LINES = 10
Item = TypeVar("Item")


class Progress:
    def __init__(self, label: str, total: int, unit: str) -> None:
        self.label, self.total, self.unit = label, total, unit
        self.count = 0
        self.started = self.shown = time.monotonic()

    def advance(self, count: int = 1, note: str = "") -> None:
        self.count += count
        now = time.monotonic()
        if self.count == self.total or now - self.shown >= SECONDS_BETWEEN_LINES:
            self.shown = now
            meter = tqdm.format_meter(
                self.count, self.total, now - self.started, prefix=self.label, unit=self.unit
            )
            log.info("%s %s", meter, note)

    def over(self, items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            self.advance()
            yield item
