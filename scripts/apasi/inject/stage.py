"""The `inject` stage."""

from collections.abc import Iterator
from pathlib import Path

from apasi.engine.generation import Generator, Request
from apasi.engine.model import Model
from apasi.engine.vision import Vision
from apasi.inject.graph import mentions_in, read_graph
from apasi.inject.openings import Opening
from apasi.inject.waves import Completer, make_pairs
from apasi.plan.specs import all_settings
from apasi.records.files import Record, stream_jsonl, value_digest
from apasi.records.journal import resumed
from apasi.records.spec import Spec


def blind_completer(model: Model, settings: Record, slots: int | None, work: Path) -> Completer:
    generator = Generator(
        model, Vision(model), slots, repetition_penalty=settings["repetition_penalty"]
    )

    def complete(openings: list[Opening]) -> list[str]:
        def completions(missing: list[int]) -> Iterator[tuple[int, str]]:
            requests = [
                Request(o.prompt, None, settings["max_new_tokens"], o.start, o.is_complete)
                for o in (openings[place] for place in missing)
            ]
            return ((n, answer.text) for n, answer in generator.as_they_end(requests, "inject"))

        # The draws are the same on a rerun, so its waves ask for the same openings.
        return resumed(work, [value_digest(vars(opening)) for opening in openings], completions)

    return complete


def inject(spec: Spec, shard: int, shards: int) -> list[Record]:
    descriptions = list(stream_jsonl(spec.path("descriptions"), shard, shards))
    mentions = dict(mentions_in(spec.path("graph"), shard, shards))
    graph = read_graph(spec.path("graph"))
    complete = blind_completer(Model.of_spec(spec), spec.settings, spec.hints["slots"], spec.work)
    return make_pairs(descriptions, mentions, graph, all_settings(spec), complete)
