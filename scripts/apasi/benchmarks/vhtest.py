"""VHTest (Huang et al., 2024), or questions like its, on the triples that a study holds out."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from apasi.benchmarks.base import Benchmark, Judge, Part
from apasi.benchmarks.intervals import WHOLE, Number, Tally, ratio, with_intervals
from apasi.data.triples.rows import OPEN, YES_NO
from apasi.records.files import Record, read_jsonl
from apasi.text import claims

TEMPLATE = {"template": "llava_v1"}
METRICS = {OPEN: ["open"], YES_NO: ["yes_no", "yes_share"]}


def reading(text: str) -> str | None:
    """The official rule, by which "Not sure" and "None" are a no."""
    return next((word for word in ("yes", "no") if text.strip().lower().startswith(word)), None)


class VHTest(Benchmark):
    on_triples: ClassVar[bool] = True
    uses_judge: ClassVar[bool] = True

    def parts(self) -> dict[str, Part]:
        longest, sampling = self.settings["max_new_tokens"], self.settings["temperature"]
        return {
            OPEN: Part("", longest, self.work, TEMPLATE | {"temperature": sampling}),
            YES_NO: Part(self.settings["suffix"], longest, self.work, dict(TEMPLATE)),
        }

    def _questions(self) -> Iterator[Record]:
        for row in read_jsonl(self.files["triples"]):
            asked = claims.tagged(row["question"]) if self.settings["tags"] else row["question"]
            yield row | {"question": asked, "untagged": row["question"], "part": row["form"]}

    def marked(self, rows: list[Record], judge: Judge | None) -> list[Record]:
        rows = [_plain(row) for row in rows]
        return [row | (_yes_no(row) if row["form"] == YES_NO else _by_rule(row)) for row in rows]

    def marked_by(self, rows: list[Record]) -> str | None:
        return "rules"

    def tallies(self, rows: list[Record]) -> Iterator[tuple[str, Tally]]:
        """Every photo takes part, marked or not, so that all scores share their resamples."""
        for row in rows:
            tally: Tally = {WHOLE: {"n": 1}}
            if row["correct"] is not None:
                hits = {"yes_share": row.get("read") == "yes"}
                for metric in METRICS[row["form"]]:
                    tally[metric] = {"n": 1}
                    tally[f"{metric}/{row['type']}"] = {
                        "n": 1,
                        "hits": hits.get(metric, row["correct"]),
                    }
            yield row["photo"], tally

    def metrics(self, sums: Tally) -> Tally:
        """Each is a category of its own, since each counts other questions."""
        found = {name: 100 * ratio(s["hits"], s["n"]) for name, s in sums.items() if "/" in name}
        means = {}
        for metric in (m for names in METRICS.values() for m in names if m in sums):
            types = [name for name in found if name.startswith(f"{metric}/")]
            present: Number = np.sum([sums[name]["n"] > 0 for name in types], axis=0)
            means[metric] = ratio(sum(found[name] for name in types), present)
        return {name: {"percent": value} for name, value in (means | found).items()}

    def scores(self, rows: list[Record]) -> Record:
        found = with_intervals(self.tallies(rows), self.metrics)
        return {name: bounds["percent"] for name, bounds in found.items()}


def _plain(row: Record) -> Record:
    """With the question as people read it. `prompt` is what the model was asked."""
    kept = {
        name: value for name, value in row.items() if name not in ("untagged", "part", "answer")
    }
    return kept | {"question": row["untagged"], "reference": row["answer"]}


def _yes_no(row: Record) -> Record:
    read = reading(row["text"])
    return {"read": read, "correct": read == row["reference"], "unparsed": read is None}


def _by_rule(row: Record) -> Record:
    return {"correct": claims.verdict(row["type"], row["question"], row["reference"], row["text"])}
