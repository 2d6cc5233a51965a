"""MMBench (Liu et al., 2023), asked as LLaVA asks it and read as VLMEvalKit reads it."""

import base64
import csv
import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from itertools import accumulate, takewhile
from pathlib import Path
from typing import ClassVar

from apasi.benchmarks.answers import plain_id
from apasi.benchmarks.base import Benchmark, Call, Case, Files, Judge
from apasi.benchmarks.intervals import WHOLE, Tally, ratio
from apasi.benchmarks.judged import official_prompt
from apasi.errors import UserError
from apasi.records.files import Record, opened
from apasi.records.source import GITHUB, Source
from apasi.records.tables import read_rows

SCRIPT = Source(
    "mmbench/multiple_choice.py",
    f"{GITHUB}/open-compass/VLMEvalKit/e8e78f05f3080fe28154f2130321f17951c3be94"
    "/vlmeval/dataset/utils/multiple_choice.py",
)
PASS = 1_000_000  # pass k of question i is the row with the index i + k * PASS
LETTERS, NONE_OF_THEM = "ABCD", "Z"
# The official tools read the file with pandas, which takes these cells for empty.
ABSENT = re.compile(r"|(?i:nan|none)|N/A|n/a|NA|NULL|null")
REFUSALS = (
    "Sorry, I can't help with images of people yet.",
    "I can't process this file.",
    "I'm sorry, but without the image provided",
    "Cannot determine the answer",
)
PUNCTUATION = str.maketrans(dict.fromkeys(".()[],:;!*#{}", " "))
ANSWER_IS = re.compile(r"answer\s+is\s+\**([A-D])", re.IGNORECASE)
LONGEST_INDEX = 64  # a shorter `image` cell is the index of the row that has the image
PUBLISHED_HEADER, LONGEST_HEADER = re.compile(rb"index(\t\w+(-\w+)?)+\r?\n"), 1000
REPLY_TOKENS, ATTEMPTS = 2048, 3


def published(file: str, md5: str) -> Source:
    folder = "https://opencompass.openxlab.space/utils/benchmarks/MMBench"
    return Source(f"mmbench/{file}", f"{folder}/{file}", f"md5:{md5}")


def choice_in(text: str, options: dict[str, str]) -> str | None:
    """The first rule that applies decides."""
    if any(refusal in text for refusal in REFUSALS):
        return NONE_OF_THEM
    words = text.translate(PUNCTUATION).split()
    named = [letter for letter in options if letter in words]
    if len(named) == 1 and words.index(named[0]) >= len(words) - 4:
        return named[0]
    if not named and NONE_OF_THEM in words:
        return NONE_OF_THEM
    if (stated := ANSWER_IS.search(text)) and stated[1].upper() in options:
        return stated[1].upper()
    quoted = [letter for letter, option in options.items() if option.lower() in text.lower()]
    is_short = len(text) <= 2 * sum(map(len, options.values()))
    return quoted[0] if is_short and len(quoted) == 1 else None


