import re
from collections import Counter
from itertools import combinations
from random import Random

import pytest
from hypothesis import given
from hypothesis import settings as search
from hypothesis import strategies as st
from scipy.stats import chisquare

from apasi.inject.choices import draw_sentences
from apasi.inject.graph import cooccurrence
from apasi.inject.outcome import Discard
from apasi.inject.templates import TEMPLATES, fill
from apasi.inject.waves import make_pairs
from apasi.plan.specs import IMPLIED
from apasi.records.files import read_jsonl
from apasi.text.objects import Mention, ObjectParser
from apasi.text.sentences import sentences
from apasi.text.vocabulary import read_vocabulary
from apasi.text.words import normaliser

SYNONYMS = {
    "dog": ["dog", "puppy"],
    "cat": ["cat"],
    "car": ["car"],
    "cup": ["cup", "mug"],
    "table": ["table"],
    "dining_table": ["dining table"],
    "tv": ["tv"],
    "bus": ["bus"],
}
PARSER = ObjectParser(SYNONYMS, normaliser("inflect", SYNONYMS, None))
GRAPH = cooccurrence([PARSER.mentions("dog cat car cup table, dining table tv bus")], SYNONYMS)
SETTINGS = {"seed": 0, "iteration": 1, "rate": 0.4, "neighbours": 10, "grammar": False}
SETTINGS |= IMPLIED["inject"]


def described(texts, finished=True):
    return [
        {"id": str(n), "image": "x", "prompt": "Say.", "text": text, "finished": finished}
        for n, text in enumerate(texts)
    ]


def pairs_of(descriptions, graph=GRAPH, mentions=None, complete=None, **settings):
    mentions = mentions or {d["id"]: PARSER.mentions(d["text"]) for d in descriptions}
    complete = complete or (lambda openings: [" over there. And more"] * len(openings))
    return make_pairs(descriptions, mentions, graph, SETTINGS | settings, complete)


def assert_sound(pair, description, rate, graph):
    chosen, rejected, injections = pair["chosen"], pair["rejected"], pair["injections"]
    spans = sentences(description["text"], description["finished"])
    assert description["text"].startswith(chosen)
    assert len(chosen) == (len(description["text"]) if pair["finished"] else spans[-1].end)
    assert len(injections) == round(rate * len(spans)) > 0
    assert rejected[: spans[0].end] == chosen[: spans[0].end]
    restored = rejected
    for injection in reversed(injections):
        start, end = injection["rejected_span"]
        original = spans[injection["sentence"] - 1]
        assert injection["sentence"] > 1
        assert list(original) == injection["chosen_span"]
        assert (
            rejected[start:end] == injection["template"].format(injection["guide"]) + " over there."
        )
        restored = restored[:start] + chosen[original.start : original.end] + restored[end:]
        assert injection["guide"] in graph[injection["object"]]["synonyms"]
        for word in graph[injection["object"]]["synonyms"]:
            assert not re.search(rf"\b{re.escape(word)}s?\b", chosen, re.IGNORECASE)
    assert restored == chosen


SENTENCES = [
    "A dog sits.",
    "Two Puppies and a TV cost $3.50 on Main St. today.",
    "The dining table is set.",
    "It rains.",
    'A mug says "Hi."',
    "\n\n1. **Left**: A cat naps.",
    "\n- Buses",
    "\n",
    "Then a car",
]


@search(derandomize=True, deadline=None, max_examples=300)
@given(
    st.lists(st.sampled_from(SENTENCES), max_size=12).map(" ".join).map(str.strip),
    st.booleans(),
    st.sampled_from([0.2, 0.4, 0.6]),
    st.integers(0, 9),
)
def test_any_answer_gives_a_sound_pair_or_a_reason(text, finished, rate, seed):
    [description] = described([text], finished)
    [pair] = pairs_of([description], rate=rate, seed=seed)
    if "discarded" in pair:
        assert pair["discarded"] in list(Discard)
    else:
        assert_sound(pair, description, rate, GRAPH)


