"""Real outputs against their official scores, and our questions against LLaVA's own files."""

import random
from functools import partial

import pytest

from apasi import benchmarks
from apasi.benchmarks import amber, llava_bench, mmvet
from apasi.plan import sources
from apasi.plan.defaults import defaults_of, schema
from apasi.plan.mirror import Mirror
from apasi.plan.specs import Plan
from apasi.records.files import read_json, read_jsonl, write_json, write_jsonl

exactly = partial(pytest.approx, rel=1e-12)


@pytest.fixture
def golden(shared):
    return shared / "golden"


@pytest.fixture
def expected(golden):
    return read_json(golden / "expected.json")


@pytest.fixture
def official(score, shared):
    return partial(score, shared / "data")


def shuffled(rows):
    return random.Random(0).sample(rows, len(rows))


def test_pope(official, golden, expected, tmp_path):
    wanted = expected["pope"]["llava-v1.5-13b"]
    found = official("pope", golden / wanted["file"], "--records", tmp_path / "records")
    assert found["f1"] == exactly(100 * wanted["mean_f1"])
    records = read_jsonl(tmp_path / "records")
    for split in ("random", "popular", "adversarial"):
        for metric in ("f1", "accuracy", "precision", "recall", "yes_ratio"):
            assert found[f"{metric}/{split}"] == exactly(100 * wanted[split][metric])
        cells = [(row["read"], row["label"]) for row in records if row["category"] == split]
        names = {"TP": ("yes", "yes"), "FP": ("yes", "no"), "TN": ("no", "no"), "FN": ("no", "yes")}
        assert all(cells.count(cell) == wanted[split][name] for name, cell in names.items())
    assert found["f1_low"] < found["f1"] < found["f1_high"]
    write_jsonl(tmp_path / "shuffled", shuffled(read_jsonl(golden / wanted["file"])))
    assert official("POPE", tmp_path / "shuffled") == found


def test_answers_to_another_version_of_pope_are_refused_with_both_counts(
    official, golden, tmp_path
):
    rows = read_jsonl(golden / "pope/llava-v1.5-13b.jsonl")
    rows += [{"question_id": 10_002_911 + n, "text": "No"} for n in range(90)]
    write_jsonl(tmp_path / "a", rows)
    with pytest.raises(SystemExit, match=r"9000 answers for 8910 questions.* \d+ unknown \(such"):
        official("pope", tmp_path / "a")


def test_amber_generative(official, golden, expected, tmp_path):
    wanted = expected["amber"]["generative_llava"]
    write_json(tmp_path / "a", shuffled(read_json(golden / wanted["file"])))
    found = official("amber", tmp_path / "a", "--records", tmp_path / "records")
    assert all(found[name.lower()] == wanted[name] for name in ("CHAIR", "Cover", "Hal", "Cog"))
    assert "f1" not in found
    ours = ("nouns", "hallucinated", "covered", "hit")
    theirs = ("nouns", "hallucinated", "covered_truth_idx", "hit_hallu_idx")
    marks = read_jsonl(golden / "amber/generative_llava_per_response.jsonl")
    for record, mark in zip(read_jsonl(tmp_path / "records"), marks, strict=True):
        assert [record[name] for name in ours] == [mark[name] for name in theirs]


def test_ambers_similar_words_are_spacys(shared):
    table = read_json(shared / "data/amber/similar_pairs.json")
    ours = {word: set(group) - {word} for word, group in amber.SIMILAR.items()}
    assert ours == {word: set(others) for word, others in table.items()}


def test_amber_discriminative(official, golden, expected, tmp_path):
    wanted = expected["amber"]["discriminative_llava"]
    found = official("amber", golden / wanted["file"])
    for group in ("overall", "existence", "attribute", "state", "number", "action", "relation"):
        for metric, value in wanted[group].items():
            assert found[f"{metric.lower()}/{group}".removesuffix("/overall")] == value
    assert found["n"] == wanted["counts"]["questions"]

    rows = read_json(golden / wanted["file"])
    write_json(tmp_path / "a", [row for row in rows if 8633 <= row["id"] <= 13556])
    alone = official("amber", tmp_path / "a")
    assert alone["f1/existence"] == wanted["existence"]["F1"] and "f1" not in alone


def test_mme(official, golden, expected, tmp_path):
    wanted = expected["mme"]["llava-v1.5-13b"]
    found = official("mme", golden / wanted["dir"])
    assert all(found[name] == exactly(wanted[name]) for name in ("perception", "cognition"))
    assert all(found[f"score/{task}"] == exactly(score) for task, score in wanted["tasks"].items())

    # As LLaVA writes them; and the official scorer would pair these shuffled lines wrongly.
    rows = []
    for file in (golden / wanted["dir"]).iterdir():
        for image, question, _, text in (
            line.split("\t") for line in file.read_text().splitlines()
        ):
            prompt = question.replace("Please answer yes or no.", "").strip() + "\n"
            prompt += "Answer the question using a single word or phrase."
            rows.append(
                {"question_id": f"{file.stem}/images/{image}", "prompt": prompt, "text": text}
            )
    write_jsonl(tmp_path / "llava.jsonl", shuffled(rows))
    assert official("mme", tmp_path / "llava.jsonl") == found


