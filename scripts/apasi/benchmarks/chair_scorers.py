"""Which objects a caption names, and which of those its photo's labels lack."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from apasi.errors import UserError
from apasi.records.files import Record
from apasi.records.labels import read_annotations
from apasi.text.lexicon import Lexicon
from apasi.text.objects import join_pairs, offsets_in_any_case
from apasi.text.vocabulary import object_of_word, read_vocabulary
from apasi.text.words import normaliser

_NAMES = (
    "air plane, baseball bat, baseball glove, cell phone, fire hydrant, hair drier, home plate, "
    "hot dog, laptop computer, mobile phone, motor bike, motor cycle, parking meter, potted plant, "
    "sports ball, stop light, stop sign, street light, suit case, teddy bear, tennis racket, "
    "traffic light, traffic signal, train track, wine glass"
)
_ANIMALS = "animal, bear, bird, cat, cow, cub, dog, elephant, giraffe, horse, sheep, zebra"
# Two words that count as one. Without the last kinds, "baby" and "passenger" would be people.
PAIRS = (
    {name: name for name in _NAMES.split(", ")}
    | {"bow tie": "tie", "toilet seat": "toilet", "wine glas": "wine glass"}
    | {f"{age} {animal}": animal for age in ("baby", "adult") for animal in _ANIMALS.split(", ")}
    | {f"passenger {vehicle}": vehicle for vehicle in ("jet", "train")}
)


class Term(NamedTuple):
    text: str
    start: int  # in the caption
    end: int


class Chair:
    def __init__(self, vocabulary: Path, normaliser_name: str, nltk_data: Path | None) -> None:
        synonyms = read_vocabulary(vocabulary)
        self.vocabulary = vocabulary
        self.objects = object_of_word(synonyms)
        self.normalise = normaliser(normaliser_name, synonyms, nltk_data)

    def terms(self, caption: str) -> list[Term]:
        words = self.normalise(caption)
        starts, terms = offsets_in_any_case(caption, words), []
        for first, phrase in join_pairs([word.form for word in words], PAIRS):
            last = first + (phrase in PAIRS)
            end = starts[last] + len(words[last].token)
            terms.append(Term(PAIRS.get(phrase, phrase), starts[first], end))
        return terms

    def classes(self, labels: list[str], file: Path) -> set[str]:
        # Dropping such a label would count every mention of its object as hallucinated.
        if unknown := [label for label in labels if label not in self.objects]:
            raise UserError(
                f"{file} has the label {unknown[0]!r}, which {self.vocabulary} lacks. Use COCO's "
                "own names, or choose the `evaluate.chair.vocabulary` that goes with these labels."
            )
        return {self.objects[label] for label in labels}

    def truth(self, ids: Iterable[str], instances: Path, captions: Path) -> dict[str, set[str]]:
        """A photo's labelled objects and those that its human captions name."""
        wanted = set(ids)
        truth: dict[str, set[str]] = defaultdict(set)
        for photo, name in read_annotations(instances, "instances"):
            if photo in wanted:
                truth[photo] |= self.classes([name], instances)
        for photo, caption in read_annotations(captions, "captions"):
            if photo in wanted:
                truth[photo] |= {name for _, name in self.read(caption)[0]}
        return dict(truth)

    def judge(self, caption: str, truth: set[str]) -> Record:
        mentions, tokens = self.read(caption)
        words = caption.lower().split()
        grams = list(zip(words, words[1:], words[2:], words[3:], strict=False))
        return {
            "truth": sorted(truth),
            "objects": [name for _, name in mentions],
            "hallucinated": [[term.text, name] for term, name in mentions if name not in truth],
            "spans": [[term.start, term.end] for term, _ in mentions],
            "tokens": tokens,
            "four_grams": len(grams),
            "repeated": len(grams) - len(set(grams)),
        }

    def read(self, caption: str) -> tuple[list[tuple[Term, str]], int]:
        """Each mention with its object, and the caption's length."""
        terms = self.terms(caption)
        # In a caption with a toilet, a seat is no chair.
        ignored = "seat" if any(term.text == "toilet" for term in terms) else None
        kept = (term for term in terms if term.text in self.objects and term.text != ignored)
        return [(term, self.objects[term.text]) for term in kept], len(terms)


class OwnChair(Chair):
    """For any labels and vocabulary. It counts the labels' classes, and nothing else."""

    def __init__(
        self, vocabulary: Path, normaliser_name: str, nltk_data: Path | None, classes: list[str]
    ) -> None:
        self.lexicon = Lexicon.read(vocabulary)
        self.objects = self.lexicon.objects_of(classes)
        self.counted = set(self.objects.values())
        for phrase, word in PAIRS.items():
            if (name := self.lexicon.object_of(word)) and not self.lexicon.object_of(phrase):
                self.lexicon.add(phrase, name)
        self.normalise = normaliser(normaliser_name, self.lexicon.synonyms, nltk_data)

    def classes(self, labels: list[str], file: Path) -> set[str]:
        """A photo with a duck has a bird, if the labels know both."""
        names = {self.objects[label] for label in labels}
        return names | {self.lexicon.wider.get(name, name) for name in names} & self.counted

    def read(self, caption: str) -> tuple[list[tuple[Term, str]], int]:
        # The other objects are read too, so that a hot dog is never taken for a dog.
        found = self.lexicon.find(caption, words := self.normalise(caption))
        kept = (one for one in found if one.object in self.counted)
        return [(Term(one.text, one.start, one.end), one.object) for one in kept], len(words)
