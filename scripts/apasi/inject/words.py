"""The `swap` stage: injection that replaces the names of objects alone, and needs no model."""

from random import Random

from apasi.inject.conventions import CONVENTIONS, Paper
from apasi.inject.graph import absent_neighbours, read_graph
from apasi.inject.outcome import Discard, as_record, write_outcome
from apasi.progress import Progress
from apasi.records.draws import generator
from apasi.records.files import Record, read_jsonl
from apasi.records.spec import Spec
from apasi.text.objects import Mention


def swap(spec: Spec) -> None:
    descriptions = read_jsonl(spec.path("descriptions"))
    write_outcome(swap_words(descriptions, *read_graph(spec.path("graph")), spec.settings), spec)


def swap_words(
    descriptions: list[Record], mentions: dict[str, list[Mention]], graph: Record, settings: Record
) -> list[Record]:
    """One record for each description, in order: its pair, or why it was `discarded`."""
    conventions, records = CONVENTIONS[settings["follow"]](graph), []
    for description in Progress("swap", len(descriptions), "answer").over(descriptions):
        sample = description["id"]
        rng = generator("swap", settings["seed"], settings["iteration"], sample)
        records.append(as_record(sample, _swapped(conventions, description, mentions[sample], rng)))
    return records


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