class MMBench(Benchmark):
    versions: ClassVar[dict[str, Source]] = {
        "1.1": published("MMBench_DEV_EN_V11.tsv", "30c05be8f2f347a50be25aa067248184"),
        "1.0": published("MMBench_DEV_EN.tsv", "b6caf1133a01c6bb705cf753bb527ed8"),
        "20230712": Source(
            "mmbench/mmbench_dev_20230712.tsv",
            "https://download.openmmlab.com/mmclassification/datasets/mmbench"
            "/mmbench_dev_20230712.tsv",
        ),
    }
    uses_judge = True
    id_names = ("index", "question_id", "id")
    text_names = ("prediction", "text")
    photo_count = 1300

    def question_files(self) -> Files:
        return {"labels": self.versions[self.settings["version"]]}

    def scoring_files(self, judged: bool) -> Files:
        return {"script": SCRIPT} if judged else {}

    @cached_property
    def _rows(self) -> dict[str, Record]:
        """Each has the id of its `image` cell as `photo`, and keeps that cell only as an index."""
        found: dict[str, Record] = {}
        for row in _table(self.files["labels"]):
            if (index := plain_id(row["index"])) in found:
                raise ValueError("an index is repeated")
            cell = row.get("image", "")
            holder = cell if len(cell) <= LONGEST_INDEX else ""
            found[index] = row | {"image": holder, "photo": _photo_id(cell)}
        return found

    def _photo(self, row: Record) -> str:
        return (self._rows[plain_id(row["image"])] if row["image"] else row)["photo"]

    def _questions(self) -> Iterator[Record]:
        for index, row in self._rows.items():
            cells = {letter: row.get(letter.lower(), "") for letter in LETTERS}
            # LLaVA's prompt stops at the first absent option, even a real one that reads "None".
            shown = takewhile(lambda option: not ABSENT.fullmatch(option[1]), cells.items())
            hint = [] if ABSENT.fullmatch(row.get("hint", "")) else [row["hint"]]
            lines = [*hint, row["question"], *(f"{letter}. {text}" for letter, text in shown)]
            yield {
                "id": str(int(index)),
                "photo": self._photo(row),
                "question": "\n".join(lines),
                "stem": row["question"],
                "options": {letter: text for letter, text in cells.items() if text},
                "label": row.get("answer", "").strip().upper(),
            } | {
                name: row[name].strip().lower()
                for name in ("category", "l2_category", "split")
                if row.get(name)
            }

    def embedded_photos(self) -> Iterator[tuple[str, bytes]]:
        wanted = set(map(self._photo, self._rows.values()))
        for image in (row.get("image", "") for row in _table(self.files["labels"])):
            try:
                if not image:
                    raise ValueError("a row has no `image`")
                if (photo := _photo_id(image)) in wanted:
                    wanted.remove(photo)
                    yield photo, base64.b64decode(image)
            except ValueError as error:
                raise self._unusable(str(error)) from error

    def marked(self, rows: list[Record], judge: Judge | None) -> list[Record]:
        if unlabelled := [row["id"] for row in rows if row["label"] not in list(LETTERS)]:
            raise UserError(
                f"{self.files['labels']} has no `answer` for {len(unlabelled)} rows, such as "
                f"{unlabelled[0]}. Only the dev split can be scored here."
            )
        rows = [row | {"read": choice_in(row["text"], row["options"])} for row in rows]
        if judge and (unread := [row for row in rows if row["read"] is None]):
            prompt = official_prompt(self.files["script"], "build_prompt", "tmpl")
            for row, verdict in zip(unread, judge([_case(r, prompt) for r in unread]), strict=True):
                row.update(read=verdict["value"], verdicts=[verdict])
        return [r | {"correct": r["read"] == r["label"], "unparsed": not r["read"]} for r in rows]

    def tallies(self, rows: list[Record]) -> Iterator[tuple[str, Tally]]:
        passes: dict[int, list[Record]] = defaultdict(list)
        for row in sorted(rows, key=lambda row: int(row["id"])):
            passes[int(row["id"]) % PASS].append(row)
        for question, (first, *others) in passes.items():
            hit = all(row["correct"] for row in (first, *others))
            levels = [first[name] for name in ("l2_category", "category") if name in first]
            categories = accumulate(levels, "{}/{}".format)
            counts = {"n": 1, "hit": hit, "first": first["correct"]}
            yield str(question), dict.fromkeys([WHOLE, *categories], counts)

    def metrics(self, sums: Tally) -> Tally:
        found = {
            name: {"accuracy": 100 * ratio(s["hit"], s["n"])} for name, s in sorted(sums.items())
        }
        found[WHOLE]["first_pass"] = 100 * ratio(sums[WHOLE]["first"], sums[WHOLE]["n"])
        return found

    def notes(self) -> list[str]:
        return [
            f"Circular evaluation on the dev split, {self.files['labels'].name}, which cannot be "
            "compared with test. An answer that names no option is a miss."
        ]


def _table(path: Path) -> Iterator[Record]:
    """In the published layout it is read row by row, since it holds every photo."""
    if not _is_published(path):
        yield from read_rows(path, ["index"])
        return
    with opened(path) as file:
        for row in csv.DictReader(file, delimiter="\t", restval=""):
            if "".join(row.pop(None, "")).strip():
                raise ValueError(f"the row {row['index']!r:.20} has more cells than the header")
            if "".join(row.values()).strip():
                yield {name.lower().replace("-", "_"): cell for name, cell in row.items()}


def _is_published(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:  # `read_rows` explains a failure
        return bool(PUBLISHED_HEADER.match(file.read(LONGEST_HEADER)))
    return False


def _photo_id(image: str) -> str:
    return hashlib.sha256(image.encode()).hexdigest()[:16]


def _case(row: Record, prompt: str) -> Case:
    options = "".join(f"{letter}. {text}\n" for letter, text in row["options"].items())
    message = prompt.format(row["stem"], f"There are several options: \n{options}", row["text"])
    calls = (Call(message, 0.0, REPLY_TOKENS),) * ATTEMPTS
    return Case(calls, partial(choice_in, options=row["options"]))
