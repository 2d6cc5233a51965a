"""The `graph` stage: which objects the model names together."""

from collections import Counter, defaultdict
from itertools import islice
from pathlib import Path

from apasi.processes import in_processes
from apasi.progress import Progress
from apasi.records.files import Record, read_json, read_jsonl, write_json, write_jsonl
from apasi.records.spec import Spec
from apasi.text.objects import Mention, ObjectParser
from apasi.text.vocabulary import Synonyms, read_names, read_vocabulary
from apasi.text.words import normaliser


def cooccurrence(answers: list[list[Mention]], synonyms: Synonyms) -> Record:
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


def read_graph(folder: Path) -> tuple[dict[str, list[Mention]], Record]:
    """Each answer's mentions, and the graph."""
    mentions = {
        record["id"]: [Mention(*mention) for mention in record["mentions"]]
        for record in read_jsonl(folder / "mentions.jsonl")
    }
    return mentions, read_json(folder / "graph.json")


def build_graph(spec: Spec) -> None:
    synonyms, descriptions = _synonyms(spec), read_jsonl(spec.path("descriptions"))
    normalise = normaliser(spec.settings["normaliser"], synonyms, spec.optional_path("nltk"))
    texts = [description["text"] for description in descriptions]
    parsed = in_processes(ObjectParser(synonyms, normalise).mentions, texts)
    found = list(Progress("graph", len(texts), "answer").over(parsed))
    records = ({"id": d["id"], "mentions": m} for d, m in zip(descriptions, found, strict=True))
    write_jsonl(spec.folder / "mentions.jsonl", records)
    write_json(spec.folder / "graph.json", cooccurrence(found, synonyms))


def _synonyms(spec: Spec) -> Synonyms:
    read = read_vocabulary if spec.settings.get("has_synonyms", True) else read_names
    listed = read(spec.path("vocabulary"))
    return {name: [word.strip() for word in words] for name, words in listed.items()}
