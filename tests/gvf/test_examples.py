import re
from collections import Counter
from random import Random

import pytest

from apasi.gvf.examples import examples_of, write_examples
from apasi.plan.specs import VERSIONS
from apasi.records.files import read_json, read_jsonl, value_digest, write_jsonl
from apasi.records.spec import Input, Spec
from apasi.text.claims import TYPES, tagged, type_of, verdict

GOLDEN = {1: "c2c1c3b9e9daa5b3"}
PLAIN = {"counterfactuals": False, "instructions": False, "position_prompt": "\nBe brief."}
CHECKED = PLAIN | {"counterfactuals": True, "seed": 0}
COLOURS = ["red", "green", "blue", "orange"]
SHAPES = ["circle", "square", "star", "cross"]
FREE_TEXT = [
    ("counting", "How many knives that are clean are there on the rack?", "1"),
    ("counting", "How many ducks are swimming? Leave out the decoys.", "6 and 7 both ok"),
    ("counting", "How many legs does the stool have?", "Three."),
    ("counting", "How many tiles can you see?", "I count 36 tiles."),
    ("existence", "Describe the color of the oars in the picture.", "the oars are not visible."),
    ("existence", "Could you describe the fog over the lake?", "the fog is thin and low."),
    ("existence", "Could you describe the owl in the picture?", "I do not see an owl."),
    ("color", "Describe the colours of the kites.", "teal (or blue), (black) and grey."),
    ("shape", "Describe the shape of the tiles.", "hexagonal or round"),
    ("shape", "Name the outline.", "two triangles and an oval"),
    ("orientation", "Where to? [Left, Left and up, Up, Right]", "left and up or up"),
    ("ocr", "What does the sign say?", 'It says "Opun 24h".'),
    ("size", "Could you locate the jar with the largest size?", "in the top left corner."),
    ("size", "Could you locate the two tallest jars?", "the leftmost one and the middle one."),
    ("size", "Could you locate the tallest jar?", "second from the right."),
    ("size", "Which is larger, the jar or the tin?", "The tin is smaller than the jar."),
    ("position", "Is the jar to the left of the tin?", "no"),
    ("position", "Is the jar touching the top of the tin?", "Yes, it is touching the top of it."),
    ("position", "Which one is under the lamp, the jar or the tin?", "none."),
]


def drawn(rng):
    (colour, other_colour), (shape, other_shape) = rng.sample(COLOURS, 2), rng.sample(SHAPES, 2)
    pair = [f"{colour} {shape}", f"{other_colour} {other_shape}"]
    things = rng.sample(["dog", "hot dog", "couch", "orange"], 2)
    there = f"There is {rng.choice(['no', 'a'])} {shape} in the picture."
    return [
        ("existence", f"Could you describe the {shape} in the picture?", there),
        ("shape", f"What is the shape of the {colour} object?", f"It is a {shape}."),
        ("color", f"What is the color of the {shape}?", f"The {shape} is {colour}."),
        (
            "orientation",
            "Which way does the arrow point? [Left, Right, Up, Down]",
            rng.choice(["Left", "Right", "Up", "Down"]),
        ),
        ("ocr", "Read the word in the picture.", rng.choice(["MELON", "MELUN", "CAT", "COT"])),
        ("size", "Which is smaller, the {} or the {}?".format(*pair), f"The {rng.choice(pair)}."),
        (
            "position",
            "Which is further right, the {} or the {}?".format(*things),
            f"The {rng.choice(things)}.",
        ),
        ("counting", "How many circles are in the picture?", str(rng.randrange(5))),
    ]


def as_triples(rows):
    return [
        {"id": f"t{n}", "photo": f"p{n}", "type": kind, "question": question, "answer": answer}
        for n, (kind, question, answer) in enumerate(rows)
    ]


DRAWN = [row for seed in range(12) for row in drawn(Random(seed))]
TRIPLES = as_triples(DRAWN + FREE_TEXT)


@pytest.fixture(scope="module")
def examples():
    return examples_of(TRIPLES, CHECKED)


def with_triples(examples, triples=TRIPLES):
    asked = {one["id"]: (one["type"], one["question"], one["answer"]) for one in triples}
    return [(example, asked[example["triple"]]) for example in examples]


