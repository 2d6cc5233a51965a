"""The ablations of injection, and `follow: released`, each on the thing that it changes."""

import re
from collections import Counter

import pytest
from scipy.stats import chisquare

from apasi.inject.graph import cooccurrence
from apasi.inject.outcome import Discard
from apasi.inject.templates import TEMPLATES
from apasi.inject.words import swap_words
from test_injection import GRAPH, PARSER, SETTINGS, SYNONYMS, described, guides, pairs_of

FIVE = "A dog sits. It is. So it is. It was. It rains."
TEXTS = ["dog cat"] * 4 + ["dog car"] * 3 + ["dog bus"] * 2 + ["dog tv"] + ["cup"] * 5
UNEVEN = cooccurrence([PARSER.mentions(text) for text in TEXTS], SYNONYMS)


def replaced(pairs):
    return [[injection["sentence"] for injection in pair["injections"]] for pair in pairs]


def assert_spans_lead_back(pair):
    restored = pair["rejected"]
    for injection in reversed(pair["injections"]):
        start, end = injection["rejected_span"]
        assert restored[start:end] == injection["replacement"]
        original = pair["chosen"][slice(*injection["chosen_span"])]
        restored = restored[:start] + original + restored[end:]
    assert restored == pair["chosen"]


def test_a_random_guide_is_any_absent_object_equally_often():
    descriptions = described([FIVE] * 600)
    usual = pairs_of(descriptions, UNEVEN, neighbours=1)
    pairs = pairs_of(descriptions, UNEVEN, neighbours=1, guide="random")
    assert {i["object"] for pair in usual for i in pair["injections"]} == {"cat"}
    seen = Counter(i["object"] for pair in pairs for i in pair["injections"])
    assert seen.keys() == {"cat", "car", "bus", "tv", "cup"}
    assert chisquare(list(seen.values())).pvalue > 0.01
    assert replaced(pairs) == replaced(usual)


def test_without_a_guide_the_model_writes_the_whole_sentence():
    asked = []

    def complete(openings):
        asked.extend(openings)
        return ["\n A kite flies. And more"] * len(openings)

    descriptions = described([FIVE] * 20)
    pairs = pairs_of(descriptions, complete=complete, guide="none", rate=0.2)
    assert replaced(pairs) == replaced(pairs_of(descriptions, rate=0.2))
    for pair, opening in zip(pairs, asked, strict=True):
        [injection] = pair["injections"]
        assert (injection["guide"], injection["replacement"]) == (None, "A kite flies.")
        assert opening.start == FIVE[: injection["chosen_span"][0] - 1]
        assert_spans_lead_back(pair)
    assert [asked[0].is_complete(text) for text in ("\n", "\n A kite.")] == [False, True]


@pytest.mark.parametrize(
    ("completion", "reason"), [("", Discard.NO_COMPLETION), (" It is.", Discard.UNCHANGED)]
)
def test_without_a_guide_a_pair_needs_a_new_sentence(completion, reason):
    settings = {"guide": "none", "rate": 0.5, "complete": lambda _: [completion]}
    assert pairs_of(described(["It rains. It is."]), **settings)[0]["discarded"] == reason


@pytest.mark.parametrize(
    ("settings", "weights"),
    [({"weights": "uniform"}, [1, 1, 1, 1]), ({"follow": "released"}, [1, 2**0.5, 3**0.5, 2])],
)
def test_the_weights_of_sentences_are_uniform_or_a_square_root(settings, weights):
    pairs = pairs_of(described([FIVE] * 6000), rate=0.2, **settings)
    seen = Counter(sentence for [sentence] in replaced(pairs))

    def fit(weights):
        expected = [6000 * weight / sum(weights) for weight in weights]
        return chisquare([seen[k] for k in (2, 3, 4, 5)], expected).pvalue

    assert fit(weights) > 0.01
    assert fit([1.2, 1.4, 1.6, 1.8]) < 1e-4


def swapped(text, graph=UNEVEN, finished=True, **settings):
    answers = [(one, PARSER.mentions(text)) for one in described([text] * 30, finished)]
    return list(swap_words(answers, graph, SETTINGS | settings))


def test_a_word_gives_way_to_its_most_frequent_absent_neighbour():
    text = "Puppies chase cats. " * 5
    for pair in (pairs := swapped(text)):
        assert len(pair["injections"]) == 5
        assert_spans_lead_back(pair)
    changes = [(text[slice(*i["chosen_span"])], i) for p in pairs for i in p["injections"]]
    # A cat's only neighbour is named, so it takes the most frequent absent object.
    expected = {("Puppies", "car"), ("cats", "cup"), ("cats", "mug")}
    assert {(word, injection["guide"]) for word, injection in changes} == expected
    assert any(pair["rejected"].startswith("car") for pair in pairs)


def test_at_least_four_whole_names_are_replaced():
    text = "Dogs, two dining tables, a mug and a TV. Then a dog"
    for pair in swapped(text, GRAPH, finished=False):
        assert re.fullmatch(r"cat|car|bus", pair["injections"][0]["guide"])
        assert re.fullmatch(r"(\w+), two \1, a \1 and a \1\.", pair["rejected"])
    assert swapped("A dog, a cat and a mug.")[0]["discarded"] == Discard.TOO_FEW_MENTIONS


def test_released_words_need_seven_mentions_and_follow_an_object_that_stays():
    assert swapped("dog " * 6, follow="released")[0]["discarded"] == Discard.TOO_FEW_MENTIONS
    pairs = swapped("dog " * 6 + "mug", follow="released")
    without_mug = [pair for pair in pairs if "mug" not in pair["rejected"]]
    assert {pair["rejected"].split()[-1] for pair in without_mug} == {"cat"}


def test_released_has_20_templates():
    pairs = pairs_of(described([FIVE] * 200), follow="released")
    used = {injection["template"] for pair in pairs for injection in pair["injections"]}
    assert used == set(TEMPLATES) - {"A {} appears"}


def test_released_guides_may_be_named_already():
    # The parse reads one object in "dining table".
    text = "A dining table, dog, cat, car, mug, bus and tv. It rains."
    assert pairs_of(described([text]), rate=0.5)[0]["discarded"] == Discard.NO_GUIDE
    assert guides(text, GRAPH, rate=0.5, follow="released") == {"table"}
    assert "cup" in guides("A mug stands. It rains.", UNEVEN, follow="released")
    assert "cup" not in guides("A mug stands. It rains.", UNEVEN)


def test_released_splits_at_every_stop_and_joins_with_single_spaces():
    parts = ["A dog of Mr.", "Li costs $3.50 in 2020. It is.", "Why?\nSo it is.", "Then a"]
    text = "{} {}\n\n{}  {}".format(*parts)
    settings = {"follow": "released", "rate": 0.25, "complete": lambda o: ["pet, Dr. X"] * len(o)}
    pairs = pairs_of(described([text] * 30, finished=False), **settings)
    assert {sentence for [sentence] in replaced(pairs)} == {2, 3, 4}
    for pair in pairs:
        [injection], expected = pair["injections"], [*parts[:3], "Then a."]
        assert text[slice(*injection["chosen_span"])] == parts[injection["sentence"] - 1]
        sentence = injection["template"].format(injection["guide"]) + " pet, Dr."
        expected[injection["sentence"] - 1] = sentence
        assert pair["rejected"] == " ".join(expected)
        assert pair["rejected"][slice(*injection["rejected_span"])] == sentence
        assert (pair["chosen"], pair["finished"]) == (text, True)
