"""Sizing for a GPU, at the real models' shapes and with no weights."""

import math
from dataclasses import replace
from functools import cache
from pathlib import Path
from random import Random
from unittest.mock import Mock

import pytest
import torch
import yaml

from apasi import WORKFLOW
from apasi.bench import standins
from apasi.bench.counts import Weightless
from apasi.bench.subject import sentence
from apasi.bench.training import ON_GPU, pair_of
from apasi.cluster.requests import gpu_memory_gb
from apasi.engine import plain, vision
from apasi.engine.asking import Draft, Request
from apasi.engine.capacity import Capacity, cache_bytes, slot_bytes
from apasi.engine.decoding import Decoding
from apasi.engine.device import Device
from apasi.engine.forward import branch_logps
from apasi.engine.generation import TREE_TOKENS
from apasi.engine.memory import GIB, Size
from apasi.engine.model import Model
from apasi.engine.trees import Tree, pack
from apasi.engine.vision import Vision
from apasi.errors import UserError
from apasi.gvf.examples import examples_of
from apasi.gvf.rows import Examples
from apasi.gvf.scored import claims_of
from apasi.plan.models import billions_of_parameters
from apasi.records.photos import Photo
from apasi.records.spec import Input, Spec
from apasi.train import setup
from apasi.train.execution import Execution
from apasi.train.memory import bytes_to_come, fit_rows, row_bytes
from apasi.train.pairs import Pairs

PHOTOS = [Photo(str(number), "", str(number)) for number in range(64)]
RECORDS = list(map(pair_of, PHOTOS))
ONE_GPU = Execution(Path())
LLAVA = "llava-1.5-7b"
MEASURED_ROW = Size(6784, 1179)  # the widest of the run whose peaks are known
SHAPES = standins.FULL_SIZE | {
    f"{name}-13b": replace(
        standins.FULL_SIZE[f"{name}-7b"], layers=40, heads=40, key_value_heads=40, mlp_width=13824
    )
    for name in ("llava-1.5", "llava-1.6")
}


@cache
def built(name, trains):
    model = Weightless(SHAPES[name])
    if trains:
        model.add_adapter(ON_GPU | {"dropout": 0.05})
    return Vision(model)


def on_card(gib, name=LLAVA, trains=False, kind=Device.GPU):
    """CUDA itself takes about half a GiB."""
    seeing = built(name, trains)
    seeing.model.card_bytes, seeing.model.device_kind = (gib - 0.5) * GIB, kind
    return seeing


def weights_of(model):
    return model.card_bytes - model.free_bytes()


def rows_on(gib, name=LLAVA, records=RECORDS, kind=Device.GPU, **execution):
    seeing = on_card(gib, name, True, kind)
    seeing.model.decoder.gradient_checkpointing_enable = enabled = Mock()
    most = fit_rows(Pairs(seeing, records, PHOTOS, 4096), replace(ONE_GPU, **execution))
    return most, enabled.called


def capacity_on(gib, requests, name=LLAVA, slots=None):
    seeing = on_card(gib, name)
    capacity = Capacity(seeing, slots, TREE_TOKENS)
    capacity.expect([Draft(seeing.model, 0, request) for request in requests])
    return capacity


@pytest.mark.parametrize(
    ("dropout", "checkpointed", "measured"), [(0, False, 48), (0.05, False, 61), (0.05, True, 22)]
)
def test_training_is_estimated_just_above_peaks_seen_on_an_h200(
    dropout, checkpointed, measured, monkeypatch
):
    model = on_card(140, trains=True).model
    for part in model.decoder.modules():
        if isinstance(part, torch.nn.Dropout):
            monkeypatch.setattr(part, "p", dropout)
    row = row_bytes(model, MEASURED_ROW, ONE_GPU, checkpointed)
    assert (
        measured <= (weights_of(model) + bytes_to_come(model, ONE_GPU) + row) / GIB < measured + 3
    )


def test_slots_are_estimated_just_above_the_peak_seen_on_an_h100():
    capacity = capacity_on(78, [Request("Describe.", PHOTOS[0], 256)])
    held = weights_of(capacity.model) + 128 * slot_bytes(capacity.model, 896)
    assert 70 <= (held + capacity.working) / GIB < 72
    assert capacity.room_for(capacity.most_room) == 896
    assert capacity.slots_of(896) >= 128


