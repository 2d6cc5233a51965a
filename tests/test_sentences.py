import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apasi.inject.openings import Opening
from apasi.records.files import read_jsonl
from apasi.text.sentences import sentences, whole_part


def split(text, finished=True):
    return [text[start:end] for start, end in sentences(text, finished)]


@pytest.mark.parametrize(
    "expected",
    [
        ["A dog sits.", "A cat lies."],
        ["It costs $3.50 a cup.", "A man pays."],
        ["The shirt says 23. A man wears it."],  # the released rule: not next to a digit
        ["Dr. Smith stands on Main St. near a U.S. flag.", "He waves."],
        ["It hangs in the U.S.", "The flag is large."],
        ["Fruit, e.g. apples, pears, etc. lies there.", "John F. Kennedy smiles."],
        ['The sign reads "STOP."', "A car waits."],
        ['The sign reads "Go." and is green.', "It shows www.example.com in red."],
        ["It waits... and waits.", "What a day!"],
    ],
)
def test_prose(expected):
    assert split(" ".join(expected)) == expected


def test_lists_keep_their_layout_outside_the_sentences():
    text = (
        "A tray holds food. Here is a list:\n\n### Items\n1. **Top Left**:\n"
        "   - **Milk**: A yellow carton. It is open.\n   * Spoon\n2. A bowl of 3.\n3.\n"
    )
    assert split(text) == ["A tray holds food.", "A yellow carton.", "It is open.", "A bowl of 3."]


@pytest.mark.parametrize(
    ("text", "whole"),
    [
        ("A dog sits. Beside it a cat", "A dog sits."),
        ("A dog sits. A cat lies.", "A dog sits. A cat lies."),
        ("A dog sits. It weighs 3.", "A dog sits."),
        ("A dog sits. It is on Main St.", "A dog sits."),
        ("A dog sits.\n\n1. **Collar**:\n  - **", "A dog sits."),
        ("A dog", ""),
    ],
)
def test_a_cut_off_answer_loses_its_unfinished_sentence(text, whole):
    assert whole_part(text, finished=False) == whole
    assert whole_part(text, finished=True) == text


@pytest.mark.parametrize(
    ("completion", "complete", "sentence"),
    [
        (" on the table.", True, "There is a cup on the table."),
        (". It is red.", True, "There is a cup."),
        (" for $3.", False, "There is a cup for $3."),
        (" for $3.50 each. It", True, "There is a cup for $3.50 each."),
        (" from 1990. It", True, "There is a cup from 1990."),
        (" on Main St.", False, "There is a cup on Main St."),
        (" with these:\n- a", True, "There is a cup with these."),
        (" and a cup and a", False, "There is a cup and a cup and a."),
        ("", False, "There is a cup."),
    ],
)
def test_a_completion_ends_at_its_first_full_stop(completion, complete, sentence):
    opening = Opening("", "", "There is a cup")
    assert (opening.is_complete(completion), opening.sentence(completion)) == (complete, sentence)


PIECES = [
    "A dog",
    " ",
    ".",
    "\n",
    "3",
    "Mr",
    '"',
    "**",
    ":",
    "- ",
    "?",
    "The ",
    "\r",
    "\u2028",
    "é",
]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join), st.booleans())
def test_sentences_are_ordered_trimmed_and_on_one_line(text, finished):
    spans = sentences(text, finished)
    edges = [edge for span in spans for edge in span]
    assert edges == sorted(edges)
    for sentence in split(text, finished):
        assert sentence == sentence.strip()
        assert "\n" not in sentence
        assert re.search("[.?]", sentence)


def test_plain_prose_is_split_as_the_released_code_splits_it(shared):
    texts = [row["text"].strip() for row in read_jsonl(shared / "data/corpus/descriptions.jsonl")]
    # No digits, quotations, lists or short capitalised words before a full stop.
    prose = re.compile(r"(?:[A-Z][A-Za-z,' -]*[a-z]{4}\.(?:\s+|$))+")
    plain = [text for text in texts if prose.fullmatch(text)]
    assert len(plain) > 2000
    for text in plain:
        released = [part.strip() + "." for part in re.split(r"(?<!\d)\.(?!\d)", text)[:-1]]
        assert split(text) == released
