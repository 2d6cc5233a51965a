"""What the stages write, for a tiny model of each family."""

from pathlib import Path

import peft
import pytest
import transformers

import oracles
from apasi.engine.generation import Request
from apasi.engine.model import Model
from apasi.plan.specs import VERSIONS
from apasi.records.files import file_digest, read_json, read_jsonl, value_digest
from apasi.records.photos import Photo
from studies import changed, make_mirror, run_here, tiny_config

GOLDEN = read_json(Path(__file__).with_name("versions.json"))
RESULTS = Path("results/tiny/base")
FILES = {
    "describe": "iter1/descriptions.jsonl",
    "inject": "iter1/pairs.jsonl",
    "answer": "iter0/chair.jsonl",
}


@pytest.fixture
def config(folder, tmp_path, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.chdir(tmp_path)
    make_mirror(tmp_path / "my mirror")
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


@pytest.mark.parametrize(
    ("section", "settings"),
    [
        ("execution", {"shards": 3, "slots": 2, "micro_batch": 1}),
        ("execution", {"shards": 13, "store_features": False}),
        ("train", {"engine": "trl"}),
    ],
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
