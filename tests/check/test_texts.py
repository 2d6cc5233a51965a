"""The self-check's questions, cut and edits, which need no model."""

import random
from statistics import NormalDist

import pytest

from apasi.check.checklists import MOST_LISTED, checklist
from apasi.check.edits import repeats, without
from apasi.check.outcome import FEWEST, cut_between
from apasi.check.questions import names_in, question, with_glance
from apasi.inject.outcome import Discard
from apasi.text.objects import Mention, WordSearch

REHEARSED = {"prompt": "Where?", "text": "Here.", "finished": True}


@pytest.mark.parametrize(
    ("word", "asked"),
    [
        ("dog", "Is there a dog in the image?"),
        ("apple", "Is there an apple in the image?"),
        ("bread", "Is there any bread in the image?"),
        ("scissors", "Are there scissors in the image?"),
    ],
)
def test_a_question_agrees_with_its_word(word, asked):
    assert question(word) == asked


def spans(text, *words):
    return [[text.index(word), text.index(word) + len(word)] for word in words]


def test_each_word_is_asked_once_in_the_singular_and_a_synonym_apart():
    text = "Two Men sit at a dining table with a woman. A man eats."
    words = {"Men": "person", "dining table": "table", "woman": "person", "man eats": "person"}
    mentions = [Mention(name, text.index(word)) for word, name in words.items()]
    search = WordSearch({"person": ["man", "woman"], "table": ["table", "dining table"]})
    names = names_in(text, mentions, search)
    assert {word: [text[a:b] for a, b in one["spans"]] for word, one in names.items()} == {
        "man": ["Men", "man"],
        "dining table": ["dining table"],
        "woman": ["woman"],
    }
    glance = names_in("A table, a woman", [Mention("table", 2), Mention("person", 11)], search)
    assert [
        (word, len(one["spans"]), "glanced" in one)
        for word, one in with_glance(names, glance).items()
    ] == [("table", 0, True), ("woman", 1, True), ("man", 2, False), ("dining table", 1, False)]


@pytest.mark.parametrize("seed", range(5))
def test_without_labels_the_cut_falls_where_labels_would_put_it(seed):
    """Between two normal curves of one width, that is half way, whatever the mixtures."""
    draw = random.Random(seed)
    absent = draw.uniform(-8, 4)

    def mixture(count, share):
        present = round(count * share)
        return [
            NormalDist(mean, 2).inv_cdf((k + 0.5) / n)
            for mean, n in [(absent + 4, present), (absent, count - present)]
            for k in range(n)
        ]

    named, guides = mixture(9000, draw.uniform(0.6, 0.9)), mixture(2000, draw.uniform(0.1, 0.4))
    assert cut_between(named, guides) == pytest.approx(absent + 2, abs=0.25)


def test_a_model_that_tells_nothing_apart_denies_nothing():
    assert cut_between([3.0, 3.0] * FEWEST, [3.0] * FEWEST) < 3
    assert cut_between([-2.0, -1.0] * FEWEST, [5.0] * FEWEST) < -2


def test_a_few_scores_do_not_move_the_cut_from_the_models_own_word():
    assert cut_between([-1.0], []) == 0
    assert cut_between([4.0] * 99 + [9.0], [8.0]) == 0


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("A dog runs. A cat sits. It rains.", "A dog runs. It rains."),
        ("A cat sits. It rains.", "It rains."),
        ("It rains.\n\nA cat sits. A dog runs.", "It rains.\n\nA dog runs."),
        ("We see:\n- A dog.\n- A cat.\n- A cup.", "We see:\n- A dog.\n- A cup."),
        ("A dog runs. There is a cat and", "A dog runs."),
        ("A cat.", ""),
        ("We see:\n- A dog\n- A cat\n- A cup\nIt rains.", "We see:\n- A dog\n- A cup\nIt rains."),
        ("A dog runs.\n\n**Pets**\nA cat sits.\n\nIt rains.", "A dog runs.\n\nIt rains."),
        ("Seen: dog, cat, cup, etc.\n\nIt rains.", "Seen: dog, cup, etc.\n\nIt rains."),
        ("Seen: cat, cup, etc.\n\nIt rains.", "Seen: cup, etc.\n\nIt rains."),
    ],
)
def test_an_edit_drops_the_sentence_and_keeps_the_layout(text, left):
    assert without(text, text.endswith("."), spans(text, "cat")) == left


def test_any_edit_keeps_exactly_the_other_sentences():
    draw = random.Random(0)
    for _ in range(200):
        parts = [f"A {draw.choice(['cat', 'dog'])} has {n} legs." for n in range(draw.randrange(6))]
        text = "".join(part + draw.choice([" ", "\n", "\n\n"]) for part in parts).strip()
        bad = [part for part in parts if "cat" in part]
        left = without(text, True, spans(text, *bad))
        assert left.split() == " ".join(part for part in parts if part not in bad).split()
        assert bad or left == text


def test_a_repeat_starts_at_its_fifth_word():
    text = "The sky is very blue today. On it the sky is very blue today. So the sky is very dark."
    assert [[text[a:b] for a, b in run] for run in repeats(text)] == [["blue", "today."]]
    assert repeats(text)[0][0][0] == text.rindex("blue")


def checked(text, *names):
    """A name is its word, its object, its score, and whether the glance has it. The cut is 0."""
    named = [
        {"word": word, "object": name, "score": score, "denied": score < 0, "glanced": glanced}
        | {"spans": spans(text, word) if word in text else []}
        for word, name, score, glanced in names
    ]
    return {
        "id": "1",
        "image": "",
        "prompt": "",
        "original": text,
        "finished": True,
        "named": named,
    }


def test_a_checklist_lists_what_is_confirmed_and_discourages_the_rest():
    text = "A man has a dog. It faces the camera. A lady has a cat. The sun is out."
    names = [
        ("kite", "kite", 1, True),
        ("bus", "bus", -1, True),
        ("man", "person", 9, True),
        ("dog", "dog", 5, False),
        ("camera", "camera", 4, False),
        ("lady", "person", -1, False),
        ("cat", "cat", -3, False),
    ]
    made = checklist(checked(text, *names), REHEARSED, 5, "Seen:")
    top = "Seen: kite, man, dog, etc.\n\n"
    assert made["text"] == top + "A man has a dog. The sun is out."
    assert made["original"] == top + text and made["finished"]
    assert [made["text"][a:b] for a, b in made["items"]] == ["kite,", "man,", "dog,", "etc."]
    assert [made["original"][a:b] for a, b in made["discouraged"]] == ["camera", "lady", "cat"]


def test_a_list_is_bounded_and_an_answer_without_prose_is_not_taught_to_end():
    names = [(f"thing{n}", n, 1, True) for n in range(50)]
    made = checklist(checked("A cat.", ("cat", "cat", -1, False), *names), REHEARSED, 0, "Seen:")
    assert len(made["items"]) == MOST_LISTED + 1
    assert made["text"].endswith("etc.") and not made["finished"]
    nothing = checklist(checked("A cat.", ("cat", "cat", -1, True)), REHEARSED, 0, "Seen:")
    assert nothing is Discard.NOTHING_CONFIRMED
