import json
import os
import subprocess
import sys

import pytest

from apasi import WORKFLOW
from apasi.benchmarks.chair import ObjectHalBench
from apasi.benchmarks.chair_scorers import Chair
from apasi.errors import UserError
from apasi.records.files import read_json, read_jsonl, write_json, write_jsonl

OFFICIAL_NAMES = {"CHAIRs": "chair_s", "CHAIRi": "chair_i", "Recall": "recall", "Len": "length"}


def values(answers):
    return {name: metric["value"] for name, metric in ObjectHalBench({}).scores(answers).items()}


@pytest.mark.parametrize("variant", ["opera", "apasi"])
@pytest.mark.parametrize("name", ["opera_llava15_greedy", "opera_llava15_opera"])
def test_equal_to_the_official_scorers(shared, nltk_data, name, variant):
    expected = read_json(shared / "golden/expected.json")["chair"][name]
    scorer, judged = Chair(shared / "data/chair/synonyms.txt", variant, nltk_data), []
    for row in read_jsonl(shared / "golden" / expected["file"]):
        judged.append(
            scorer.judge(row["caption"], set(row["gt_objects"])) | {"id": row["image_id"]}
        )
        assert judged[-1]["objects"] == row[variant]["objects"]
        assert judged[-1]["hallucinated"] == row[variant]["hallucinated"]
    found = values(judged)
    for official in OFFICIAL_NAMES.keys() & expected[variant].keys():
        assert found[OFFICIAL_NAMES[official]] == pytest.approx(
            100 * expected[variant][official], 1e-12
        )


def instances_of(labels):
    return {
        "categories": [{"id": n, "name": name} for n, (_, name) in enumerate(labels)],
        "annotations": [{"image_id": id, "category_id": n} for n, (id, _) in enumerate(labels)],
    }


def test_no_label_is_lost_in_silence(tmp_path):
    def truth(*labels):
        write_json(tmp_path / "i.json", instances_of(labels))
        write_json(tmp_path / "c.json", {"annotations": []})
        scorer = Chair(WORKFLOW / "config/demo/everyday.txt", "inflect", None)
        return scorer.truth(["9"], tmp_path / "i.json", tmp_path / "c.json")

    assert truth((9.0, " Dog "), ("009", "sofa")) == {"9": {"dog", "couch"}}
    with pytest.raises(UserError, match="has the label 'tvmonitor'"):
        truth((9, "tvmonitor"))
    with pytest.raises(UserError, match="not in the format of COCO's instances"):
        truth((9, None))


@pytest.mark.parametrize("variant", ["opera", "apasi"])
def test_truth_joins_labels_and_human_captions(shared, nltk_data, variant, tmp_path):
    rows = read_jsonl(shared / "data/chair/coco_80_captions_instances.jsonl")
    labels = [(row["image_id"], name) for row in rows for name in row["instance_categories"]]
    captions = [{"image_id": r["image_id"], "caption": c} for r in rows for c in r["captions"]]
    write_json(tmp_path / "i.json", instances_of(labels))
    write_json(tmp_path / "c.json", {"annotations": captions})
    expected = {str(row["image_id"]): set(row["gt_objects"]) for row in rows}
    scorer = Chair(shared / "data/chair/synonyms.txt", variant, nltk_data)
    assert scorer.truth(expected, tmp_path / "i.json", tmp_path / "c.json") == expected


def judged_by_hand(*cases):
    scorer = Chair(WORKFLOW / "config/demo/everyday.txt", "inflect", None)
    return [scorer.judge(text, truth) | {"id": n} for n, (text, truth) in enumerate(cases)]


def test_repeating_a_true_object_lowers_chair_i_and_nothing_else():
    answers = judged_by_hand(
        ("a dog is here a dog is here a dog and cats", {"dog", "tree"}), ("Two buses.", {"bus"})
    )
    assert values(answers) == pytest.approx(
        {
            "chair_s": 50,
            "chair_i": 100 / 5,
            "chair_distinct": 100 / 3,
            "recall": 200 / 3,
            "length": (12 + 3) / 2,
            "repetition": 100 * 3 / 9,
        }
    )


def test_empty_answers_score_zero_recall_beside_zero_chair():
    assert set(values(judged_by_hand(*[("", {"dog"})] * 10)).values()) == {0}


def test_a_cut_off_sentence_counts_and_is_reported():
    [answer] = judged_by_hand(("A dog sits. Beside it a cat", {"dog"}))
    found = values([answer | {"finished": False}])
    assert (found["chair_i"], found["cut_off"]) == (50, 100)


def read_captions(path):
    benchmark = ObjectHalBench({})
    return benchmark.joined({str(path): benchmark.read(path)})


ROWS = [{"image_id": 42, "caption": "A dog.\u2028Né."}, {"image_id": 7, "caption": ""}]
LINES = "\n".join(json.dumps(row, ensure_ascii=False) for row in ROWS)


@pytest.mark.parametrize(
    "text",
    [
        LINES,
        "\ufeff\r\n" + LINES.replace("\n", "\r\n\r\n"),
        json.dumps(ROWS, indent=2),
        json.dumps({"overall": {}, "imgToEval": dict(enumerate(ROWS))}),
        LINES.replace("42", '"COCO_val2014_000000000042.jpg"').replace("caption", "Caption"),
    ],
)
def test_forms_of_an_answers_file(text, tmp_path):
    (tmp_path / "a").write_bytes(text.encode())
    assert read_captions(tmp_path / "a") == [
        {"id": "42", "text": "A dog.\u2028Né."},
        {"id": "7", "text": ""},
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no answers"),
        (LINES + "\n{", "Line 3 of .* is not valid JSON"),
        ('[\n{"image_id": 1},\n{image_id}]', "is not valid JSON: .* line 3"),
        (LINES + "\n" + LINES, "4 answers for 2 questions.* 2 repeated"),
        ('{"image_id": 1, "caption": null}', "answer 1 needs `image_id`"),
    ],
)
def test_a_bad_answers_file_is_named_with_its_fault(text, message, tmp_path):
    (tmp_path / "a").write_text(text)
    with pytest.raises(UserError, match=message):
        read_captions(tmp_path / "a")


def test_the_command_scores_without_torch(shared, tmp_path):
    def score(rows):
        write_jsonl(tmp_path / "answers.jsonl", rows)
        command = ["score", "chair", tmp_path / "answers.jsonl", "--mirror", shared / "data"]
        return subprocess.run(
            [sys.executable, "-X", "importtime", "-m", "apasi", *command],
            env=os.environ
            | {"PYTHONPATH": str(WORKFLOW / "scripts"), "XDG_CACHE_HOME": str(tmp_path)},
            capture_output=True,
            text=True,
            umask=0o002,
        )

    rows = read_jsonl(shared / "golden/chair/opera_llava15_greedy.jsonl")
    done = score(reversed(rows))
    found = json.loads(done.stdout)
    assert (found["chair_s"], round(found["chair_i"], 1), found["n"]) == (44.8, 12.7, 500)
    assert found["chair_s_low"] < 44.8 < found["chair_s_high"]
    assert "torch" not in done.stderr.split()
    stray = score([*rows[:3], {"image_id": 1, "caption": "A dog."}])
    assert stray.returncode == 1
    assert "no labels for 1 of the 4 photos, such as 1" in stray.stderr
