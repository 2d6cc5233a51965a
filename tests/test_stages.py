"""What the stages write, for a tiny model of each family."""

import math
import shutil
from dataclasses import replace
from pathlib import Path

import peft
import pytest
import transformers

import oracles
from apasi import jobs
from apasi.cluster import requests
from apasi.cluster.site import load_site
from apasi.engine.generation import Request
from apasi.engine.model import Model
from apasi.errors import UserError
from apasi.plan.specs import VERSIONS
from apasi.records.files import (
    file_digest,
    read_json,
    read_jsonl,
    value_digest,
    write_jsonl,
    write_text,
)
from apasi.records.photos import Photo
from apasi.records.spec import Input
from studies import changed, make_mirror, run_here, tiny_config

GOLDEN = read_json(Path(__file__).with_name("versions.json"))
RESULTS = Path("results/tiny/base")
FILES = {
    "describe": "iter1/descriptions.jsonl",
    "inject": "iter1/pairs.jsonl",
    "answer": "iter0/chair.jsonl",
}


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.chdir(tmp_path)
    make_mirror(tmp_path / "my mirror")


@pytest.fixture
def config(folder, here):
    return tiny_config(folder)


def outputs():
    def digest(file):
        keys = ("id", "prompt", "text", "finished", "chosen", "rejected")
        return value_digest([[row.get(key) for key in keys] for row in read_jsonl(RESULTS / file)])

    found = {stage: digest(file)[:12] for stage, file in FILES.items()}
    found["graph"] = value_digest(read_json(RESULTS / "iter1/graph.json"))[:12]
    return found, [step["loss"] for step in read_json(RESULTS / "iter1/training.json")["steps"]]


def test_a_stage_whose_output_changes_has_a_new_version(config, request):
    """If this fails, raise the stage's number in VERSIONS and put its output in versions.json."""
    run_here(changed(config, "inject", rates=[0.4]))
    found, losses = outputs()
    family = request.node.callspec.params["folder"]
    assert found == {stage: GOLDEN[f"{stage} {VERSIONS[stage]}"][family] for stage in found}
    assert losses == pytest.approx(GOLDEN[f"train {VERSIONS['train']}"][family], rel=1e-3)


SHARDS = "execution", {"shards": 3, "slots": 2, "micro_batch": 1}
NOT_STORED = "execution", {"shards": 13, "store_features": False}
TRL = "train", {"engine": "trl"}


@pytest.mark.parametrize(
    ("folder", "section", "settings"),
    [(family, *way) for family in ("smolvlm", "llava") for way in (SHARDS, NOT_STORED, TRL)]
    + [(family, *NOT_STORED) for family in ("llava-next", "qwen2-vl")],
    indirect=["folder"],
)
def test_how_the_work_is_done_changes_no_result(config, section, settings):
    config = changed(config, "inject", rates=[0.4])
    run_here(config)
    expected, expected_losses = outputs()
    Path("store").rename("first")
    run_here(changed(config, section, **settings))
    found, losses = outputs()
    assert found == expected
    assert losses == pytest.approx(expected_losses, rel=1e-4)


def test_iteration_2_describes_with_and_starts_from_iteration_1s_model(config, folder):
    run_here(config)
    assert_iteration_2_follows_from_1(folder)


def test_another_model_runs_on_generate_and_trl_whatever_the_config(other_folder, here, caplog):
    with caplog.at_level("INFO", "apasi"):
        plan, _ = run_here(changed(tiny_config(other_folder), "execution", zero=3))
    for said in ("plain generate()", "Training with `engine: trl`", "No features are stored"):
        assert said in caplog.text
    assert_iteration_2_follows_from_1(other_folder)
    steps = read_json(RESULTS / "iter2/training.json")["steps"]
    assert steps[0]["loss"] == pytest.approx(math.log(2), abs=1e-5)
    site = replace(load_site(), train_gpus=4)
    assert {requests.gpus(spec, site) for spec in plan.specs.values() if spec.stage == "train"} == {
        1
    }


