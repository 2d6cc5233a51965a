"""Paired intervals, seeds, flags and claims, on answers whose truth is known."""

import numpy as np
import pytest
from scipy import stats

from apasi import WORKFLOW, jobs
from apasi.benchmarks.chair import ObjectHalBench
from apasi.plan.experiments import experiments
from apasi.plan.targets import columns_for
from apasi.records.files import read_jsonl, write_json, write_jsonl
from apasi.records.spec import Input, Spec
from apasi.report import tables, verdict
from apasi.report.cooccurrence import neighbour_shares
from apasi.report.estimates import Estimate, Results, over_seeds
from apasi.report.samples import objects_of

PHOTOS = 400
[CHAIR_S] = columns_for(experiments("apasi"), ["chair_s"], ["chair"])
CLEAN, WRONG = "A dog sits on a chair.", "A dog sits on a chair, by a cat."


@pytest.fixture
def model(tmp_path):
    """The scores of a model that gives these answers, to photos of a dog and a chair."""
    write_json(labels := tmp_path / "labels", {str(n): ["dog", "chair"] for n in range(PHOTOS)})

    def scored(texts):
        answers = tmp_path / f"{len(list(tmp_path.iterdir()))}.jsonl"
        write_jsonl(answers, [{"id": str(n), "text": text} for n, text in enumerate(texts)])
        files = {
            "answers": answers,
            "objects": labels,
            "vocabulary": WORKFLOW / "config/demo/everyday.txt",
        }
        inputs = {role: Input(str(path), None) for role, path in files.items()}
        spec = Spec(
            "score",
            answers.name,
            {"benchmark": "chair", "normaliser": "inflect"},
            inputs,
            store=str(tmp_path / "store"),
        )
        jobs.run(spec)
        return {"chair": str(spec.folder)}

    return scored


def wrong_on(photos):
    return [WRONG if n in photos else CLEAN for n in range(PHOTOS)]


def target(before, *seeds, paper=(None, None)):
    runs = {str(n): {"group": "a", "iterations": [before, after]} for n, after in enumerate(seeds)}
    rows = {
        label: {
            "group": "a",
            "at": at,
            "own": {},
            "departures": [],
            "comparable": bool(figure),
            "paper": {"chair_s": figure} if figure else {},
        }
        for at, (label, figure) in enumerate(zip(["Untuned", "Tuned"], paper, strict=True))
    }
    shown = {
        "kind": "scores",
        "rows": rows,
        "columns": [CHAIR_S],
        "lacking": [],
        "asked": ["chair_s"],
        "caveat": None,
        "comparable": all(paper),
    }
    return shown, Results(runs)


def test_a_change_has_the_interval_of_the_paired_differences(model):
    before, after = set(range(200)), set(range(30, 210))
    shown, results = target(model(wrong_on(before)), model(wrong_on(after)), paper=(51.0, 38.1))
    differences = np.array([100 * ((n in after) - (n in before)) for n in range(PHOTOS)])
    half = 1.96 * differences.std() / PHOTOS**0.5  # 3.1, where two unpaired samples give 6.9
    grid = tables.scores(shown, results)
    cell = grid.records[1]
    assert (cell["value"], cell["change"], cell["paper"]) == (45, -5, 38.1)
    assert (cell["change_low"], cell["change_high"]) == pytest.approx(
        (-5 - half, -5 + half), abs=0.3
    )
    assert [row[0] for row in grid.rows] == [
        "Untuned",
        " in the paper",
        "Tuned",
        " change",
        " in the paper",
    ]


def test_seeds_that_agree_on_every_photo_give_students_interval():
    values = [10.0, 12.0, 17.0, 13.0]
    found = over_seeds([Estimate(value, np.full(2000, value), "photos") for value in values], "a")
    assert (found.value, found.seeds) == (13, 4)
    assert found.bounds == pytest.approx(
        stats.ttest_1samp(values, 0).confidence_interval(), abs=0.5
    )


def test_seeds_that_disagree_leave_a_gain_undecided(model):
    before, claim = model(wrong_on(range(200))), {"says": "", "better": [["Tuned", "Untuned"]]}
    seeds = [model(wrong_on(range(n))) for n in (120, 190, 195)]
    assert verdict.of_claim(claim, *target(before, seeds[0]))["verdict"] == "Holds in this study"
    assert verdict.of_claim(claim, *target(before, *seeds))["verdict"] == "The data cannot decide"


