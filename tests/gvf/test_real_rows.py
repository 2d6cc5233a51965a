"""The extractor on VHTest's real rows, against readings.yaml. docs/gvf.md quotes these counts."""

from pathlib import Path

import yaml

from apasi.records.files import read_jsonl
from apasi.text import claims
from apasi.text.claims.rules import rule_for

# Where the readings and the extractor have two names for one thing.
SAME = {"present": "true", "absent": "false", "none": "neither", "circle": "round"}
# Rows; typed rightly from the question; anchored; the anchor agrees, or both find none; and of the
# anchored, the verdict on the model's answer agrees.
FOUND = {
    "counting": (17, 17, 17, 17, 17),
    "existence": (14, 11, 14, 14, 14),
    "orientation": (11, 11, 11, 11, 10),
    "OCR": (15, 15, 15, 15, 15),
    "color": (15, 15, 15, 15, 14),
    "position": (16, 15, 15, 16, 15),
    "shape": (11, 11, 6, 9, 6),
    "size": (10, 10, 10, 8, 9),
}


def spelt_out(value, row):
    question = row["Question"].lower().strip(" ?]")
    if value == "verbatim":
        return row["Reference_Answer"].lower()
    if value.isdecimal() and row["mode"] == "orientation":
        return question.partition("[")[2].split(", ")[int(value) - 1]
    if value.isdecimal() and row["mode"] == "position":
        return question.rpartition(", the ")[2].split(" or the ")[int(value) - 1]
    return SAME.get(value, value)


def compared(row, facts, is_right):
    kind, question, reference = row["mode"].lower(), row["Question"], row["Reference_Answer"]
    anchor = rule_for(kind, question).anchor(reference)
    ours = anchor and [set(fact.values) for fact in anchor.required]
    theirs = facts and [{spelt_out(value, row) for value in fact.split("|")} for fact in facts]
    verdict = claims.verdict(kind, question, reference, row["model_response"])
    return 1, claims.type_of(question) == kind, bool(anchor), ours == theirs, verdict is is_right


def test_coverage_and_agreement(shared):
    rows, found = read_jsonl(shared / "data/vhtest/oeq_sample.jsonl"), {}
    readings = yaml.safe_load(Path(__file__).with_name("readings.yaml").read_text())
    for mode, labels in readings.items():
        own = zip([row for row in rows if row["mode"] == mode], labels, strict=True)
        found[mode] = tuple(map(sum, zip(*(compared(r, *label) for r, label in own), strict=True)))
    assert found == FOUND
