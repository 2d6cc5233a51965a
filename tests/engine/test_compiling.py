"""The GPU's compiling on a CPU: the same traced code and guards, with no kernels built."""

import random
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from unittest.mock import Mock

import pytest
import torch
from torch.nn.attention.flex_attention import create_block_mask

from apasi.bench import standins
from apasi.engine import forward
from apasi.engine.device import Device
from apasi.engine.generation import Generator, Request
from apasi.engine.model import Model
from apasi.engine.trees import Tree, pack
from apasi.engine.vision import Vision
from apasi.train import fast, setup

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="stands in for a GPU")
LAYERS = 3


def as_on_a_gpu(family):
    shape = replace(standins.TINY[family], layers=LAYERS)
    model = Model(*standins.build(shape, torch.float32, torch.device("cpu")))
    model.device_kind = Device.GPU
    return model


@pytest.fixture
def graphs(monkeypatch):
    made = []

    def backend(graph, _):
        made.append(graph)
        return graph.forward

    def _validate_device(*_):
        """torch's own refuses gradients on a CPU."""

    torch._dynamo.reset()
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    monkeypatch.setattr("torch.nn.attention.flex_attention._validate_device", _validate_device)
    for name, dynamic in (("_flex_for_any_shape", True), ("_flex_for_one_shape", False)):
        monkeypatch.setattr(forward, name, torch.compile(forward.flex_attention, dynamic=dynamic))
    yield made
    torch._dynamo.reset()


def test_training_and_reference_rows_of_any_width_share_their_graphs(graphs, photos):
    model = as_on_a_gpu("qwen2-vl")
    settings = {"rank": 4, "alpha": 8, "dropout": 0.05, "seed": 0, "iteration": 1}
    tuned, margins = setup.add_adapter(model, settings), fast.Margins(model)
    pictures = list(Vision(model).pictures(photos))
    fast.compile_layers(model)

    def graphs_after(trees, words):
        some = [Tree(model.prompt_ids("a", p), [[20] * words, [21]], p) for p in pictures[:trees]]
        row = pack(model, some)
        with torch.no_grad(), tuned.disable_adapter():
            margins.eval()(row)
        margins.train()(row)
        widths.add(len(row.ids))
        return len(graphs)

    widths = set()
    # One for each pass, whatever the number of layers, and again for a row of a single block.
    # The `kernels` package, where it is installed, adds one to the first call.
    first, settled = graphs_after(3, 20), graphs_after(1, 1)
    assert (first, settled) in ((2, 4), (3, 5))
    rows = [(1, 130), (2, 1), (7, 9), (1, 2), (4, 60), (5, 100), (1, 330), (3, 150), (2, 250)]
    assert {graphs_after(*row) for row in rows} == {settled}
    assert len(widths) > 5


def test_prefill_rows_of_any_width_share_their_graphs(graphs, photos, monkeypatch):
    monkeypatch.setattr(torch.cuda, "CUDAGraph", Mock)
    monkeypatch.setattr(torch.cuda, "graph", nullcontext)
    model, widths = as_on_a_gpu("llava"), set()
    generator = Generator(model, Vision(model), slots=4)
    generator.check_first = False
    model.decoder.embed_tokens.register_forward_pre_hook(lambda _, ids: widths.add(len(ids[0])))

    def graphs_after(count, words):
        generator.answer([Request("dog " * words, photo, 2) for photo in photos[:count]])
        return len(graphs)

    graphs_after(4, 160)  # sizes the cache
    settled = graphs_after(1, 1)
    rows = [(1, 100), (2, 1), (3, 150), (7, 50), (1, 2), (4, 90), (3, 40)]
    assert {graphs_after(*row) for row in rows} == {settled}
    assert 0 < settled <= 7
    assert len(widths) > 5


@pytest.mark.parametrize("seed", range(8))
def test_a_rows_blocks_are_those_that_torch_finds(seed, model_folders):
    model, rng = Model.load(model_folders["llava"]), random.Random(seed)
    model.device_kind = Device.GPU

    def tokens():
        return rng.choices([7, 8], k=rng.choice([1, 40, 127, 128, 256, 300]))

    trees = [Tree(tokens(), [tokens(), tokens()], None) for _ in range(1 + seed % 4)]
    row = pack(model, trees)
    ours, cells = forward.tree_mask(row, as_blocks=True), len(row.ids)
    theirs = create_block_mask(ours.mask_mod, 1, None, cells, cells, device="cpu")
    for mine, other in zip(ours.as_tuple(), theirs.as_tuple(), strict=True):
        if isinstance(other, torch.Tensor):
            torch.testing.assert_close(mine, other, check_stride=True)
        else:
            assert mine == other