@pytest.mark.parametrize(
    ("after", "paper", "kind", "expected"),
    [
        (range(150), (51.0, 38.1), "better", "Reproduced"),
        (range(250), (51.0, 38.1), "better", "Not reproduced"),
        (range(250), (None, None), "better", "Does not hold in this study"),
        (range(20, 218), (51.0, 38.1), "better", "Not reproduced"),  # the paper's gain is ruled out
        (range(20, 218), (51.0, 50.0), "better", "The data cannot decide"),
        (range(20, 218), (None, None), "better", "The data cannot decide"),
        (range(20, 218), (None, None), "alike", "The data cannot decide"),
        (range(150), (None, None), "alike", "Does not hold in this study"),
    ],
)
def test_what_becomes_of_a_claim(after, paper, kind, expected, model):
    shown, results = target(model(wrong_on(range(200))), model(wrong_on(after)), paper=paper)
    found = verdict.of_claim({"says": "", kind: [["Tuned", "Untuned"]]}, shown, results)
    assert found["verdict"] == expected
    assert ("in the paper" in found["evidence"][0]) == all(paper)
    other = {"says": "", kind: [["Tuned", "Untuned"]], "in": ["mmvet"]}
    doubted = verdict.of_claim(
        {"says": "", kind: [["Tuned", "Untuned"]]}, shown | {"caveat": "x"}, results
    )
    assert "in the paper" not in str(doubted["evidence"])
    assert verdict.of_claim(other, shown, results)["verdict"] == "Not tested"


def test_part_of_a_claim_or_a_confounded_one_is_not_reproduced(model):
    shown, results = target(model(wrong_on(range(200))), model(wrong_on(range(99))), paper=(51, 38))
    claim = {"says": "", "better": [["Tuned", "Untuned"]]}
    partly = verdict.of_claim(claim | {"in": ["chair_s", "mmvet"]}, shown, results)
    assert partly["verdict"] == "Reproduced where scored"
    fallback = verdict.of_claim(claim, shown | {"asked": ["mmvet"]}, results)
    assert fallback["verdict"] == "Not tested" and "CHAIRs -25.2" in fallback["evidence"][0]
    shown["rows"]["Tuned"]["departures"] = [{"key": "train.lr", "ours": 1}]
    found = verdict.of_claim(claim, shown, results)
    assert found["verdict"] == "The data cannot decide" and "in train.lr" in found["evidence"][0]


@pytest.mark.parametrize(
    ("answer", "flags"),
    [
        ("A dog sits on a chair, by a big old thing.", []),
        ("A dog sits there, and it looks quite happy now.", ["lower recall"]),
        ("A dog, a chair.", ["shorter answers"]),
        ("A dog on a chair a dog on a chair again", ["more repetition"]),
        ("", ["lower recall", "shorter answers"]),
    ],
)
def test_a_gain_that_is_bought_is_flagged(answer, flags, model):
    shown, results = target(model([WRONG] * PHOTOS), model([answer] * PHOTOS))
    text = " ".join(verdict.of_run(shown["rows"]["Tuned"], [CHAIR_S], results)["warnings"])
    assert [
        flag for flag in ("lower recall", "shorter answers", "more repetition") if flag in text
    ] == flags


def test_the_shares_of_near_neighbours():
    others = [f"other {n}" for n in range(5)]
    graph = {
        "dog": {"neighbours": dict.fromkeys(["cat", "cup", *others, "car"])},
        "bus": {"neighbours": {"cup": 1}},
    }
    answers = [
        {"id": "1", "objects": ["dog", "cat", "cat", "car", "kite"], "truth": ["dog", "bus"]},
        {"id": "2", "objects": ["dog", "cup"], "truth": ["dog", "bus"]},
    ]
    found = {name: share["value"] for name, share in neighbour_shares(answers, graph).items()}
    assert found == {"any": 75, "top 1": 25, "top 5": 50}


def test_real_answers_are_marked_at_their_objects_and_lose_the_right_sentence(
    shared, nltk_data, tmp_path
):
    rows = read_jsonl(shared / "golden/chair/opera_llava15_greedy.jsonl")[:100]
    files = {"vocabulary": shared / "data/chair/synonyms.txt", "nltk": nltk_data}
    files["objects"] = shared / "data/chair/gt_objects_opera_500.json"
    answers = [{"id": str(row["image_id"]), "text": row["caption"]} for row in rows]

    def marked(**settings):
        return ObjectHalBench({"normaliser": "apasi"} | settings, files).marked(answers, None)

    for answer in marked():
        pieces = objects_of(answer)
        assert "".join(text for text, _ in pieces) == answer["text"]
        wrong = [text.lower() for text, mark in pieces if mark == "wrong"]
        for text, (term, _) in zip(wrong, answer["hallucinated"], strict=True):
            assert term.split()[-1][:3] in text and len(text.split()) <= 2
    for answer, whole in zip(marked(without_sentence=2), answers, strict=True):
        first, _, *rest = whole["text"].replace('."', '".').split(".")
        assert answer["text"].replace('."', '".').split() == ".".join([first, *rest]).split()
