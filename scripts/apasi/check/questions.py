"""What the model is asked of a photo: about each name that it used, and about some guides."""

from apasi.inject.conventions import Paper
from apasi.inject.graph import absent_neighbours
from apasi.records.draws import generator
from apasi.records.files import Record
from apasi.text.grammar import is_plural, is_uncountable, singular, with_article
from apasi.text.objects import Mention, WordSearch

GUIDES = 4  # a photo. They only set the cut.
NEIGHBOURS = 10  # as in the paper's injection


def question(word: str) -> str:
    if is_plural(word):
        return f"Are there {word} in the image?"
    return f"Is there {f'any {word}' if is_uncountable(word) else with_article(word)} in the image?"


def names_in(text: str, mentions: list[Mention], search: WordSearch) -> dict[str, Record]:
    """By word, in the singular, not by object: a man in the photo is no reason to name a woman."""
    names: dict[str, Record] = {}
    limits = [mention.offset for mention in mentions[1:]] + [len(text)]
    for mention, limit in zip(mentions, limits, strict=False):
        end = search.end_of(mention, text[:limit])
        if word := singular(" ".join(text[mention.offset : end].lower().split())):
            name = names.setdefault(word, {"object": mention.object, "word": word, "spans": []})
            name["spans"].append([mention.offset, end])
    return names


def with_glance(described: dict[str, Record], glanced: dict[str, Record]) -> dict[str, Record]:
    """The glance's names come first. Spans are those in the description alone."""
    first = {
        word: described.get(word, name | {"spans": []}) | {"glanced": True}
        for word, name in glanced.items()
    }
    return first | {word: name for word, name in described.items() if word not in first}


def draw_guides(description: Record, objects: set[str], paper: Paper) -> list[Record]:
    """Of those that injection could use: frequent neighbours of `objects` that are not named."""
    graph, named = paper.graph, objects | paper.search.named_in(description["text"])
    near = {
        neighbour
        for anchor in objects & graph.keys()
        for neighbour in absent_neighbours(graph, anchor, named, NEIGHBOURS)
    }
    drawn = generator("guides", description["id"]).sample(sorted(near), min(GUIDES, len(near)))
    return [{"object": name, "word": singular(graph[name]["synonyms"][0])} for name in drawn]
