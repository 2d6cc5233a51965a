"""The `check` stage: all of a photo's questions are branches of one tree."""

from collections.abc import Iterator
from pathlib import Path

from apasi.check.outcome import KINDS
from apasi.check.questions import draw_guides, names_in, question, with_glance
from apasi.engine.leaning import Leaning
from apasi.engine.model import Model
from apasi.engine.vision import Vision
from apasi.inject.conventions import Paper
from apasi.inject.graph import mentions_in, read_graph
from apasi.progress import Progress
from apasi.records.files import Record, stream_jsonl
from apasi.records.journal import resumed
from apasi.records.photos import read_photos
from apasi.records.spec import Spec


def check(spec: Spec, shard: int, shards: int) -> list[Record]:
    records = list(_with_questions(spec, shard, shards))
    asked = [record for record in records if record["named"]]
    photos = {photo.id: photo for photo in read_photos(spec.path("photos"))}

    def scores(missing: list[int]) -> Iterator[tuple[int, list[float]]]:
        leaning = Leaning(Vision(Model.of_spec(spec), spec.optional_path("features")))
        left = [
            (photos[record["id"]], [question(one["word"]) for one in _objects(record)])
            for record in (asked[place] for place in missing)
        ]
        return enumerate(Progress("check", len(left), "photo").over(leaning.of(left)))

    found = resumed(spec.work, [record["id"] for record in asked], scores)
    for record, own in zip(asked, found, strict=True):
        for one, score in zip(_objects(record), own, strict=True):
            one["score"] = score
    return records


def _objects(record: Record) -> list[Record]:
    return [one for kind in KINDS for one in record[kind]]


def _with_questions(spec: Spec, shard: int, shards: int) -> Iterator[Record]:
    def read(texts: Path, graph: Path) -> Iterator[tuple[Record, dict[str, Record]]]:
        search, parsed = Paper(read_graph(graph)).search, mentions_in(graph, shard, shards)
        for record, (_, mentions) in zip(stream_jsonl(texts, shard, shards), parsed, strict=True):
            yield record, names_in(record["text"], mentions, search)

    paper, glances = Paper(read_graph(spec.path("graph"))), spec.optional_path("glances")
    glanced = glances and read(glances, spec.path("glance graph"))
    for description, names in read(spec.path("descriptions"), spec.path("graph")):
        named = list((with_glance(names, next(glanced)[1]) if glanced else names).values())
        guides = draw_guides(description, {name["object"] for name in named}, paper)
        yield description | {"named": named, "guides": guides}