@pytest.mark.parametrize("dropout", [0, 0.05])
@pytest.mark.parametrize("name", [LLAVA, "qwen2-vl-7b"])
def test_eager_layers_keep_no_more_than_is_estimated(name, dropout):
    """One layer of the real proportions, at an eighth of the width."""
    full = standins.FULL_SIZE[name]
    small = {"layers": 1, "head_width": 16, "mlp_width": full.mlp_width // 8, "vocabulary": 256}
    shape = replace(full, tower_layers=1, tower_width=160, **small)
    model = Model(*standins.build(shape, torch.bfloat16, torch.device("cpu")))
    setup.add_adapter(model, ON_GPU | {"rank": 16, "dropout": dropout}).train()
    model.decoder.embed_tokens.register_forward_hook(lambda *given: given[-1].requires_grad_())
    saved = {}

    def note(tensor):
        if 128 in tensor.shape:  # and so no weight
            saved[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        branch_logps(model, pack(model, [Tree([7] * 127, [[8]], None)]))
    # A second layer adds what one keeps.
    one = row_bytes(model, Size(128), ONE_GPU, checkpointed=False)
    model.decoder.layers.append(model.decoder.layers[0])
    kept = row_bytes(model, Size(128), ONE_GPU, checkpointed=False) - one
    assert 0.7 * kept < sum(storage.nbytes() for storage in saved.values()) <= kept


def test_a_smaller_gpu_gets_shorter_rows_and_then_checkpointing():
    assert [rows_on(gib) for gib in (140, 80, 40, 24)] == [
        (8, False),
        (8, False),
        (3, False),
        (5, True),
    ]
    assert rows_on(80, kind=Device.OLD_GPU) == (2, False)
    assert rows_on(32, kind=Device.OLD_GPU) == (2, True)


def test_a_gpu_that_cannot_train_says_so_at_once(caplog):
    with pytest.raises(UserError, match=r"too small: training.*GiB.*execution\.zero: 3"):
        rows_on(18)
    assert rows_on(18, zero=3, offload=True) == (8, True)
    assert rows_on(16, micro_batch=3) == (3, True)
    assert "`execution.micro_batch` is 3" in caplog.text


def test_rows_are_sized_by_tokens_and_for_the_longest_pairs():
    rng = Random(0)
    # Spelt out letter by letter: fewer characters than any other pair, and far more tokens.
    dense = [r | {"chosen": "x" * 250, "rejected": "z" * 250} for r in RECORDS[:8]]
    wordy = [r | {"prompt": " ".join(sentence(rng) for _ in range(20))} for r in RECORDS[:8]]
    for longest in (dense, wordy):
        assert rows_on(80, records=RECORDS[8:] + longest)[0] < rows_on(80)[0]


def test_no_tree_is_larger_than_its_size(folder, photos):
    model = Model.load(folder)
    pairs = Pairs(Vision(model), list(map(pair_of, photos)), photos, 4096)
    for forked, trees_of in ((True, pairs.forked), (False, pairs.trees)):
        for size, tree in zip(pairs.sizes(forked), trees_of(range(len(photos))), strict=True):
            scored = sum(map(len, tree.branches))
            spare = pairs.vision.most_tokens() - len(tree.picture["ids"])
            assert spare >= 0
            assert size == Size(len(tree.trunk) + scored + spare, scored)


def test_no_example_of_gvf_is_larger_than_its_size(model_folders, photos):
    model = Model.load(model_folders["llava"])
    triple = {"id": "0", "photo": "0", "type": "color", "question": "What color is the cup?"}
    settings = {"counterfactuals": True, "instructions": True, "seed": 0}
    records = examples_of([triple | {"answer": "The cup is red."}], settings)
    examples = Examples(Vision(model), records, photos)
    for number, size in enumerate(examples.sizes()):
        values = [value for claim in claims_of(model, records[number]) for value in claim.values]
        row = examples.row([(number, one) for one in (examples.answers[number], *values)])
        assert values
        assert len(row.ids) == size.cells
        assert len(row.source.unique()) <= size.scored


def test_every_weight_of_the_13b_trains_on_one_card_only_with_offloading():
    model = Weightless(SHAPES["llava-1.5-13b"], 44 * GIB)
    offloaded = replace(ONE_GPU, zero=3, offload=True)
    setup.unfreeze(model, offloaded)
    pairs = Pairs(Vision(model), RECORDS, PHOTOS, 4096)
    assert fit_rows(pairs, offloaded) == 8
    with pytest.raises(UserError, match="too small"):
        fit_rows(pairs, replace(offloaded, offload=False))


@pytest.mark.parametrize("name", standins.FULL_SIZE)
def test_a_smaller_gpu_gets_fewer_slots_and_shorter_rows(name):
    asked, seen = [Request("Describe.", PHOTOS[0], 512)], []
    for gib in (20, 24, 40, 80):
        capacity = capacity_on(gib, asked, name)
        slots = capacity.slots_of(room := capacity.room_for(capacity.most_room))
        assert slots * cache_bytes(capacity.model, room) + 1.5 * GIB < capacity.model.free_bytes()
        seen.append((slots, capacity.row_tokens))
    assert seen[0] < seen[1] < seen[2] <= seen[3]
    assert seen[0][1] < seen[3][1]
    with pytest.raises(UserError, match=r"too small: one answer.*execution\.slots: 1"):
        capacity_on(15, asked, name).slots_of(1024)
    assert capacity_on(15, asked, name, slots=1).slots_of(1024) == 1


def test_memory_is_left_for_questions_that_wait_for_a_slot():
    many = [Request(f"{n} {sentence(Random(n))}", PHOTOS[0], 2) for n in range(200)]
    one, crowded = (capacity_on(80, asked) for asked in (many[:1], many))
    assert crowded.working - one.working >= cache_bytes(one.model, TREE_TOKENS)


def test_no_memory_is_left_for_waiting_if_each_photo_has_one_question():
    lone, shared = ([Request("Describe.", PHOTOS[n], 1024) for n in (0, other)] for other in (1, 0))
    assert capacity_on(32, lone, "llava-1.6-13b").slots_of(4096) == 1
    with pytest.raises(UserError, match="too small"):
        capacity_on(32, shared, "llava-1.6-13b").slots_of(4096)


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize(("questions", "tokens"), [(1, 1024), (30, 128)])
def test_the_smallest_card_that_the_doctor_passes_can_answer(name, questions, tokens):
    preset = yaml.safe_load((WORKFLOW / f"config/models/{name}.yaml").read_text())
    hints = {"model": preset["model"], "billions": billions_of_parameters(preset)}
    inputs = {"questions": Input("", None)} if questions > 1 else {}
    job = Spec("answer", 1, preset, inputs, hints | {"zero": 0, "offload": False})
    gib = min(size for size in (16, 20, 24, 32, 40) if size >= gpu_memory_gb(job, None))
    capacity = capacity_on(gib, [Request(sentence(Random(0)), PHOTOS[0], tokens)] * questions, name)
    assert capacity.slots_of(capacity.room_for(capacity.most_room)) >= 1


def test_photos_of_every_size_make_few_sizes_of_cache():
    capacity = capacity_on(80, [Request("Describe.", PHOTOS[0], 512)], "qwen2-vl-7b")
    rooms = {tokens: capacity.room_for(tokens) for tokens in range(560, capacity.most_room + 1)}
    assert all(tokens <= room < 2 * tokens for tokens, room in rooms.items())
    assert len(set(rooms.values())) == 3


def test_a_job_of_single_samples_is_refused_for_its_longest():
    on_card(16).require("it", [Size(1000, 500)])
    with pytest.raises(UserError, match="too small: it needs"):
        on_card(16).require("it", [Size(1000, 500), Size(4000, 3400)])
    with pytest.raises(UserError, match="max_pixels"):
        on_card(17, "qwen2-vl-7b").require("the vision tower")


def test_large_photos_go_through_the_tower_in_smaller_batches(model_folders, photos, monkeypatch):
    model, batches = Model.load(model_folders["llava"]), []
    model.device_kind = Device.OLD_GPU
    tower = model.network.model.vision_tower
    tower.register_forward_pre_hook(lambda _, given: batches.append(len(given[0])))
    seeing = Vision(model)
    whole = list(seeing.pictures(photos))
    monkeypatch.setattr(vision, "BATCH_BYTES", math.ceil(seeing.most_bytes() * 3 / 8))
    torch.testing.assert_close(list(seeing.pictures(photos)), whole)
    assert batches == [7, 3, 3, 1]


def test_another_model_halves_a_batch_that_does_not_fit(other_folder, monkeypatch):
    model, write = Model.load(other_folder), plain._write

    def written(fitting):
        def on_a_small_card(model, drafts, decoding):
            write(model, drafts, decoding)
            if len(drafts) > fitting:
                raise torch.OutOfMemoryError

        monkeypatch.setattr(plain, "_write", on_a_small_card)
        drafts = [Draft(model, n, Request("dog " * n, None, 3)) for n in range(7)]
        return [draft.new for draft in plain.written(model, drafts, None, Decoding())]

    assert written(2) == written(8)
    with pytest.raises(UserError, match="too small"):
        written(0)


def test_weights_that_do_not_fit_are_explained(other_folder, monkeypatch):
    loader = "transformers.AutoModelForImageTextToText.from_pretrained"
    monkeypatch.setattr(loader, Mock(side_effect=torch.OutOfMemoryError))
    with pytest.raises(UserError, match="too small for the weights"):
        Model.load(other_folder)
