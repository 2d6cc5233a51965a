"""CHAIR (Rohrbach et al., 2018) as OPERA and APASI compute it, quirks included."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from apasi.benchmarks.intervals import pooled_ratio
from apasi.errors import UserError
from apasi.records.files import Record
from apasi.records.labels import read_annotations
from apasi.text.objects import join_pairs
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


class Chair:
    def __init__(self, vocabulary: Path, normaliser_name: str, nltk_data: Path | None) -> None:
        synonyms = read_vocabulary(vocabulary)
        self.vocabulary = vocabulary
        self.objects = object_of_word(synonyms)
        self.normalise = normaliser(normaliser_name, synonyms, nltk_data)

    def terms(self, caption: str) -> list[str]:
        forms = [word.form for word in self.normalise(caption)]
        return [PAIRS.get(phrase, phrase) for _, phrase in join_pairs(forms, PAIRS)]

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
                truth[photo] |= {name for _, name in self._mentions(self.terms(caption))}
        return dict(truth)

    def judge(self, caption: str, truth: set[str]) -> Record:
        terms = self.terms(caption)
        mentions = self._mentions(terms)
        words = caption.lower().split()
        grams = list(zip(words, words[1:], words[2:], words[3:], strict=False))
        return {
            "truth": sorted(truth),
            "objects": [name for _, name in mentions],
            "hallucinated": [[term, name] for term, name in mentions if name not in truth],
            "tokens": len(terms),
            "four_grams": len(grams),
            "repeated": len(grams) - len(set(grams)),
        }

    def _mentions(self, terms: list[str]) -> list[tuple[str, str]]:
        # In a caption with a toilet, a seat is no chair.
        kept = [term for term in terms if term != "seat"] if "toilet" in terms else terms
        return [(term, self.objects[term]) for term in kept if term in self.objects]


def _shares(judged: Record) -> dict[str, tuple[int, int]]:
    """What one answer adds above and below the line of each metric."""
    named, truth = set(judged["objects"]), set(judged["truth"])
    return {
        "chair_s": (bool(judged["hallucinated"]), 1),
        "chair_i": (len(judged["hallucinated"]), len(judged["objects"])),
        "chair_distinct": (len(named - truth), len(named)),
        "recall": (len(named & truth), len(truth)),
        "length": (judged["tokens"], 1),
        "repetition": (judged["repeated"], judged["four_grams"]),
    } | ({"cut_off": (not judged["finished"], 1)} if "finished" in judged else {})


def metrics(answers: list[Record]) -> dict[str, Record]:
    """From judged answers. All are percentages but `length`, which is tokens an answer."""
    # Sorted, so that the intervals do not depend on the order of the answers.
    shares = [_shares(judged) for judged in sorted(answers, key=lambda judged: judged["id"])]
    return {
        name: pooled_ratio(
            [share[name][0] for share in shares],
            [share[name][1] for share in shares],
            scale=1 if name == "length" else 100,
        )
        for name in shares[0]
    }
