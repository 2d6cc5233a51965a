"""Real torchrun and DeepSpeed on CPU ranks, against one plain process."""

import math
import shutil
from dataclasses import replace

import peft
import pytest
import torch
import transformers
from safetensors.torch import load_file

import oracles
from apasi.records.adapter import WEIGHTS
from apasi.records.files import read_json, read_jsonl
from apasi.train import launcher
from studies import changed, make_mirror, run_here, stop_training_after, tiny_config

BATCH = 11


@pytest.fixture(scope="module")
def plain(model_folders, tmp_path_factory):
    """The second iteration's spec, which starts from an adapter, trained by one process."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("ranks"))
        make_mirror(folder / "my mirror")
        config = changed(tiny_config(model_folders["llava"]), "execution", store_features=False)
        config = changed(config, "train", batch=BATCH, epochs=3, lr=1e-3, max_grad_norm=2)
        spec = [spec for spec in run_here(config)[0].specs.values() if spec.stage == "train"][-1]
        # No number of ranks here divides a step's pairs, and the last step leaves one rank none.
        assert len(read_jsonl(spec.path("pairs"))) == BATCH + 1
        yield spec


def variant(spec, store, **hints):
    return replace(spec, store=str(store), hints=spec.hints | hints | {"checkpoint_minutes": 0})


def update(spec):
    """What this iteration added to each layer, and to the projector."""
    now, before = (load_file(f / WEIGHTS) for f in (spec.folder / "adapter", spec.path("adapter")))

    def whole(weights, name):
        return weights[name.replace("_A", "_B")] @ weights[name] if "_A" in name else weights[name]

    names = sorted(name for name in now if "lora_B" not in name)
    return {name: whole(now, name) - whole(before, name) for name in names}


def assert_same_training(ours, theirs):
    our_log, their_log = (read_json(spec.folder / "training.json") for spec in (ours, theirs))
    assert len(their_log["steps"]) == 6
    for our_step, their_step in zip(our_log["steps"], their_log["steps"], strict=True):
        assert our_step["loss"] == pytest.approx(their_step["loss"], abs=1e-5)
        assert our_step == pytest.approx(their_step, rel=1e-4)  # Adam alone hides a wrong scale
    assert our_log["logps"]["after"] == pytest.approx(their_log["logps"]["after"], rel=1e-5)
    found, expected = update(ours), update(theirs)
    assert max(oracles.relative_gap(found[name], expected[name]) for name in expected) < 1e-4


@pytest.mark.parametrize("zero", [0, 2, 3])
def test_two_ranks_give_the_update_of_one(plain, zero, tmp_path):
    launcher.train(spec := variant(plain, tmp_path, ranks=2, zero=zero))
    assert_same_training(spec, plain)

    base = transformers.AutoModelForImageTextToText.from_pretrained(plain.path("model"))
    loaded = peft.get_peft_model_state_dict(
        peft.PeftModel.from_pretrained(base, spec.folder / "adapter")
    )
    torch.testing.assert_close(loaded, load_file(spec.folder / "adapter" / WEIGHTS))
    assert any("projector" in name for name in loaded)
    assert all(weight.any() for weight in loaded.values())

    # One process goes on from the checkpoint that the two wrote before their last step.
    shutil.rmtree(spec.folder / "adapter")
    assert len(torch.load(spec.work / "checkpoint.pt", weights_only=True)["log"]) == 5
    launcher.train(variant(plain, tmp_path))
    assert_same_training(spec, plain)


@pytest.mark.parametrize(("ranks", "zero"), [(2, 2), (3, 3)])
def test_offloaded_ranks_resume_what_one_process_began(plain, ranks, zero, tmp_path, monkeypatch):
    stop_training_after(3, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        launcher.train(variant(plain, tmp_path))
    launcher.train(spec := variant(plain, tmp_path, ranks=ranks, zero=zero, offload=True))
    assert_same_training(spec, plain)


def test_zero_in_half_precision_does_not_round_the_trained_weights(plain, tmp_path):
    settings = plain.settings | {"precision": "bf16", "projector_lr": 0}
    launcher.train(spec := variant(replace(plain, settings=settings), tmp_path, ranks=2, zero=3))
    first = read_json(spec.folder / "training.json")["steps"][0]
    assert first["loss"] == pytest.approx(math.log(2), abs=1e-6)
    for name, change in update(spec).items():
        assert change.any() == ("projector" not in name)