def test_mmbench(official, golden, expected, tmp_path):
    wanted = expected["mmbench"]["llava-v1.5-13b"]
    found = official("mmbench", golden / wanted["file"])
    assert found["accuracy"] == exactly(100 * wanted["circular_accuracy"])
    assert found["first_pass"] == exactly(100 * wanted["first_pass_accuracy"])
    header, *lines = (golden / wanted["file"]).read_text().splitlines()
    (tmp_path / "a").write_text("\n".join([header, *shuffled(lines)]))
    assert official("mmbench", tmp_path / "a") == found
    (tmp_path / "a").write_text("\n".join([header, *lines[1:]]))
    with pytest.raises(SystemExit, match=r"4376 answers for 4377 questions.* 1 missing"):
        official("mmbench", tmp_path / "a")


@pytest.mark.parametrize("name", ["1runs", "3runs"])
def test_mmvet(name, official, golden, expected):
    wanted = expected["mmvet"]["llava-v1.5-13b"][name]
    found = official("MM-Vet", golden / wanted["file"])
    assert (found["score"], found["std"], found["judge"]) == (
        wanted["total"],
        wanted["std"],
        "gpt-4",
    )
    for capability in ("rec", "ocr", "know", "gen", "spat", "math"):
        assert found[f"score/{capability}"] == wanted[capability]
    for grade in read_json(golden / wanted["file"]).values():
        assert list(map(mmvet.mark_in, grade["content"])) == grade["score"]


def test_llava_bench(official, golden, expected):
    wanted = expected["llava_bench"]["llava-v1.5-13b"]
    runs = [wanted[f"eval{n}"] for n in (1, 2, 3)]
    names = {"score": "relative", "reference": "reference_x10", "model": "model_x10"}
    for run in runs:
        found = official("llava_bench", golden / run["file"])
        for category in run.keys() - {"file"}:
            end = "" if category == "all" else category.replace("llava_bench_", "/")
            assert all(found[ours + end] == run[category][name] for ours, name in names.items())
        for review in read_jsonl(golden / run["file"]):
            assert llava_bench.marks_in(review["content"]) == review["tuple"]
    mean = official("llava-bench", *(golden / run["file"] for run in runs))["score"]
    assert round(mean, 2) == wanted["published"]["mean_of_the_three_runs"]


def test_without_a_judge_answers_are_not_judged(official, golden):
    files = {"mmvet": "mmvet/answers_llava-v1.5-13b.json"}
    for name, file in (files | {"llava-bench": "llava_bench/answers_llava-v1.5-13b.jsonl"}).items():
        assert official(name, golden / file)["score"] == "not judged"


def prompts(name, shared, tmp_path):
    settings = defaults_of(schema()["properties"]["evaluate"])[name]
    plan = Plan(tmp_path, Mirror(shared / "data", official=True))  # so our checksums are checked
    inputs = sources.inputs(plan, benchmarks.load(name, settings).question_files())
    assert not plan.specs
    paths = {role: shared / item.path for role, item in inputs.items()}
    benchmark = benchmarks.load(name, settings, paths)
    suffix = benchmark.parts()["all"].suffix
    return [(row["id"], row["photo"], row["question"] + suffix) for row in benchmark.questions()]


def test_the_questions_are_llavas(shared, tmp_path):
    def theirs(file):
        return read_jsonl(shared / "data" / file)

    pope = [
        (str(r["question_id"]), r["image"], r["text"]) for r in theirs("pope/llava_pope_test.jsonl")
    ]
    assert sorted(prompts("pope", shared, tmp_path)) == sorted(pope)
    mme = [
        (r["image"].replace("/images", "")[:-4], r["text"]) for r in theirs("mme/llava_mme.jsonl")
    ]
    assert sorted(row[1:] for row in prompts("mme", shared, tmp_path)) == sorted(mme)
    vet = [
        (f"v1_{r['question_id']}", r["image"], r["text"])
        for r in theirs("mmvet/llava-mm-vet.jsonl")
    ]
    assert prompts("mmvet", shared, tmp_path) == vet
    answers = read_jsonl(shared / "golden/llava_bench/answers_llava-v1.5-13b.jsonl")
    assert [row[2] for row in prompts("llava-bench", shared, tmp_path)] == [
        a["prompt"] for a in answers
    ]


def test_the_pinned_checksums_are_those_of_the_published_files(shared, tmp_path):
    plan = Plan(tmp_path, Mirror(shared / "data", official=True))
    pinned = [*sources.VOCABULARIES.values(), llava_bench.RULES]
    pinned += [
        *amber.Amber({}).question_files().values(),
        *amber.Amber({}).scoring_files(False).values(),
    ]
    assert [sources.file(plan, source).identity for source in pinned] == [
        s.checksum for s in pinned
    ]
    assert not plan.specs
