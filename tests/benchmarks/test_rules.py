"""The official rules on answers that the real outputs do not have."""

import numpy as np
import pytest
from scipy.stats import bootstrap

from apasi import benchmarks
from apasi.benchmarks import amber, llava_bench, mmbench, mme, mmvet, pope
from apasi.benchmarks.intervals import ratio, with_intervals
from apasi.records.files import read_jsonl, write_json, write_jsonl


def values(benchmark, rows):
    return {name: m["value"] for name, m in benchmark.scores(benchmark.marked(rows, None)).items()}


def pope_rows(labels, texts):
    asked = zip(labels, texts, strict=True)
    return [{"photo": "a", "category": "random", "label": a, "text": b} for a, b in asked]


@pytest.mark.parametrize(
    ("text", "llava", "apasi", "unparsed"),
    [
        ("Yes.", "yes", "yes", False),
        ("No.", "no", "yes", False),
        ("no, there is not", "no", "no", False),
        ("Yes. It is not red", "yes", "no", False),
        ("", "yes", "yes", True),
        ("NO", "yes", "yes", True),
        ("There isn't", "yes", "yes", True),
        ("A dog.\nNo", "yes", "yes", True),
    ],
)
def test_popes_two_parsers(text, llava, apasi, unparsed):
    [row] = pope.Pope({"parser": "llava"}).marked(pope_rows(["no"], [text]), None)
    assert (row["read"], pope.reading(text, "apasi"), row["unparsed"]) == (llava, apasi, unparsed)


def test_the_papers_parser_is_labelled_as_such():
    assert "APASI paper's parser" in pope.Pope({"parser": "apasi"}).notes()[0]
    assert not pope.Pope({"parser": "llava"}).notes()


def test_amber_counts_no_as_positive_and_pope_yes():
    labels, texts = ["yes", "yes", "no", "no"], ["Yes, it is.", "No.", "No", "no"]
    assert round(values(pope.Pope({"parser": "llava"}), pope_rows(labels, texts))["f1"], 1) == 66.7
    rows = [
        row | {"label": row["label"].title(), "part": "discriminative", "section": "relation"}
        for row in pope_rows(labels, texts)
    ]
    # 80.0, but for the 0.001 that the official counters start at: precision is 66.6.
    assert values(amber.Amber({"parser": "first-word"}), rows)["f1/random"] == 79.9
    assert values(amber.Amber({"parser": "exact"}), rows)["recall/random"] == 50


def test_ambers_similar_safe_and_capitalised_words(nltk_data, tmp_path):
    related = {"dog": ["puppy"], "cat": [], "tree": ["bush"], "bush": [], "line": [], "cup": []}
    write_json(tmp_path / "relation", related)
    (tmp_path / "safe").write_text("line\n")
    files = {"relation": tmp_path / "relation", "safe": tmp_path / "safe", "nltk": nltk_data}
    text = "The cats sit by a bush, a line and two cups. The Dog is not here."
    row = {"part": "generative", "truth": ["bush", "tree", "dog", "line"], "hallu": ["cup", "cat"]}
    [found] = amber.Amber({}, files).marked([row | {"text": text}], None)
    assert found["nouns"] == ["cat", "bush", "line", "cup"]
    # The cat passes for the dog and is a likely invention too; the bush covers the tree alone.
    assert (found["hallucinated"], found["covered"], found["hit"]) == (["cup"], [1, 2], [0, 1])


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("YES!", "yes"),
        ("Not sure", "no"),
        ("None", "no"),
        (" no", "no"),
        ("It is yes", None),
        ("", None),
    ],
)
def test_mme_reads_four_characters(text, read):
    assert mme.reading(text) == read


@pytest.mark.parametrize(
    ("text", "letter"),
    [
        ("B", "B"),
        ("(B).", "B"),
        ("D", None),
        ("b", None),
        ("A or B", None),
        ("A cat sits on the mat", "B"),
        ("A bird sits on the wire, and then it sings a song", None),
        ("Between A and B, the ANSWER IS **c** for sure", "C"),
        ("Z", "Z"),
        ("B. Cannot determine the answer", "Z"),
        ("the DOG", "A"),
        ("dog or cat", None),
        ("It seems to me that this could be a dog", None),
    ],
)
def test_mmbenchs_choice(text, letter):
    assert mmbench.choice_in(text, {"A": "Dog", "B": "cat", "C": "teapot"}) == letter


def test_mmbench_is_circular_and_asks_as_llava_does(standins, score, tmp_path):
    files = {"labels": standins / "mmbench/MMBench_DEV_EN_V11.tsv"}
    asked = {row["id"]: row for row in mmbench.MMBench({}, files).questions()}
    assert asked["7"]["question"] == "Look.\nThink.\nWhich?\nA. dog\nB. =1+1"
    assert asked["9"]["question"].endswith("Which?\nA. cat")
    assert asked["1000007"]["photo"] == asked["7"]["photo"] != asked["9"]["photo"]
    rows = [
        {"index": id, "prediction": "?" if id == "2000009" else q["label"]}
        for id, q in asked.items()
    ]
    write_jsonl(tmp_path / "a", rows)
    found = score(standins, "mmbench", tmp_path / "a")
    names = (
        "accuracy",
        "first_pass",
        "accuracy/things",
        "accuracy/things/dog",
        "accuracy/things/cat",
        "n_unparsed",
    )
    assert [found[name] for name in names] == [50, 100, 50, 100, 0, 1]


