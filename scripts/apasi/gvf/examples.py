"""The `examples` stage: training triples as prompts, answers, anchors and claims."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from apasi.gvf.counting import count_sentence, is_bare
from apasi.gvf.places import anchors, claims, polar_claim
from apasi.gvf.premises import premises
from apasi.records.draws import generator
from apasi.records.files import Record, read_jsonl, write_json, write_jsonl
from apasi.records.spec import Spec
from apasi.text.claims import Reading, tagged
from apasi.text.claims.counts import Counts
from apasi.text.claims.facts import Rule
from apasi.text.claims.rules import rule_for

ANSWER, FALSE_PREMISE, TRUE_PREMISE = "answer", "false premise", "true premise"
_SHORT_PHRASE = 5  # words


class Anchored(NamedTuple):
    rule: Rule
    reference: Reading
    answer: str  # as it is trained on


def write_examples(spec: Spec) -> None:
    examples = examples_of(read_jsonl(spec.path("triples")), spec.settings)
    write_jsonl(spec.folder / "examples.jsonl", examples)
    write_json(spec.folder / "counts.json", counts_of(examples))


def examples_of(triples: list[Record], settings: Record) -> list[Record]:
    """For each triple its answer, and then its false and its true premise."""
    understood = [_anchored(triple) for triple in triples]
    known: dict[str, set[str]] = defaultdict(set)
    for triple, anchored in zip(triples, understood, strict=True):
        known[triple["type"]] |= anchored.reference.accepted if anchored else set()
    examples = []
    for triple, anchored in zip(triples, understood, strict=True):
        examples.append(_answered(triple, anchored, settings))
        if anchored and settings["counterfactuals"]:
            examples += _checked(triple, anchored, known[triple["type"]], settings)
    return examples


def counts_of(examples: list[Record]) -> Record:
    types: dict[str, Counter[str]] = defaultdict(Counter)
    for example in examples:
        kind = example["kind"]
        types[example["type"]].update(
            triples=int(kind == ANSWER),
            anchored=int(kind == ANSWER and bool(example["anchors"])),
            examples=1,
            yes=int(kind == TRUE_PREMISE),
            no=int(kind == FALSE_PREMISE),
        )
    return {
        "triples": sum(counts["triples"] for counts in types.values()),
        "examples": len(examples),
        "types": {kind: dict(types[kind]) for kind in sorted(types)},
    }


def _anchored(triple: Record) -> Anchored | None:
    rule, answer = rule_for(triple["type"], triple["question"]), triple["answer"].strip()
    if not rule or not (reference := rule.anchor(answer)):
        return None
    if isinstance(rule, Counts) and is_bare(answer):
        answer = count_sentence(triple["question"], sorted(map(int, reference.accepted)))
    return Anchored(rule, reference, answer)


def _answered(triple: Record, anchored: Anchored | None, settings: Record) -> Record:
    answer = anchored.answer if anchored else triple["answer"].strip()
    example = _example(triple, anchored, ANSWER, triple["question"], answer, settings)
    if triple["type"] == "position" and len(answer.split()) <= _SHORT_PHRASE:
        example["prompt"] += settings["position_prompt"]
    if anchored:
        example["claims"] = claims(triple["type"], *anchored)
    return example


def _checked(
    triple: Record, anchored: Anchored, known: set[str], settings: Record
) -> Iterator[Record]:
    rule, reference, _ = anchored
    rng = generator("premises", settings["seed"], triple["id"])
    both = premises(rule, reference, triple["answer"].strip(), known, rng)
    for kind, word, (question, fact) in zip(
        (FALSE_PREMISE, TRUE_PREMISE), ("No", "Yes"), both, strict=True
    ):
        answer = f"{word}, {fact}" if fact else f"{word}."
        example = _example(triple, anchored, kind, question, answer, settings)
        example["claims"] = [
            polar_claim(triple["type"], answer, is_yes=kind == TRUE_PREMISE),
            *claims(triple["type"], rule, reference, fact, offset=len(answer) - len(fact)),
        ]
        yield example


def _example(
    triple: Record,
    anchored: Anchored | None,
    kind: str,
    question: str,
    answer: str,
    settings: Record,
) -> Record:
    return {
        "id": f"{triple['id']}/{kind.split()[0]}",
        "triple": triple["id"],
        "photo": triple["photo"],
        "type": triple["type"],
        "kind": kind,
        "prompt": tagged(question) if settings["instructions"] else question,
        "answer": answer,
        "anchors": anchors(triple["type"], anchored.rule, anchored.reference) if anchored else [],
        "claims": [],
    }