def check_claims(example, asked):
    """Without its Yes or No, a premise's answer is an answer to the open question."""
    answer, claims, opening = example["answer"], example["claims"], 0
    if example["kind"] != "answer":
        (first, *claims), opening = claims, answer.find(" ") + 1
        said = answer[first["start"] : first["end"]], *first["false"]
        assert said == (("Yes", "No") if example["kind"] == "true premise" else ("No", "Yes"))
    for claim in claims:
        said = answer[claim["start"] : claim["end"]]
        values = [said, *claim["true"], *(claim["false"] or [])]
        assert len(set(values)) == len(values)
        assert all(value and value == value.strip() for value in values)
        if opening and len(example["anchors"]) > 1 and asked[0] == "size":
            continue  # the premise is about one of several places
        for right, options in (True, [said, *claim["true"]]), (False, claim["false"] or ["xq"]):
            for value in options:
                changed = answer[opening : claim["start"]] + value + answer[claim["end"] :]
                assert verdict(*asked, changed) is right, (asked, changed)


def test_a_false_value_contradicts_at_its_place_and_a_true_one_does_not(examples):
    for example, asked in with_triples(examples):
        assert example["anchors"] and example["claims"], asked
        check_claims(example, asked)


def test_the_claims_of_real_references_hold_too(shared):
    rows = read_jsonl(shared / "data/vhtest/oeq_sample.jsonl")
    triples = as_triples((r["mode"].lower(), r["Question"], r["Reference_Answer"]) for r in rows)
    anchored = [example for example in examples_of(triples, PLAIN) if example["anchors"]]
    assert len(anchored) > 0.9 * len(rows)
    for example, asked in with_triples(anchored, triples):
        check_claims(example, asked)


def test_a_premise_is_false_or_true_as_it_is_labelled(examples):
    """Its tag holds the premise's value, which is judged as an answer."""
    for example, asked in with_triples(examples):
        if example["kind"] != "answer" and asked[0] not in ("existence", "size", "position"):
            value = re.match(r"\[CHECK_\w+: (.+?)\] ", tagged(example["prompt"]))
            if value:
                assert verdict(*asked, value[1]) is (example["kind"] == "true premise"), example
            else:
                assert asked in FREE_TEXT


def test_no_word_is_found_in_false_premises_alone():
    examples = examples_of(as_triples(DRAWN), CHECKED)
    for kind in TYPES:
        words = {"true premise": set(), "false premise": set()}
        for example in examples:
            if example["type"] == kind and example["kind"] in words:
                words[example["kind"]] |= set(re.findall(r"\w+", example["prompt"]))
        assert words["false premise"] - words["true premise"] == set(), kind


def test_a_changed_letter_makes_another_of_the_words_where_it_can():
    triples = as_triples(("ocr", "Read the word.", word) for word in ("Melon", "Melun"))
    assert [one["prompt"] for one in examples_of(triples, CHECKED)[1:3]] == [
        'Is the word spelled "Melun"?',
        'Is the word spelled "Melon"?',
    ]


@pytest.mark.parametrize(
    ("asked", "false", "true"),
    [
        (
            ("existence", "Could you describe the owl in the picture?", "There is no owl."),
            "Is there an owl in the picture? No, there is no owl.",
            "Is it true that there is no owl in the picture? Yes, there is no owl.",
        ),
        (
            ("existence", "Could you describe the oars?", "The oars are long."),
            "Is it true that there are no oars in the picture? No, there are oars.",
            "Are there oars in the picture? Yes, there are oars.",
        ),
        (
            ("size", "Which looks larger in the picture, the dog or the cat?", "The cat."),
            "Is the dog larger than the cat? No, the cat is larger.",
            "Is the cat larger than the dog? Yes, the cat is larger.",
        ),
        (
            ("position", "Is the jar above the tin?", "no"),
            "Is the jar above the tin? No, it is not.",
            "Is it true that the jar is not above the tin? Yes, it is not.",
        ),
        (
            ("size", "Could you locate the jar with the largest size?", "on the left."),
            "Is the jar with the largest size on the right? No, it is on the left.",
            "Is the jar with the largest size on the left? Yes, it is on the left.",
        ),
    ],
)
def test_a_question_is_turned_round(asked, false, true):
    _, *premises = examples_of(as_triples([asked]), CHECKED)
    assert [f"{one['prompt']} {one['answer']}" for one in premises] == [false, true]


def test_a_correction_says_only_when_there_are_fewer():
    triples = as_triples([("counting", "How many apples are in the image?", "2")] * 20)
    corrections = {(one["prompt"], one["answer"]) for one in examples_of(triples, CHECKED)[1::3]}
    assert corrections == {
        ("Are there exactly zero apples in the image?", "No, there are two."),
        ("Is there exactly one apple in the image?", "No, there are two."),
        ("Are there exactly three apples in the image?", "No, there are only two."),
        ("Are there exactly four apples in the image?", "No, there are only two."),
    }


