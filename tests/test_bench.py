import json

import pytest

from apasi.bench import generation
from apasi.cli import main


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)


@pytest.mark.parametrize("folder", ["smolvlm", "llava", "qwen2-vl"], indirect=True)
def test_each_stage_is_compared_with_its_peer(folder, capsys, monkeypatch):
    sentence = generation.sentence
    monkeypatch.setattr(
        generation, "sentence", lambda rng: print("a library's log") or sentence(rng)
    )
    main(["bench", "--json", "--model", str(folder), "--scale", "0.1", "--rounds", "2"])
    results = json.loads(capsys.readouterr().out)
    names = ["train", "describe", "describe-again", "inject", "questions"]
    assert [result["name"] for result in results] == names
    assert all(r["ratio"] == pytest.approx(r["ours"] / r["peer"]) for r in results)
    assert all(r["low"] < r["ratio"] < r["high"] and r["ours_gib"] > 0.1 for r in results)


@pytest.mark.parametrize("folder", ["smolvlm", "llava"], indirect=True)
def test_no_ratio_is_given_for_different_answers(folder, monkeypatch):
    monkeypatch.setattr(generation, "_plain", lambda model, requests, batch: [[0]] * len(requests))
    with pytest.raises(SystemExit, match="the engine and its peer disagree"):
        main(["bench", "--only", "inject", "--model", str(folder), "--scale", "0.1"])
