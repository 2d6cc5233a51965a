"""A run's variants and analyses, on tiny models."""

from itertools import combinations
from pathlib import Path

import numpy as np
import peft
import pytest
import torch
import transformers

import oracles
import standin_data
from apasi import jobs
from apasi.engine.generation import Request
from apasi.engine.model import Model
from apasi.errors import UserError
from apasi.records.files import read_json, read_jsonl, write_json
from apasi.text.vocabulary import read_vocabulary
from apasi.train.batches import draw_some
from runs import made, photo_of, run_of
from studies import changed, make_mirror, tiny_config

MIRROR = Path("my mirror")
PROMPT = "a"  # so short that the tiny Gemma's sliding window reaches the image


@pytest.fixture
def config(model_folders, tmp_path, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.chdir(tmp_path)
    make_mirror(MIRROR)
    config = changed(tiny_config(model_folders["llava"]), "inject", rates=[0.4])
    return changed(config, "evaluate", chair=config["evaluate"]["chair"] | {"prompt": PROMPT})


@pytest.fixture
def paper(config):
    standin_data.make(MIRROR)
    return changed(config, "data", source="si-23k", dev=0)


def pairs_of(run):
    return read_jsonl(made(run, run.first_pairs()["inject"]) / "pairs.jsonl")


def test_variants_share_all_that_they_can(config):
    usual = run_of(config).iterations()[1]

    def new(config):
        found = run_of(config).iterations()[1]
        return [r for r in ("describe", "graph", "inject", "train") if found[r].key != usual[r].key]

    assert new(config | {"follow": "released"}) == ["inject", "train"]
    for key, value in (("guide", "none"), ("replace", "word"), ("weights", "uniform")):
        assert new(changed(config, "inject", **{key: value})) == ["inject", "train"]
    assert new(changed(config, "train", share=0.5)) == ["train"]
    assert new(changed(config, "train", share=1) | {"follow": "paper"}) == []
    run = run_of(config)
    run.first_pairs(), run.logps(), run.pdm(0), run.chair_graph()
    assert not {"train", "score"} & {spec.stage for spec in run.plan.specs.values()}


def test_an_unguided_sentence_is_what_the_blind_model_goes_on_with(config):
    model = Model.load(Path(config["model"]))
    pairs = pairs_of(run_of(changed(config, "inject", guide="none")))
    for pair in pairs:
        first = pair["injections"][0]
        request = Request(pair["prompt"], None, 8, pair["chosen"][: first["chosen_span"][0] - 1])
        text = model.decode(oracles.generated(model, request, 1.1)).strip()
        assert first["guide"] is None and text.startswith(first["replacement"].removesuffix("."))


def test_reference_answers_and_replaced_words_need_no_model(paper):
    run = run_of(changed(changed(paper, "describe", source="reference"), "inject", replace="word"))
    pairs = pairs_of(run)
    assert not any("model" in spec.inputs for spec in run.plan.specs.values())
    rows = read_json(MIRROR / "llava/detail_23k.json")
    assert [(Path(pair["image"]).name, pair["chosen"]) for pair in pairs] == [
        (row["image"], row["conversations"][1]["value"]) for row in rows
    ]
    assert {len(pair["injections"]) for pair in pairs} == {4}
    del rows[2]["conversations"][1]
    write_json(MIRROR / "llava/detail_23k.json", rows)
    with pytest.raises(UserError, match=r"detail_23k.json: entry 3 has no second turn"):
        pairs_of(run_of(changed(paper, "describe", source="reference")))


@pytest.mark.parametrize(
    ("section", "settings", "message"),
    [
        ("describe", {"source": "reference"}, "which `data.source: coco-small` lacks"),
        ("inject", {"replace": "word", "guide": "none"}, "applies to sentences"),
        ("published", {"pairs": "a/b", "adapter": "a/c"}, "a run of its own"),
        ("published", {"pairs": "/no/such.parquet"}, "neither on this disk nor a hub id"),
    ],
)
def test_settings_that_cannot_hold_stop_the_plan(config, section, settings, message):
    with pytest.raises(UserError, match=message):
        run_of(changed(config, section, **settings))


def test_a_share_of_the_pairs_is_trained_on(config):
    run = run_of(changed(config, "train", share=0.4, batch=1))
    training = read_json(made(run, run.iterations()[1]["train"]) / "training.json")
    pairs, steps = pairs_of(run), len(training["steps"])
    assert 1 < steps == round(0.4 * len(pairs))
    # What it watched is the mean of some of the pairs, and not of the first ones.
    logps = [row["chosen"] for row in read_jsonl(made(run, run.logps()) / "logps.jsonl")]
    watched = pytest.approx(training["logps"]["before"]["chosen"], rel=1e-6)
    assert watched in map(np.mean, combinations(logps, steps))
    assert watched != np.mean(logps[:steps])


@pytest.mark.parametrize("family", ["qwen2-vl", "gemma"])
def test_logps_are_whole_and_shards_resume(
    family, config, model_folders, other_folder, monkeypatch
):
    monkeypatch.setattr("apasi.plan.apasi_run.LOGPS_PAIRS", 4)
    folder = model_folders.get(family, other_folder)
    monkeypatch.setattr("apasi.plan.model_jobs.WORK_A_SHARD", 1)
    config = changed(config, "execution", shards=2) | {"model": str(folder)}
    run = run_of(changed(config, "train", max_length=2))
    pairs, spec = {pair["id"]: pair for pair in pairs_of(run)}, run.logps()
    jobs.run_shard(spec, 0, 1)
    model = Model.load(folder)
    monkeypatch.delattr(Model, "of_spec")
    rows = read_jsonl(made(run, spec) / "logps.jsonl")
    assert len(rows) == 4 < len(pairs)
    for row in rows:
        pair = pairs[row["id"]]
        for side in ("chosen", "rejected"):
            expected = oracles.answer_logp(model.network, model, pair, photo_of(pair), side)
            assert row[side] == pytest.approx(float(expected), rel=1e-4)


def test_a_sample_keeps_the_photos_that_another_rate_still_has():
    pairs = [{"id": str(n)} for n in range(200)]
    first, second = (draw_some(some, 50, "logps") for some in (pairs, pairs[::2]))
    assert first != pairs[:50] and len(first) == len(second) == 50
    assert all(pair in second for pair in first if pair in pairs[::2])


def assert_pdm(run, iteration, network, model):
    """Hellinger's distance through Bhattacharyya's coefficient, along what generate() writes."""
    spec = run.pdm(iteration)
    rows, answers = read_jsonl(made(run, spec) / "pdm.jsonl"), read_jsonl(spec.path("answers"))
    assert [row["id"] for row in rows] == [answer["id"] for answer in answers]
    model.network = network
    for row, answer in list(zip(rows, answers, strict=True))[:3]:
        photo, chances = photo_of(answer), []
        text = model.decode(oracles.generated(model, Request(PROMPT, photo, 20))).strip()
        text += model.tokenizer.decode(model.end_ids[0]) * answer["finished"]
        for seen in (photo, None):
            start = oracles.inputs_of(model, PROMPT, seen)["input_ids"].shape[1]
            with torch.no_grad():
                logits = network(**oracles.inputs_of(model, PROMPT, seen, text)).logits
            logits = logits[0, start - 1 : -1].double().numpy()
            chances.append(np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True))
        expected = np.sqrt(1 - np.sqrt(chances[0] * chances[1]).sum(axis=1))
        assert expected.max() > 0.01
        assert row["distances"] == pytest.approx(expected.tolist(), abs=1e-4)
    return answers


