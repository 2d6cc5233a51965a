"""Which pairs or examples each step trains on. Every engine follows this order."""

from itertools import pairwise

from apasi.records.draws import generator
from apasi.records.files import Record


def draw_some(records: list[Record], count: int, *purpose: int | str) -> list[Record]:
    """In their order. Each id has a lot of its own, so lists that overlap give much the same."""
    ids = sorted(
        (record["id"] for record in records), key=lambda i: generator(*purpose, i).random()
    )
    drawn = set(ids[:count])
    return [record for record in records if record["id"] in drawn]


def draw_epoch(count: int, settings: Record, epoch: int) -> list[int]:
    order = list(range(count))
    generator("epoch", settings["seed"], settings["iteration"], epoch).shuffle(order)
    return order


def in_steps(order: list[int], batch: int) -> list[list[int]]:
    """The last may be short."""
    return [order[first : first + batch] for first in range(0, len(order), batch)]


def draw_steps(pairs: int, settings: Record) -> list[list[int]]:
    """The pairs of every step of every epoch."""
    orders = (draw_epoch(pairs, settings, epoch) for epoch in range(settings["epochs"]))
    return [step for order in orders for step in in_steps(order, settings["batch"])]


def split_steps(steps: list[list[int]], rows_a_step: int) -> list[Record]:
    """The same number of rows for every step, each with the weight of one of its numbers.

    A row for which a short step has no number repeats one, with no weight.
    """
    rows = []
    for place, step in enumerate(steps):
        ends = [len(step) * row // rows_a_step for row in range(rows_a_step + 1)]
        rows += [
            {"step": place, "numbers": step[a:b] or step[:1], "weight": (a < b) / len(step)}
            for a, b in pairwise(ends)
        ]
    return rows
