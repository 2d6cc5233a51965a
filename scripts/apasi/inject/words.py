"""The `swap` stage: injection that replaces the names of objects alone, and needs no model."""

from collections.abc import Iterable, Iterator
from random import Random

from apasi.inject.conventions import CONVENTIONS, Paper
from apasi.inject.graph import absent_neighbours, mentions_in, read_graph
from apasi.inject.outcome import Discard, as_record, write_outcome
from apasi.progress import Progress
from apasi.records.draws import generator
from apasi.records.files import Record, stream_jsonl
from apasi.records.spec import Spec
from apasi.text.objects import Mention


def swap(spec: Spec) -> None:
    path, graph = spec.path("descriptions"), spec.path("graph")
    with path.open("rb") as lines:
        progress = Progress("swap", sum(1 for _ in lines), "answer")
    mentions = (found for _, found in mentions_in(graph))
    answers = progress.over(zip(stream_jsonl(path), mentions, strict=True))
    write_outcome(swap_words(answers, read_graph(graph), spec.settings), spec)


def swap_words(
    answers: Iterable[tuple[Record, list[Mention]]], graph: Record, settings: Record
) -> Iterator[Record]:
    """One record for each description, in order: its pair, or why it was `discarded`."""
    conventions = CONVENTIONS[settings["follow"]](graph)
    for description, mentions in answers:
        sample = description["id"]
        rng = generator("swap", settings["seed"], settings["iteration"], sample)
        yield as_record(sample, _swapped(conventions, description, mentions, rng))


def _swapped(
    conventions: Paper, description: Record, mentions: list[Mention], rng: Random
) -> Record | Discard:
    pair, graph = conventions.pair(description), conventions.graph
    chosen, named = pair["chosen"], conventions.named(description["text"], mentions)
    mentions = [mention for mention in mentions if mention.offset < len(chosen)]
    if not (count := conventions.words_to_replace(len(mentions))):
        return Discard.TOO_FEW_MENTIONS
    if not (absent := conventions.absent(named)):
        return Discard.NO_GUIDE
    commonest = max(absent, key=lambda name: graph[name]["answers"])
    replaced = sorted(rng.sample(mentions, count), key=lambda mention: mention.offset)
    staying = sorted({mention.object for mention in mentions if mention not in replaced})
    rejected, copied, injections = "", 0, []
    for mention in replaced:
        anchor = rng.choice(conventions.word_anchors(mention.object, staying))
        [name] = absent_neighbours(graph, anchor, named, 1) or [commonest]
        word = rng.choice(graph[name]["synonyms"])
        rejected += chosen[copied : mention.offset] + word
        following = (other.offset for other in mentions if other.offset > mention.offset)
        copied = conventions.search.end_of(mention, chosen[: next(following, None)])
        injections.append(
            {"anchor": anchor, "object": name, "guide": word, "replacement": word}
            | {"chosen_span": [mention.offset, copied]}
            | {"rejected_span": [len(rejected) - len(word), len(rejected)]}
        )
    return pair | {"rejected": rejected + chosen[copied:], "injections": injections}