def test_pdm_of_each_family_reuses_chairs_answers(config, any_folder):
    run = run_of(changed(config, "execution", shards=2) | {"model": str(any_folder)})
    network = transformers.AutoModelForImageTextToText.from_pretrained(any_folder)
    assert_pdm(run, 0, network, Model.load(any_folder))
    assert run.pdm(0).inputs["answers"].identity == run.iterations()[0]["chair answers"].key
    dev = run_of(changed(config, "evaluate", splits=["dev"]))
    assert dev.pdm(-1).inputs["answers"].identity == dev.iterations()[1]["chair-dev answers"].key


def test_pdm_of_the_tuned_model_on_test2017(paper, monkeypatch):
    monkeypatch.setattr("apasi.data.paper.TEST2017_PHOTOS", 2)
    run, folder = run_of(changed(paper, "describe", source="reference")), Path(paper["model"])
    base = transformers.AutoModelForImageTextToText.from_pretrained(folder)
    tuned = peft.PeftModel.from_pretrained(
        base, made(run, run.iterations()[1]["train"]) / "adapter"
    )
    answers = assert_pdm(run, -1, tuned, Model.load(folder))
    assert [Path(a["image"]).resolve().parent.name for a in answers] == ["test2017"] * 2


def test_chairs_graph_has_chairs_classes(paper):
    chair = {"vocabulary": "coco", "normaliser": "inflect"}
    run = run_of(changed(changed(paper, "describe", source="reference"), "evaluate", chair=chair))
    graph = read_json(made(run, run.chair_graph()) / "graph.json")
    classes = read_vocabulary(MIRROR / "chair/synonyms.txt")
    assert len(graph) == 14 and all(node["synonyms"] == classes[n] for n, node in graph.items())
