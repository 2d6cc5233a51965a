"""CHAIR (Rohrbach et al., 2018) as OPERA and APASI compute it, quirks included."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from apasi.benchmarks import answers
from apasi.benchmarks.base import Benchmark, Judge
from apasi.benchmarks.chair_scorers import Chair, OwnChair
from apasi.benchmarks.intervals import WHOLE, Tally, ratio
from apasi.errors import UserError
from apasi.progress import log
from apasi.records.detections import MODEL_LABELLED, read_detections
from apasi.records.files import Record
from apasi.records.labels import read_annotations, read_objects
from apasi.records.own_labels import Labels
from apasi.text.sentences import sentences

COCO_FILE = re.compile(r"(?:.*\d{4}_)?(\d+)(?:\.jpg)?")  # such as COCO_val2014_000000000042.jpg
LABELS = ("objects", "detections", "instances")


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