@pytest.fixture(scope="module")
def corpus(shared, nltk_data):
    synonyms = read_vocabulary(shared / "data/vocab/LVIS_CATEGORIES.json")
    parser = ObjectParser(synonyms, normaliser("nouns", synonyms, nltk_data))
    rows = read_jsonl(shared / "data/corpus/descriptions.jsonl")
    descriptions = described(row["text"].strip() for row in rows)
    for description in descriptions:
        description["finished"] = description["text"].endswith((".", '."', "!"))
    mentions = {d["id"]: parser.mentions(d["text"]) for d in descriptions}
    return descriptions, cooccurrence(list(mentions.values()), synonyms), mentions


@pytest.mark.parametrize("rate", [0.2, 0.6])
def test_real_descriptions_give_sound_pairs(corpus, rate):
    descriptions, graph, mentions = corpus
    pairs = pairs_of(descriptions, graph, mentions, rate=rate)
    assert len(pairs) == 5504
    kept = [(p, d) for p, d in zip(pairs, descriptions, strict=True) if "discarded" not in p]
    assert len(kept) > 4000
    for pair, description in kept:
        assert_sound(pair, description, rate, graph)
        replaced = [injection["chosen_span"] for injection in pair["injections"]]
        staying = {
            name for name, at in mentions[pair["id"]] if not any(a <= at < b for a, b in replaced)
        }
        assert {injection["anchor"] for injection in pair["injections"]} <= staying
    assert {i["template"] for pair, _ in kept for i in pair["injections"]} == set(TEMPLATES)


def test_positions_in_real_descriptions_follow_the_papers_weights(corpus):
    descriptions, graph, mentions = corpus
    five = [d for d in descriptions if len(sentences(d["text"], d["finished"])) == 5]
    seen = Counter(
        pair["injections"][0]["sentence"]
        for seed in range(10)
        for pair in pairs_of(five, graph, mentions, rate=0.2, seed=seed)
        if "injections" in pair
    )
    counts, total = [seen[k] for k in (2, 3, 4, 5)], seen.total()
    assert chisquare(counts, [total * w / 6 for w in (1.2, 1.4, 1.6, 1.8)]).pvalue > 0.01
    assert chisquare(counts).pvalue < 1e-6


def test_several_sentences_are_drawn_without_replacement():
    weight, rng = {2: 1.25, 3: 1.5, 4: 1.75}, Random(0)
    seen = Counter(tuple(draw_sentences(4, 2, rng)) for _ in range(20000))
    chance = {
        (a, b): weight[a] * weight[b] / 4.5 * (1 / (4.5 - weight[a]) + 1 / (4.5 - weight[b]))
        for a, b in combinations(weight, 2)
    }
    assert seen.keys() == chance.keys()
    assert chisquare([seen[k] for k in chance], [20000 * p for p in chance.values()]).pvalue > 0.01


def test_lvis_objects(shared, nltk_data):
    synonyms = read_vocabulary(shared / "data/vocab/LVIS_CATEGORIES.json")
    parser = ObjectParser(synonyms, normaliser("nouns", synonyms, nltk_data))
    text = 'You can see "two" women, buses and a spread at the dining table near traffic lights.'
    assert parser.mentions(text) == [
        Mention("person", text.index("women")),
        Mention("bus_(vehicle)", text.index("buses")),
        Mention("dining_table", text.index("dining")),
        Mention("traffic_light", text.index("traffic")),
    ]


def test_an_edge_counts_answers_and_not_mentions():
    texts = ["A dog, a puppy and two cats.", "Dogs and buses and a cat.", "A mug."]
    graph = cooccurrence([PARSER.mentions(text) for text in texts], SYNONYMS)
    assert graph["dog"]["answers"] == 2
    assert list(graph["dog"]["neighbours"].items()) == [("cat", 2), ("bus", 1)]
    assert graph["cup"]["neighbours"] == {}


def guides(text, graph, **settings):
    pairs = pairs_of(described([text] * 200), graph, **settings)
    return {injection["object"] for pair in pairs for injection in pair["injections"]}


