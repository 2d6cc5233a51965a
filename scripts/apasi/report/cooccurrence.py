"""How near a hallucinated object is, in the graph, to the correct objects of its answer."""

import math
from collections.abc import Iterator

from apasi.benchmarks.intervals import WHOLE, Tally, ratio, with_intervals
from apasi.records.files import Record

DEPTHS = {"any": math.inf, "top 1": 1, "top 5": 5}


def neighbour_shares(answers: list[Record], graph: Record) -> dict[str, Record]:
    """In per cent of the objects that CHAIR found hallucinated, each counted once an answer."""
    ranks = {
        name: {other: rank for rank, other in enumerate(node["neighbours"], 1)}
        for name, node in graph.items()
    }

    def tallies() -> Iterator[tuple[str, Tally]]:
        for answer in answers:
            named, truth = set(answer["objects"]), set(answer["truth"])
            best = [
                min(found, default=None)
                for found in (
                    [ranks[true][false] for true in named & truth if false in ranks.get(true, {})]
                    for false in named - truth
                )
            ]
            counts = {
                name: sum(r is not None and r <= depth for r in best)
                for name, depth in DEPTHS.items()
            }
            yield answer["id"], {WHOLE: counts | {"n": 1, "objects": len(best)}}

    def shares(sums: Tally) -> Tally:
        return {
            WHOLE: {name: 100 * ratio(sums[WHOLE][name], sums[WHOLE]["objects"]) for name in DEPTHS}
        }

    return with_intervals(tallies(), shares)[WHOLE]
