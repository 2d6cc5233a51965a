"""The time and peak memory of a piece of work, and two sides' rounds as one result."""

import ctypes
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median
from typing import Any

import psutil
import torch

from apasi.records.files import Record

SECONDS_BETWEEN_LOOKS = 0.02


@dataclass(frozen=True)
class Timed:
    value: Any
    seconds: float
    peak: int  # bytes of the GPU, or else of the process

    def after(self, first: "Timed") -> "Timed":
        return Timed(self.value, first.seconds + self.seconds, max(first.peak, self.peak))


def timed(work: Callable[[], Any]) -> Timed:
    if torch.cuda.is_available():
        torch.cuda.reset_peak_memory_stats()
        started, value = time.perf_counter(), work()
        torch.cuda.synchronize()
        return Timed(value, time.perf_counter() - started, torch.cuda.max_memory_allocated())
    if sys.platform == "linux":
        ctypes.CDLL(None).malloc_trim(0)  # or what the other side freed would still count
    process, over = psutil.Process(), threading.Event()
    seen = [process.memory_info().rss]

    def watch() -> None:
        while not over.wait(SECONDS_BETWEEN_LOOKS):
            seen.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    try:
        started, value = time.perf_counter(), work()
    finally:
        over.set()
    return Timed(value, time.perf_counter() - started, max(seen))


def compared(count: int, ours: list[Timed], peer: list[Timed]) -> Record:
    """Speeds are medians. `low` and `high` are the ratios of the worst and the best round."""
    speeds = [count / median(one.seconds for one in side) for side in (ours, peer)]
    ratios = [b.seconds / a.seconds for a, b in zip(ours, peer, strict=True)]
    return {
        "ours": speeds[0],
        "peer": speeds[1],
        "ratio": speeds[0] / speeds[1],
        "low": min(ratios),
        "high": max(ratios),
        "ours_gib": max(one.peak for one in ours) / 2**30,
        "peer_gib": max(one.peak for one in peer) / 2**30,
        "count": count,
    }
