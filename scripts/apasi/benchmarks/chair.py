"""CHAIR (Rohrbach et al., 2018) as OPERA and APASI compute it, quirks included."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from apasi.benchmarks import answers
from apasi.benchmarks.base import Benchmark, Judge
from apasi.benchmarks.intervals import WHOLE, Tally, ratio
from apasi.errors import UserError
from apasi.progress import log
from apasi.records.detections import MODEL_LABELLED, read_detections
from apasi.records.files import Record
from apasi.records.labels import read_annotations, read_objects
from apasi.records.own_labels import Labels
from apasi.text.lexicon import Lexicon
from apasi.text.objects import join_pairs, offsets
from apasi.text.sentences import sentences
from apasi.text.vocabulary import object_of_word, read_vocabulary
from apasi.text.words import normaliser

COCO_FILE = re.compile(r"(?:.*\d{4}_)?(\d+)(?:\.jpg)?")  # such as COCO_val2014_000000000042.jpg
LABELS = ("objects", "detections", "instances")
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
        lowered = "".join(letter.lower()[0] for letter in caption)  # of the same length
        starts, terms = offsets(lowered, [word.token.lower() for word in words]), []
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


class ObjectHalBench(Benchmark):
    """Its labels are the files `objects`, `detections`, or COCO's `instances` and `captions`; or
    the user's, which were matched to their photos in planning and are the setting `labels`."""

    on_splits = True
    id_names = ("image_id", "id")
    text_names = ("caption", "text")

    def normaliser(self) -> str | None:
        return self.settings["normaliser"]

    def _questions(self) -> Iterable[Record]:
        return []  # any labelled photos may be described

    def read(self, path: Path) -> list[Record]:
        found = super().read(path)
        for answer in found:
            if name := COCO_FILE.fullmatch(answer["id"]):
                answer["id"] = str(int(name[1]))
        return found

    def joined(self, files: dict[str, list[Record]]) -> list[Record]:
        found = [answer for part in files.values() for answer in part]
        photos = [{"id": photo} for photo in dict.fromkeys(answer["id"] for answer in found)]
        return answers.joined(photos, found, " with ".join(files))

    @cached_property
    def labels(self) -> Labels | None:
        """None for COCO's, which the scorer reads."""
        if "labels" in self.settings:
            return Labels(**self.settings["labels"])
        if "detections" in self.files:
            return read_detections(self.files["detections"], self.settings["threshold"])
        if "objects" in self.files:
            objects = read_objects(self.files["objects"])
            return Labels(objects, sorted(set().union(*objects.values())))
        return None

    @cached_property
    def scorer(self) -> Chair:
        reading = self.files["vocabulary"], self.settings["normaliser"], self.files.get("nltk")
        if not self.settings.get("own_vocabulary"):
            return Chair(*reading)
        if self.labels:
            return OwnChair(*reading, self.labels.classes)
        labelled = read_annotations(self.files["instances"], "instances")
        return OwnChair(*reading, sorted({name for _, name in labelled}))

    def labelled_by(self) -> str | None:
        return self.settings.get("detector")

    def notes_on(self, rows: list[Record]) -> list[str]:
        if not isinstance(self.scorer, OwnChair):
            return []
        count = len(self.scorer.counted)
        if detector := self.labelled_by():
            return [
                f"These scores are {MODEL_LABELLED}: a photo's objects are those that {detector} "
                f"finds with a confidence of {self.settings['threshold']:g} or more. It errs, so "
                "compare them with one another, never with scores from people's labels.",
                f"Only the {count:,} objects that it knows are counted. It found one or more in "
                f"{sum(bool(row['truth']) for row in rows):,} of the {len(rows):,} photos.",
            ]
        return [
            f"Only the {count:,} objects that the labels know are counted, and any of them that a "
            "photo's labels omit counts as absent. Scores cannot be compared with published ones."
        ]

    def marked(self, rows: list[Record], judge: Judge | None) -> list[Record]:
        scorer, ids = self.scorer, [row["id"] for row in rows]
        labels = next((self.files[role] for role in LABELS if role in self.files), Path())
        if self.labels:
            objects = self.labels.objects.items()
            truth = {photo: scorer.classes(names, labels) for photo, names in objects}
        else:
            truth = scorer.truth(ids, labels, self.files["captions"])
        if unknown := [photo for photo in ids if photo not in truth]:
            raise UserError(
                f"{labels} has no labels for {len(unknown)} of the {len(ids)} photos, such as "
                f"{unknown[0]}. Put their coco/instances.json and coco/captions.json in the mirror."
            )
        if sentence := self.settings.get("without_sentence"):
            rows = [row | {"text": _without(sentence, row["text"])} for row in rows]
        judged = [row | scorer.judge(row["text"], truth[row["id"]]) for row in rows]
        if not any(row["objects"] for row in judged):
            log.warning("No answer names an object, so a CHAIR of 0 means nothing here.")
        return judged

    def tallies(self, rows: list[Record]) -> Iterator[tuple[str, Tally]]:
        for row in rows:
            counts: Record = {"n": 1}
            for name, (count, total) in _shares(row).items():
                counts |= {name: count, f"{name} of": total}
            yield row["id"], {WHOLE: counts}

    def metrics(self, sums: Tally) -> Tally:
        """All are percentages but `length`, which is tokens an answer."""
        s = sums[WHOLE]
        scales = {name: 1 if name == "length" else 100 for name in s if f"{name} of" in s}
        return {WHOLE: {n: ratio(scale * s[n], s[f"{n} of"]) for n, scale in scales.items()}}


def _without(sentence: int, text: str) -> str:
    """A shorter answer stays whole."""
    spans = sentences(text)
    return (
        text[: spans[sentence - 1].start] + text[spans[sentence - 1].end :]
        if sentence <= len(spans)
        else text
    )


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