def test_a_guide_is_a_frequent_absent_neighbour_or_else_any_absent_object():
    texts = ["dog cat"] * 4 + ["dog car"] * 3 + ["dog bus"] * 2 + ["dog tv", "cup"]
    graph = cooccurrence([PARSER.mentions(text) for text in texts], SYNONYMS)
    assert guides("A dog sits. A cat naps.", graph, neighbours=2) == {"car", "bus"}
    assert guides("A mug stands. A cat naps.", graph) == {"dog", "car", "bus", "tv"}


def test_later_replacements_follow_earlier_ones_in_waves():
    waves = []

    def complete(openings):
        waves.append(openings)
        return [f" in wave {len(waves)} here."] * len(openings)

    long, short = "A dog. B is it. C is it.\n\nD is it. E is it.", "A dog. B is it."
    pairs = pairs_of(described([long, short]), complete=complete, rate=0.6)
    assert [len(wave) for wave in waves] == [2, 1, 1]
    last = pairs[0]["injections"][2]
    assert waves[2][0].context == pairs[0]["rejected"][: last["rejected_span"][0]]
    assert "in wave 1" in waves[2][0].context
    assert "in wave 2" in waves[2][0].context


def test_draws_depend_on_seed_iteration_and_sample_alone():
    descriptions = described(["A dog sits. It is. So it is. It was. It rains."] * 12)
    pairs = pairs_of(descriptions)
    assert pairs_of(descriptions[::-2]) == pairs[::-2]
    assert pairs_of(descriptions, seed=1) != pairs != pairs_of(descriptions, iteration=2)


@pytest.mark.parametrize(
    ("text", "rate", "reason"),
    [
        ("", 0.2, Discard.NO_SENTENCE),
        ("A dog sits. It naps.", 0.2, Discard.ROUNDS_TO_ZERO),
        ("A dog sits. " * 5, 0.1, Discard.ROUNDS_TO_ZERO),  # 0.5 rounds to the even 0
        ("A dog sits.", 0.6, Discard.TOO_FEW_SENTENCES),
        ("It rains. A dog sits.", 0.5, Discard.NO_OBJECT),
        ("A dog, cat, car, mug, TV, bus and dining table. It rains.", 0.5, Discard.NO_GUIDE),
    ],
)
def test_each_discard_has_its_reason(text, rate, reason):
    assert pairs_of(described([text]), rate=rate) == [{"id": "0", "discarded": reason}]


def test_a_guide_that_becomes_another_word_is_discarded():
    def complete(openings):
        return ["pet is by a cat, car, cup, table, tv and bus."] * len(openings)

    pairs = pairs_of(described(["A dog sits. It naps."] * 20), complete=complete, rate=0.5)
    assert {pair.get("discarded") for pair in pairs} == {None, Discard.GUIDE_LOST}
    for pair in pairs:
        assert "discarded" in pair or not pair["injections"][0]["template"].endswith("{}")


@pytest.mark.parametrize(
    ("template", "guide", "agreeing"),
    [
        ("A {} appears", "apple", "An apple appears"),
        ("A {} appears", "scissors", "Scissors appear"),
        ("There are multiple {}", "toilet paper", "There is some toilet paper"),
        ("{} can be seen", "leather", "Leather can be seen"),
        ("At the top, there is a {}", "toast", "At the top, there is toast"),
        ("There are {}", "knife", "There are knives"),
        ("{} can be seen", "bus", "Buses can be seen"),
        ("Some {} are present", "people", "Some people are present"),
        ("On the left, a {} is present", "jeans", "On the left, jeans are present"),
        ("At the bottom, a {} is visible", "wine glass", "At the bottom, a wine glass is visible"),
    ],
)
def test_templates_are_verbatim_unless_grammar_is_on(template, guide, agreeing):
    assert len(set(TEMPLATES)) == 21
    assert template in TEMPLATES
    assert fill(template, guide, grammar=False) == template.replace("{}", guide)
    assert fill(template, guide, grammar=True) == agreeing
