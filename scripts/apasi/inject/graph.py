"""The `graph` stage: which objects the model names together."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from apasi.processes import in_processes
from apasi.progress import Progress
from apasi.records.files import Record, read_json, stream_jsonl, write_json, write_jsonl
from apasi.records.spec import Spec
from apasi.text.lexicon import Lexicon, LexiconParser
from apasi.text.objects import Mention, ObjectParser
from apasi.text.vocabulary import Synonyms, read_names, read_vocabulary
from apasi.text.words import normaliser


def cooccurrence(answers: Iterable[list[Mention]], synonyms: Synonyms) -> Record:
    """For each object: how many answers name it, its synonyms, and its neighbours by weight."""
    edges: dict[str, Counter[str]] = defaultdict(Counter)
    for mentions in answers:
        named = {mention.object for mention in mentions}
        for name in named:
            edges[name].update(named)
    return {
        name: {
            "answers": edges[name].pop(name),
            "synonyms": synonyms[name],
            "neighbours": dict(sorted(edges[name].items(), key=lambda edge: (-edge[1], edge[0]))),
        }
        for name in sorted(edges)
    }


def absent_neighbours(graph: Record, anchor: str, named: set[str], most: int) -> list[str]:
    """The most frequent first."""
    return list(islice((name for name in graph[anchor]["neighbours"] if name not in named), most))


def read_graph(folder: Path) -> Record:
    return read_json(folder / "graph.json")


def mentions_in(
    folder: Path, shard: int = 0, shards: int = 1
) -> Iterator[tuple[str, list[Mention]]]:
    """Each answer's id and mentions, in the order of the descriptions."""
    for record in stream_jsonl(folder / "mentions.jsonl", shard, shards):
        # Millions of mentions share a thousand names.
        yield record["id"], [Mention(sys.intern(name), at) for name, at in record["mentions"]]


def build_graph(spec: Spec) -> None:
    own = Lexicon.read(spec.path("vocabulary")) if "own_vocabulary" in spec.settings else None
    synonyms, ids, texts = own.synonyms if own else _synonyms(spec), [], []
    for description in stream_jsonl(spec.path("descriptions")):
        ids.append(description["id"])
        texts.append(description["text"])
    normalise = normaliser(spec.settings["normaliser"], synonyms, spec.optional_path("nltk"))
    parser = LexiconParser(own, normalise) if own else ObjectParser(synonyms, normalise)
    parsed = in_processes(parser.mentions, texts)
    found = zip(ids, Progress("graph", len(texts), "answer").over(parsed), strict=True)
    write_jsonl(spec.folder / "mentions.jsonl", ({"id": i, "mentions": m} for i, m in found))
    answers = (mentions for _, mentions in mentions_in(spec.folder))
    write_json(spec.folder / "graph.json", cooccurrence(answers, synonyms))


def _synonyms(spec: Spec) -> Synonyms:
    read = read_vocabulary if spec.settings.get("has_synonyms", True) else read_names
    listed = read(spec.path("vocabulary"))
    return {name: [word.strip() for word in words] for name, words in listed.items()}