def assert_iteration_2_follows_from_1(folder):
    model = Model.load(folder)
    base = transformers.AutoModelForImageTextToText.from_pretrained(folder)
    model.network = peft.PeftModel.from_pretrained(base, RESULTS / "iter1/adapter")
    first, second = (read_jsonl(RESULTS / f"iter{t}/descriptions.jsonl") for t in (1, 2))
    assert first != second

    def photo(row):
        return Photo(row["id"], row["image"], file_digest(Path(row["image"])))

    for row in second:
        ids = oracles.generated(model, Request(row["prompt"], photo(row), 40))
        assert row["text"] == model.decode(ids).strip()
    pairs = read_jsonl(RESULTS / "iter2/pairs.jsonl")[:8]
    logps = [oracles.answer_logp(model.network, model, p, photo(p), "chosen").item() for p in pairs]
    start = read_json(RESULTS / "iter2/training.json")["logps"]["before"]["chosen"]
    assert start == pytest.approx(sum(logps) / len(logps), rel=1e-4)


def test_a_result_holds_its_prompts_decoding_and_the_models_commit(
    model_folders, here, monkeypatch
):
    cache, commit = Path("cache/models--me--tiny"), "c" * 40
    shutil.copytree(model_folders["llava"], cache / "snapshots" / commit)
    write_text(cache / "refs/main", commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(cache.parent.resolve()))
    plan, _ = run_here(config := changed(tiny_config("me/tiny"), "inject", rates=[0.4]))
    specs = {spec.stage: spec for spec in plan.specs.values()}
    for stage, limit in (("describe", 40), ("inject", 8), ("answer", 20)):
        made = read_json(specs[stage].folder / "provenance.json")
        assert made["model"] == {"name": "me/tiny", "revision": commit}
        assert made["settings"].items() >= {"max_new_tokens": limit, "precision": "fp32"}.items()
    asked = {row["prompt"] for row in read_jsonl(RESULTS / FILES["describe"])}
    assert asked == set(config["data"]["prompts"])


@pytest.fixture
def training(model_folders, here):
    """A finished training's spec."""
    plan, _ = run_here(changed(tiny_config(model_folders["llava-next"]), "inject", rates=[0.4]))
    return next(spec for spec in plan.specs.values() if spec.stage == "train")


def with_files(spec, **records):
    inputs = {}
    for role, rows in records.items():
        write_jsonl(path := Path(f"{value_digest(rows)}.jsonl"), rows)
        inputs[role] = Input(str(path), file_digest(path))
    return replace(spec, inputs=spec.inputs | inputs)


def losses_of(spec):
    jobs.run(spec)
    return [step["loss"] for step in read_json(spec.folder / "training.json")["steps"]]


def test_extra_pairs_train_as_own_ones_and_an_edit_gets_a_new_reference(training):
    training = replace(training, settings=training.settings | {"epochs": 2})
    pairs = read_jsonl(training.path("pairs"))[:6]
    photos = {photo["id"]: photo for photo in read_jsonl(training.path("photos"))}
    expected = losses_of(with_files(training, pairs=pairs))

    # The extra set numbers its photos as the iteration's own are numbered.
    own, renumbered = pairs[:3], list(zip(pairs[3:], pairs, strict=False))
    keys = ("prompt", "chosen", "rejected", "finished")
    extra = [{key: pair[key] for key in keys} | {"id": to["id"]} for pair, to in renumbered]
    theirs = [photos[pair["id"]] | {"id": to["id"]} for pair, to in renumbered]
    both = with_files(training, pairs=own, extra_pairs=extra, extra_photos=theirs)
    assert losses_of(both) == pytest.approx(expected, rel=1e-5)

    # With the old reference, the first loss would not be ln 2.
    edited = losses_of(with_files(both, extra_pairs=[p | {"rejected": "A cat."} for p in extra]))
    assert edited[0] == pytest.approx(math.log(2), abs=1e-5)
    assert edited != pytest.approx(expected, rel=1e-3)


def test_failed_training_leaves_no_adapter(training):
    model, pairs = Model.load(training.path("model")), read_jsonl(training.path("pairs"))

    def length(pair):
        photo = Photo(pair["id"], pair["image"], file_digest(Path(pair["image"])))
        return oracles.inputs_of(model, pair["prompt"], photo)["input_ids"].shape[1]

    # Only the last pair is too long, so neither a sample nor an early step meets it.
    short, long = min(pairs, key=length), max(pairs, key=length)
    late = with_files(training, pairs=[short] * 9 + [long])
    cases = [({"lr": 1e30, "projector_lr": 1e30, "epochs": 2}, "diverged")]
    for engine in ("fast", "trl"):
        cases += [({"max_length": length(long) - 1, "engine": engine}, f"least {length(long) + 1}")]
    for settings, message in cases:
        with pytest.raises(UserError, match=message):
            jobs.run(spec := replace(late, settings=late.settings | settings))
        assert not ((spec.folder / "adapter").exists() or spec.done.exists())