@pytest.mark.parametrize(
    ("reply", "mark"),
    [("0.5", 0.5), ("1.0\n", 1), ("0.3 as", 0.3), ("1.1", None), ("nan", None), (" 1", None)],
)
def test_mmvets_mark(reply, mark):
    assert mmvet.mark_in(reply) == mark


@pytest.mark.parametrize(
    ("reply", "marks"),
    [("8 9.5\nWhy", [8, 9.5]), ("8,9", [8, 9]), ("8, 9", None), ("8 9 ", None), ("8", None)],
)
def test_llava_benchs_marks(reply, marks):
    assert llava_bench.marks_in(reply) == marks


def test_an_unreadable_stored_review_stays_in_the_means_and_is_counted(standins, score, tmp_path):
    marks = [[8, 4], [9, 9], [-1, -1]]
    write_jsonl(tmp_path / "a", [{"question_id": n, "tuple": pair} for n, pair in enumerate(marks)])
    found = score(standins, "llava-bench", tmp_path / "a")
    assert (found["score"], found["n_unparsed"]) == (75, 1)
    write_jsonl(tmp_path / "a", [{"question_id": n, "tuple": [8, np.nan]} for n in range(3)])
    with pytest.raises(SystemExit, match=r"\[8, nan\] is not two numbers"):
        score(standins, "llava-bench", tmp_path / "a")


def test_pope_style_questions_are_balanced_true_to_the_labels_and_labelled(shared, tmp_path):
    coco = shared / "data/coco"
    ids = (coco / "test_ids.txt").read_text().split()
    write_jsonl(tmp_path / "photos", [{"id": photo} for photo in ids])
    files = {"instances": coco / "instances.json", "photos": tmp_path / "photos"}
    benchmark = benchmarks.load("pope-style", {"parser": "llava"}, files)
    labels = read_jsonl(coco / "instances.json")[0]
    names = {category["id"]: category["name"] for category in labels["categories"]}
    present = {(str(box["image_id"]), names[box["category_id"]]) for box in labels["annotations"]}
    asked = {split: [] for split in ("random", "popular", "adversarial")}
    for row in benchmark.questions():
        name = row["question"].removesuffix(" in the image?").split(" ", 3)[3]
        assert (row["label"] == "yes") == ((row["photo"], name) in present)
        asked[row["category"]].append((row["label"], name))
    absent = {
        split: [name for label, name in found if label == "no"] for split, found in asked.items()
    }
    assert all(2 * len(absent[split]) == len(asked[split]) > 1500 for split in asked)
    assert (
        len(set(absent["popular"])) < len(set(absent["adversarial"])) < len(set(absent["random"]))
    )
    assert benchmark.notes()[0].startswith("Not the official POPE set")


def share(counts, totals):
    pairs = enumerate(zip(counts, totals, strict=True))
    tallies = [(f"{n:04}", {"": {"n": 1, "count": a, "total": b}}) for n, (a, b) in pairs]
    return with_intervals(
        tallies, lambda s: {"": {"x": ratio(100 * s[""]["count"], s[""]["total"])}}
    )[""]["x"]


def test_an_interval_is_scipys():
    totals = np.random.RandomState(0).randint(1, 30, 70)
    counts = np.random.RandomState(1).binomial(totals, 0.3)
    interval = bootstrap(
        (counts, totals),
        lambda a, b, axis: 100 * a.sum(axis) / b.sum(axis),
        paired=True,
        n_resamples=2000,
        batch=200,
        method="percentile",
        rng=0,
    ).confidence_interval
    found = share(counts.tolist(), totals.tolist())
    assert (found["low"], found["high"]) == pytest.approx(interval, rel=1e-12)


def test_the_interval_of_a_share_is_the_binomial_one():
    half = 100 * 1.96 * np.sqrt(0.3 * 0.7 / 1000)
    expected = {"value": 30, "low": 30 - half, "high": 30 + half, "n": 1000}
    found = share([1] * 300 + [0] * 700, [1] * 1000)
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=0.3)


def test_a_photos_questions_are_resampled_together():
    rows = [
        row | {"photo": str(photo)}
        for photo in range(20)
        for row in pope_rows(["yes"] * 100, [("Yes", "No")[photo % 2]] * 100)
    ]
    benchmark = pope.Pope({"parser": "llava"})
    assert benchmark.scores(benchmark.marked(rows, None))["accuracy"]["low"] < 35


def test_a_small_categorys_interval_ignores_resamples_without_it():
    tallies = [(str(n), {"rare" if n == 0 else "": {"n": 1, "hit": 1}}) for n in range(50)]
    found = with_intervals(
        tallies, lambda sums: {k: {"x": ratio(s["hit"], s["n"])} for k, s in sums.items()}
    )
    assert [found["rare"]["x"][name] for name in ("value", "low", "high", "n")] == [1, 1, 1, 1]
