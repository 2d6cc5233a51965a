"""The `inject` stage."""

from apasi.engine.generation import Generator, Request
from apasi.engine.model import Model
from apasi.engine.vision import Vision
from apasi.inject.waves import Completer, Opening, make_pairs
from apasi.records.files import Record, read_json, read_jsonl
from apasi.records.spec import Spec
from apasi.text.objects import Mention


def blind_completer(model: Model, settings: Record, slots: int | None) -> Completer:
    generator = Generator(model, Vision(model), slots, settings["repetition_penalty"])

    def complete(openings: list[Opening]) -> list[str]:
        requests = [
            Request(o.prompt, None, settings["max_new_tokens"], o.context + o.lead, o.is_complete)
            for o in openings
        ]
        return [answer.text for answer in generator.answer(requests, "inject")]

    return complete


def inject(spec: Spec, shard: int, shards: int) -> list[Record]:
    descriptions = read_jsonl(spec.path("descriptions"))[shard::shards]
    mentions = {
        record["id"]: [Mention(*mention) for mention in record["mentions"]]
        for record in read_jsonl(spec.path("graph") / "mentions.jsonl")
    }
    graph = read_json(spec.path("graph") / "graph.json")
    complete = blind_completer(Model.of_spec(spec), spec.settings, spec.hints["slots"])
    return make_pairs(descriptions, mentions, graph, spec.settings, complete)