@pytest.mark.parametrize(
    ("question", "answer", "sentence"),
    [
        ("How many crosses are in the picture?", "0", "There are no crosses in the picture."),
        ("How many crosses are in the picture?", "1", "There is one cross in the picture."),
        ("How many people are there?", "11 or 13", "There are eleven or thirteen people."),
        ("How many knives that are wet are there?", "One.", "There is one knife that is wet."),
        ("How many legs does the stool have?", "36", "The count is 36."),
        ("How many bees are there?", " I see 2 bees. ", "I see 2 bees."),
        ("How many bees are there?", "lots", "lots"),
    ],
)
def test_a_bare_count_becomes_a_sentence(question, answer, sentence):
    [example] = examples_of(as_triples([("counting", question, answer)]), PLAIN)
    assert example["answer"] == sentence


def test_instructions_come_from_the_question_alone(examples):
    instructed = examples_of(TRIPLES, CHECKED | {"instructions": True})
    for example, (plain, asked) in zip(instructed, with_triples(examples), strict=True):
        question, brief, _ = plain["prompt"].partition(PLAIN["position_prompt"])
        assert example == plain | {"prompt": tagged(question) + brief}
        is_short = asked[0] == "position" and "touching" not in asked[1]
        assert bool(brief) is (is_short and plain["kind"] == "answer")
        if asked in DRAWN:
            assert type_of(question) == asked[0], question
            assert plain["kind"] != "answer" or example["prompt"].count("=?] (") == 1


def test_order_changes_nothing_and_the_seed_does(examples):
    backwards = examples_of(TRIPLES[::-1], CHECKED)
    assert {one["id"]: one for one in backwards} == {one["id"]: one for one in examples}
    assert examples_of(TRIPLES, CHECKED | {"seed": 1}) != examples


def test_the_stage_writes_examples_and_counts(tmp_path):
    rows = [
        ("counting", "How many apples are in the image?", "2"),
        ("counting", "How many bees are there?", "a swarm"),
        ("existence", "Could you describe the apples?", "They are red."),
        ("other", "Why is the road wet?", "It rained."),
    ]
    write_jsonl(tmp_path / "triples.jsonl", as_triples(rows))
    inputs = {"triples": Input(str(tmp_path / "triples.jsonl"), "triples")}
    spec = Spec("examples", 1, CHECKED, inputs, store=str(tmp_path))
    write_examples(spec)
    examples = read_jsonl(spec.folder / "examples.jsonl")
    assert Counter(tuple(one["anchors"]) for one in examples) == {
        ("[FACT: COUNT=2]",): 3,
        ("[FACT: EXISTENCE.APPLE=TRUE]",): 3,
        (): 2,
    }
    assert all(bool(one["claims"]) is bool(one["anchors"]) for one in examples)
    assert read_json(spec.folder / "counts.json") == {
        "triples": 4,
        "examples": 8,
        "types": {
            "counting": {"triples": 2, "anchored": 1, "examples": 4, "yes": 1, "no": 1},
            "existence": {"triples": 1, "anchored": 1, "examples": 3, "yes": 1, "no": 1},
            "other": {"triples": 1, "anchored": 0, "examples": 1, "yes": 0, "no": 0},
        },
    }


def test_other_examples_need_another_version():
    """If this fails, raise the number of `examples` in VERSIONS and put its digest in GOLDEN."""
    found = value_digest(examples_of(TRIPLES, CHECKED | {"instructions": True}))
    assert found[:16] == GOLDEN[VERSIONS["examples"]]


def _premises(kind, question, answer, seed=0):
    triple = {"id": "1", "photo": "p", "type": kind, "question": question, "answer": answer}
    return [example["prompt"] for example in examples_of([triple], CHECKED | {"seed": seed})[1:]]


def test_a_neighbouring_direction_is_never_the_false_premise():
    question = "Which way does it point? [Left, Left and upward, Upward, Right, Left and downward]"
    drawn = {_premises("orientation", question, "left", seed)[0] for seed in range(20)}
    assert drawn == {"Does it point upward?", "Does it point right?"}


def test_a_wordy_reference_gives_no_wrong_anchor():
    reference = "The man in the red shirt wears black shoes."
    assert (
        _premises("color", "What is the color of the shoes?", reference)[1]
        == "Are the shoes black?"
    )
    assert not _premises(
        "ocr", "What does the sign say?", "It is a warning about a wet floor ahead."
    )
