"""GVF with every weight trained under real ZeRO-3, against one plain process."""

from dataclasses import replace
from pathlib import Path

import pytest
import torch
import transformers

import oracles
import standin_data
from apasi.plan.study import pending
from apasi.records.files import read_json
from apasi.train import launcher
from studies import changed, planned, rules_run, run_jobs, snakemake, tiny_gvf


def weights_in(folder):
    network, report = transformers.AutoModelForImageTextToText.from_pretrained(
        folder, output_loading_info=True
    )
    assert not any(report.values())
    return dict(network.named_parameters())


def assert_same_training(ours, theirs):
    our_log, their_log = (read_json(spec.folder / "training.json") for spec in (ours, theirs))
    for our_step, their_step in zip(our_log["steps"], their_log["steps"], strict=True):
        assert our_step == pytest.approx(their_step, rel=1e-3, abs=1e-6)
    base = weights_in(theirs.path("model"))
    found, expected = (weights_in(spec.folder / "weights") for spec in (ours, theirs))
    for name, start in base.items():
        if torch.equal(expected[name], start):
            assert torch.equal(found[name], start)
        elif start.dim() > 1 or "newline" in name:  # Adam blows a key bias's noise up
            assert oracles.relative_gap(found[name] - start, expected[name] - start) < 0.01, name


def elsewhere(spec, store, **hints):
    return replace(spec, store=str(store), hints=spec.hints | hints)


def first_training(config):
    plan = planned(config)[0]
    *inputs, spec = pending(plan, [next(s for s in plan.specs.values() if s.stage == "train")])
    for one in inputs:
        run_jobs(one)
    return spec


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return standin_data.make(Path("mirror"))


def test_the_study_runs_to_its_report_on_two_ranks(model_folders, mirror, tmp_path):
    """One of its runs on VHTest. test_study.py in tests/gvf has them all, in one process."""
    config = tiny_gvf(model_folders["llava"], mirror) | {"runs": {"gvf": {}}}
    config = changed(
        config, "evaluate", benchmarks=["vhtest"], vhtest={"tagged": False, "max_new_tokens": 2}
    )
    assert rules_run(snakemake(Path(), config, train_gpus=2))["train"] == 1
    assert "Expected contradictions" in Path("results/tiny/report.html").read_text()
    [spec] = [spec for spec in planned(config)[0].specs.values() if spec.stage == "train"]
    parts = {process["part"] for process in read_json(spec.folder / "provenance.json")["processes"]}
    assert spec.hints["zero"] == 3 and parts >= {"rank 0 of 2", "rank 1 of 2"}
    launcher.train(plain := elsewhere(spec, tmp_path / "plain", zero=0, offload=False))
    assert_same_training(spec, plain)


@pytest.mark.parametrize(("family", "zero"), [("llava-next", 3), ("qwen2-vl", 3), ("llava", 0)])
def test_two_ranks_give_the_model_of_one(family, zero, model_folders, mirror, tmp_path):
    config = changed(tiny_gvf(model_folders[family], mirror), "execution", zero=0, offload=False)
    launcher.train(plain := first_training(config))
    launcher.train(spec := elsewhere(plain, tmp_path / "ranks", ranks=2, zero=zero))
    assert_same_training(spec, plain)


def test_the_studys_own_precision_trains_and_saves_the_whole_model(model_folders, mirror, tmp_path):
    spec = first_training(tiny_gvf(model_folders["llava"], mirror) | {"precision": "bf16"})
    launcher.train(spec := elsewhere(spec, tmp_path / "ranks", ranks=2))
    steps = read_json(spec.folder / "training.json")["steps"]
    assert steps[-1]["cross_entropy"] < steps[0]["cross_entropy"]
    found, base = weights_in(spec.folder / "weights"), weights_in(spec.path("model"))
    assert {weight.dtype for weight in found.values()} == {torch.bfloat16}
    assert all(0 < oracles.relative_gap(found[n], base[n]) < 0.1 for n in base if base[n].dim() > 1)
    moved = [n for n in base if not torch.equal(found[n], base[n].bfloat16())]
    assert any("patch_embedding" in name for name in moved) and "lm_head.weight" in moved
