"""Which pairs each step trains on. Both engines follow this order."""

from apasi.records.draws import generator
from apasi.records.files import Record


def draw_some(records: list[Record], count: int, *purpose: int | str) -> list[Record]:
    """In their order. Each id has a lot of its own, so lists that overlap give much the same."""
    ids = sorted(
        (record["id"] for record in records), key=lambda i: generator(*purpose, i).random()
    )
    drawn = set(ids[:count])
    return [record for record in records if record["id"] in drawn]


def draw_steps(pairs: int, settings: Record) -> list[list[int]]:
    """The pairs of every step of every epoch. An epoch's last step may be short."""
    steps, batch = [], settings["batch"]
    for epoch in range(settings["epochs"]):
        order = list(range(pairs))
        generator("epoch", settings["seed"], settings["iteration"], epoch).shuffle(order)
        steps += [order[first : first + batch] for first in range(0, pairs, batch)]
    return steps


def split_steps(steps: list[list[int]], rows_a_step: int) -> list[Record]:
    """The same number of rows for every step, each with the weight of one of its pairs.

    A row for which a short step has no pair repeats one, with no weight.
    """
    return [
        {"pairs": pairs or step[:1], "weight": bool(pairs) / len(step)}
        for step in steps
        for pairs in (step[row::rows_a_step] for row in range(rows_a_step))
    ]
