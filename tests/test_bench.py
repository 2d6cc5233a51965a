import json
from dataclasses import asdict
from functools import partial

import pytest
import torch

from apasi.bench import counts, generation, standins, training
from apasi.bench.subject import Subject
from apasi.cli import main
from apasi.engine import forward
from apasi.engine.device import Device
from apasi.engine.generation import Generator
from apasi.engine.model import Model
from apasi.engine.slots import Slots
from apasi.engine.vision import Vision
from apasi.errors import UserError
from apasi.train import fast, loop, setup
from apasi.train.execution import Execution
from apasi.train.pairs import Pairs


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


def watched(shape):
    """A model that really runs, and the work that hooks have seen it do."""
    model = Model(*standins.build(shape, torch.float32, torch.device("cpu")))
    work, inner = counts.Work(), model.network.model

    def layer(_, given):
        work.add_pass(given[0].shape[:-1].numel(), 0, torch.is_grad_enabled())

    def head(_, given):
        work.head += given[0].shape[:-1].numel()

    def tower(_, given, named):
        grids = named.get("grid_thw", given[-1] if given else None)  # or LLaVA's tiles
        work.vision += len(grids)

    model.decoder.layers[0].register_forward_pre_hook(layer)
    model.network.lm_head.register_forward_pre_hook(head)
    looking = inner.visual if shape.family == "qwen2-vl" else inner.vision_tower
    looking.register_forward_pre_hook(tower, with_kwargs=True)
    return model, work


@pytest.mark.parametrize("family", ["llava", "qwen2-vl"])
def test_counts_are_those_of_both_sides_really_run(family, tmp_path, monkeypatch):
    """Ours takes the GPU's path, less its attention kernel, CUDA graph and parity check."""
    stock, shape = pytest.importorskip("apasi.train.stock"), standins.TINY[family]
    monkeypatch.setitem(standins.FULL_SIZE, "tiny", shape)
    monkeypatch.setattr(Subject, "count", lambda _, on_cpu, on_gpu: {2: 2, 4: 3}.get(on_cpu, 7))
    monkeypatch.setattr(Subject, "peer_batches", lambda _, on_cpu, on_gpu: [2])
    monkeypatch.setattr(Subject, "on_gpu", True)
    monkeypatch.setattr(training, "ON_GPU", training.ON_CPU | {"epochs": 2})
    monkeypatch.setattr("apasi.train.memory.BLOCK_PAIRS_A_ROW", 2)
    monkeypatch.setattr("apasi.engine.capacity.GPU_SLOTS", 5)
    monkeypatch.setattr("random.Random.lognormvariate", lambda rng, *_: rng.uniform(0.1, 0.3))
    expected = counts.counted("tiny")

    for name in ("_flex_for_any_shape", "_flex_for_one_shape"):
        monkeypatch.setattr(forward, name, lambda query, *_, **__: query)
    monkeypatch.setattr(Slots, "_captured_step", lambda own: partial(own._decode, own.count))
    monkeypatch.setattr(fast, "check", lambda *_: None)
    arguments = loop.Loop.arguments
    monkeypatch.setattr(
        loop.Loop,
        "arguments",
        lambda own, kind, **more: arguments(own, lambda **a: kind(**a | {"use_cpu": True}), **more),
    )
    head = pytest.importorskip("trl.trainer.utils")._ChunkedLogProbFunction
    score = head.apply

    def scored(states, weight, bias, labels, *more):
        """TRL never calls the head. On a GPU it leaves out the positions that have no label."""
        work.head += int(labels.count_nonzero())
        return score(states, weight, bias, labels, *more)

    monkeypatch.setattr(head, "apply", scored)
    subject, seen = Subject("tiny", 1, 1, tmp_path), []
    photos, settings, [size] = training.inputs(subject)
    for engine, kind, micro_batch in ((fast, Device.GPU, None), (stock, Device.CPU, size)):
        model, work = watched(shape)
        model.device_kind, tuned = kind, setup.add_adapter(model, settings)
        pairs = Pairs(Vision(model), list(map(training.pair_of, photos)), photos, 4096)
        engine.train(tuned, pairs, settings, Execution(tmp_path / kind.name, micro_batch))
        seen.append(work)
    for inputs in generation.INPUTS.values():
        requests, batches = inputs(subject)
        ours, work = watched(shape)
        ours.device_kind, ours.end_ids = Device.GPU, []
        generator = Generator(ours, Vision(ours))
        generator.check_first = False
        generator.answer(requests)
        seen.append(work)
        for batch in batches:
            peer, work = watched(shape)
            generation._plain(peer, requests, batch)
            seen.append(work)
    assert [{key: r[key] for key in asdict(counts.Work())} for r in expected] == [
        *map(asdict, seen)
    ]
    assert "not speeds" in counts.as_table(expected)


def test_counting_needs_a_shape():
    with pytest.raises(UserError, match=r"one of llava-1\.5-7b"):
        counts.counted("some/model")
