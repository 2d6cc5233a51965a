"""AMBER (Wang et al., 2023): descriptions, and yes-or-no questions whose positive class is no."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar

from apasi.benchmarks.base import Benchmark, Files, Judge, Part
from apasi.benchmarks.intervals import WHOLE, Number, Tally, rounded
from apasi.errors import UserError
from apasi.records.files import Record, read_json, read_text
from apasi.records.source import GITHUB, PhotoSet, Source
from apasi.records.tables import read_rows
from apasi.text.words import normaliser

DATA = f"{GITHUB}/junyangwang0410/AMBER/534babf6bbfcce2e735c26289dedfb21cef3c939/data"
FILES = {
    "annotations.json": "db22a436c4836fbb295e60b4e80d519573077579fb7032f01b193c1bd022b797",
    "query/query_all.json": "127680ae61f7d4a92d2f7f07a8deaec07f0689b194d2c7c0f41ead7bd2c5bcf5",
    "relation.json": "c4c1491e9bbc3209abc1888c12a1bf8413bdbab8a0d8be04b990a2e7680cf23e",
    "safe_words.txt": "f92cf1123f4578a2630832fac3e6ac4de36212ea55859d3bed4fd233723f4043",
}
DRIVE_ID = "1MaCHgtupcZUjf007anNl4_MV0o4DjXvl"
IMAGES = Source(
    "amber/images.zip",
    f"https://drive.usercontent.google.com/download?id={DRIVE_ID}&export=download&confirm=t",
    page=f"https://drive.google.com/file/d/{DRIVE_ID}/view",
)
GENERATIVE, DISCRIMINATIVE = "generative", "discriminative"
# An annotation's type as its dimension and category.
KINDS = {
    GENERATIVE: (GENERATIVE, GENERATIVE),
    "discriminative-hallucination": ("existence", "existence"),
    "discriminative-attribute-state": ("attribute", "state"),
    "discriminative-attribute-number": ("attribute", "number"),
    "discriminative-attribute-action": ("attribute", "action"),
    "discriminative-relation": ("relation", "relation"),
    "relation": ("relation", "relation"),
}
# The official scorer asks spaCy whether two words of its vocabulary are similar above 0.8.
# With en_core_web_lg 3.8.0, only the words within each of these groups are.
_ALIKE = (
    "bathtub tub, bicycle bike, blueberry strawberry, boy girl, bracelet earrings necklace, "
    "broccoli cabbage, cash money, cat dog, couch sofa, football soccer, fridge refrigerator, "
    "laptop notebook, motorbike motorcycle"
)
SIMILAR = {word: group.split() for group in _ALIKE.split(", ") for word in group.split()}
FIRST_WORD = re.compile(r"\W*(yes|no)\b", re.IGNORECASE)
SMOOTHING = 0.001  # the official counters start here


def _source(path: str) -> Source:
    return Source(f"amber/{path.rpartition('/')[2]}", f"{DATA}/{path}", FILES[path])


class Amber(Benchmark):
    photos: ClassVar[PhotoSet | None] = PhotoSet("amber/images", IMAGES)
    photo_count = 1004
    id_names = ("id", "question_id")
    text_names = ("response", "text")

    def question_files(self) -> Files:
        return {"labels": _source("annotations.json"), "queries": _source("query/query_all.json")}

    def scoring_files(self, judged: bool) -> Files:
        return {"relation": _source("relation.json"), "safe": _source("safe_words.txt")}

    def normaliser(self) -> str | None:
        return "amber"

    def parts(self) -> dict[str, Part]:
        settings = self.settings
        return {
            GENERATIVE: Part("", settings["max_new_tokens"], 1000),
            DISCRIMINATIVE: Part(settings["suffix"], settings["yes_no_tokens"], 2000),
        }

    def _questions(self) -> Iterator[Record]:
        labels = {int(row["id"]): row for row in read_rows(self.files["labels"], ["id"])}
        for row in read_rows(self.files["queries"], ["id"]):
            label = labels[sample := int(row["id"])]
            section, category = KINDS[label["type"]]
            asked = {"id": str(sample), "photo": row["image"].strip(), "question": row["query"]}
            asked |= {"section": section, "category": category}
            if section == GENERATIVE:
                yield asked | {"part": GENERATIVE, "truth": label["truth"], "hallu": label["hallu"]}
            else:
                truth = {"yes": "Yes", "no": "No"}[label["truth"].strip().lower()]
                yield asked | {"part": DISCRIMINATIVE, "label": truth}

    def marked(self, rows: list[Record], judge: Judge | None) -> list[Record]:
        return [
            row | (self._described(row) if row["part"] == GENERATIVE else self._answered(row))
            for row in rows
        ]

    def _answered(self, row: Record) -> Record:
        read = row["text"]
        if self.settings["parser"] == "first-word" and (word := FIRST_WORD.match(read)):
            read = word[1].capitalize()
        known = read in ("Yes", "No")
        return {
            "read": read if known else None,
            "correct": read == row["label"],
            "unparsed": not known,
        }

    def _described(self, row: Record) -> Record:
        words = self._words
        nouns = words.nouns(row["text"])
        present, likely = words.candidates(row["truth"]), words.candidates(row["hallu"])
        hallucinated, covered, hit = [], set(), set()
        for noun in (noun for noun in nouns if noun not in words.safe):
            if same := _first(present, [noun]):
                covered |= same
                continue
            alike = SIMILAR.get(noun, [noun])
            hit |= _first(likely, [noun]) | _first(likely, alike)
            covered |= (near := _first(present, alike))
            if not near:
                hallucinated.append(noun)
        found = {"covered": sorted(covered), "hit": sorted(hit)}
        return {"nouns": nouns, "hallucinated": hallucinated} | found

    @cached_property
    def _words(self) -> "_Words":
        return _Words(self.files)

    def tallies(self, rows: list[Record]) -> Iterator[tuple[str, Tally]]:
        # Accuracy and F1 without a category are those of all three dimensions.
        is_whole = len({row["section"] for row in rows} - {GENERATIVE}) == 3
        for row in rows:
            if row["part"] == GENERATIVE:
                lists = ("nouns", "hallucinated", "truth", "covered", "hallu", "hit")
                counts = {name: len(row[name]) for name in lists}
                yield (
                    row["photo"],
                    {GENERATIVE: counts | {"n": 1, "clean": not row["hallucinated"]}},
                )
            else:
                said, true = row["read"] == "No", row["label"] == "No"
                counts = {"n": 1, "correct": row["correct"], "said": said, "true": true}
                categories = [WHOLE] * is_whole + [row["section"], row["category"]]
                yield row["photo"], dict.fromkeys(categories, counts | {"both": said & true})

    def metrics(self, sums: Tally) -> Tally:
        return {
            name: _generative(counts) if name == GENERATIVE else _discriminative(name, counts)
            for name, counts in sums.items()
        }

    def _name(self, metric: str, category: str) -> str:
        return super()._name(metric, WHOLE if category == GENERATIVE else category)

    def notes(self) -> list[str]:
        if self.settings["parser"] == "exact":
            return ['Only the exact answers "Yes" and "No" count, as in the official scorer.']
        return ["A yes-or-no answer is reduced to its first word; AMBER has no rule for that."]


class _Words:
    def __init__(self, files: Record) -> None:
        self.file, self.related = files["relation"], read_json(files["relation"])
        if not isinstance(self.related, dict):
            raise UserError(f"{self.file} does not map objects to words. Use the official file.")
        self.known = {*self.related, *(word for words in self.related.values() for word in words)}
        self.safe = set(read_text(files["safe"]).split())
        self.normalise = normaliser("amber", {}, files["nltk"])

    def nouns(self, text: str) -> list[str]:
        return [word.form for word in self.normalise(text) if word.form in self.known]

    def candidates(self, objects: list[str]) -> list[tuple[str, int]]:
        """The words that name each object, with its place. The order decides which is marked."""
        if unknown := set(objects) - self.related.keys():
            raise UserError(
                f"{self.file} lacks the object {min(unknown)!r}. Use the official file."
            )
        others = [(word, n) for n, name in enumerate(objects) for word in self.related[name]]
        return others + [(name, n) for n, name in enumerate(objects)]


def _first(candidates: list[tuple[str, int]], words: list[str]) -> set[int]:
    return next(({place} for word, place in candidates if word in words), set())


def _percent(count: Number, total: Number, smoothing: float = SMOOTHING) -> Number:
    return rounded(count / (total + smoothing) * 100, 1)


def _generative(s: Record) -> Record:
    return {
        "chair": _percent(s["hallucinated"], s["nouns"]),
        "cover": _percent(s["covered"], s["truth"]),
        "hal": rounded(100 - s["clean"] / (s["n"] + SMOOTHING) * 100, 1),
        "cog": _percent(s["hit"], s["hallu"]),
    }


def _discriminative(category: str, s: Record) -> Record:
    smoothing = SMOOTHING * (3 if category == "attribute" else 1)  # the sum of three counters
    precision, recall = (_percent(s["both"], s[total], smoothing) for total in ("said", "true"))
    p, r = precision / 100, recall / 100
    f1 = 2 * p * r / (p + r + (0.001 if category == "existence" else 0.0001)) * 100
    accuracy = _percent(s["correct"], s["n"], smoothing)
    return {"accuracy": accuracy, "precision": precision, "recall": recall, "f1": rounded(f1, 1)}
