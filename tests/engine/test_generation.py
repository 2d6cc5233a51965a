import random
import shutil
from dataclasses import replace

import pytest
import torch

import oracles
from apasi.engine import forward, generation, plain, slots
from apasi.engine.asking import Draft
from apasi.engine.decoding import Decoding, sampled
from apasi.engine.device import Device
from apasi.engine.generation import Generator, Request
from apasi.engine.model import Model
from apasi.engine.trees import pack
from apasi.engine.vision import Vision, save_pictures
from apasi.errors import UserError
from apasi.records.files import read_json, write_json
from apasi.records.photos import Photo


def mixed_requests(photos):
    """Descriptions, questions that share a photo, and blind continuations, of unequal length."""
    described = [Request("Describe " + "it " * n, p, 40 - 5 * n) for n, p in enumerate(photos)]
    asked = [Request(f"Is there a {name}?", photos[1], 3) for name in ("dog", "red cat", "dog")]
    blind = [Request("Describe.", None, 12, "a cat. " * n + "the dog") for n in (0, 5, 2)]
    asked += [Request(text, photos[1], 4, image_last=True) for text in ("Is there", "A dog?")]
    return described + asked + blind + [Request("One token.", photos[2], 1)]


def tokens(model, requests, stored=None, **options):
    answers = Generator(model, Vision(model, stored), **options).answer(requests)
    return [answer.ids for answer in answers]


@pytest.mark.gpu_check
def test_tokens_equal_generate_alone_batched_and_in_any_order(any_folder, photos):
    model, requests = Model.load(any_folder), mixed_requests(photos)
    expected = [oracles.generated(model, request) for request in requests]
    assert len({tuple(ids) for ids in expected}) > 10
    assert tokens(model, requests) == expected
    for count in (1, 3):
        order = random.Random(count).sample(range(len(requests)), len(requests))
        shuffled = tokens(model, [requests[n] for n in order], slots=count)
        assert shuffled == [expected[n] for n in order]


@pytest.mark.gpu_check
def test_sampled_answers_do_not_depend_on_their_company(any_folder, photos):
    model, requests = Model.load(any_folder), mixed_requests(photos)[4:]
    ours = tokens(model, requests, slots=2, temperature=0.8)
    assert sum(a != b for a, b in zip(ours, tokens(model, requests), strict=True)) > 3
    # generate() draws with the same lots, in other batches.
    drafts = [Draft(model, number, request) for number, request in enumerate(requests)]
    list(plain.written(model, drafts[::-1], 5, Decoding(temperature=0.8)))
    assert ours == [draft.new for draft in drafts]


def test_sampling_follows_the_softmax():
    logits, count = torch.tensor([0.3, -torch.inf, 0.0, 0.5, -9.0]), 10_000
    drawn = sampled(logits.expand(count, -1), 0.2, torch.arange(count) / count)
    shares = drawn.bincount(minlength=5) / count
    torch.testing.assert_close(shares, (logits / 0.2).softmax(0), atol=2e-4, rtol=0)


def test_a_models_own_decoding_settings_change_no_answer(any_folder, photos, tmp_path):
    requests, clean = mixed_requests(photos)[5:], Model.load(any_folder)
    file = shutil.copytree(any_folder, tmp_path / "own") / "generation_config.json"
    own = {"do_sample": True, "temperature": 5.0, "repetition_penalty": 3.0, "num_beams": 2}
    write_json(file, read_json(file) | own | {"no_repeat_ngram_size": 1, "min_new_tokens": 9})
    assert tokens(Model.load(file.parent), requests) == tokens(clean, requests)


@pytest.mark.gpu_check
def test_each_photos_tokens_are_computed_once_however_few_the_slots(folder, photos):
    model = Model.load(folder)
    questions = [f"Is there {'a red ' * n}dog?" for n in range(4)] + ["cat " * 150]
    # As a benchmark lists them: interleaved, and each question with a photo record of its own.
    requests = [
        Request(text, replace(photo, id=text), 1 + n % 3)
        for n, text in enumerate(questions)
        for photo in photos[2:5]
    ]
    expected = [oracles.generated(model, request) for request in requests]
    marker = model.network.config.image_token_id
    once = sum(
        int((oracles.inputs_of(model, "", p).input_ids == marker).sum()) for p in photos[2:5]
    )
    computed = []
    model.decoder.embed_tokens.register_forward_pre_hook(
        lambda _, ids: computed.extend(ids[0].tolist()) if ids[0].dim() == 1 else None
    )
    for count in (2, 7):
        computed.clear()
        generator = Generator(model, Vision(model), count)
        generator.check_first = False
        assert [answer.ids for answer in generator.answer(requests)] == expected
        assert computed.count(marker) == once


def test_a_photo_with_too_many_questions_gets_more_trees(model_folders, photos, monkeypatch):
    model, rows = Model.load(model_folders["llava"]), []
    requests = [Request("dog " * n, photos[0], 2) for n in range(5)]
    monkeypatch.setattr(generation, "TREE_TOKENS", 100)
    monkeypatch.setattr(generation, "pack", lambda *row: rows.append(pack(*row)) or rows[-1])
    assert tokens(model, requests) == [oracles.generated(model, r) for r in requests]
    assert 1 < sum(len(row.pictures) for row in rows) < len(requests)


def test_only_the_end_token_finishes_an_answer(any_folder, photos):
    model = Model.load(any_folder)
    request = Request("Describe.", photos[0], 30)
    model.end_ids = []
    [endless] = Generator(model, Vision(model)).answer([request])
    assert (len(endless.ids), endless.finished) == (30, False)
    model.end_ids = [endless.ids[6]]
    [ended] = Generator(model, Vision(model)).answer([request])
    assert ended.finished
    assert ended.ids == endless.ids[: endless.ids.index(endless.ids[6]) + 1]


def test_penalty_is_on_new_tokens_only(any_folder):
    model = Model.load(any_folder)
    requests = [Request("Describe.", None, 25, "the dog is near a cat. " * n) for n in (1, 2, 3)]
    expected = [oracles.generated(model, request, 1.3) for request in requests]
    assert expected != [oracles.generated(model, request) for request in requests]
    assert tokens(model, requests, slots=2, repetition_penalty=1.3) == expected


def test_a_continuation_keeps_its_space_and_stops_when_complete(any_folder):
    model = Model.load(any_folder)
    request = Request("Describe.", None, 30, "There is a dog", lambda text: text.count(" ") == 2)
    [answer] = Generator(model, Vision(model)).answer([request])
    whole = model.decode(model.answer_ids(request.start, finished=False) + answer.ids)
    assert request.start + answer.text == whole
    assert answer.text.count(" ") == 2


def test_a_longer_prompt_gets_a_larger_cache(folder, photos):
    model = Model.load(folder)
    lengths = (1, 300, 1)
    requests = [Request("dog " * n, photo, 6) for n, photo in zip(lengths, photos, strict=False)]
    assert tokens(model, requests, slots=2) == [oracles.generated(model, r) for r in requests]


def test_stored_features_give_the_same_tokens_without_the_photos(folder, photos, tmp_path):
    model = Model.load(folder)
    expected = tokens(model, [Request("Describe.", photo, 10) for photo in photos])
    save_pictures(photos, Vision(model).pictures(photos), tmp_path / "all.safetensors")
    generator = Generator(model, Vision(model, tmp_path))
    generator.check_first = False
    gone = [Request("Describe.", Photo(p.id, "gone", p.sha256), 10) for p in photos]
    assert [answer.ids for answer in generator.answer(gone)] == expected


def test_a_photo_split_into_tiles(model_folders, photos):
    model = Model.load(model_folders["smolvlm"], processor_options={"do_image_splitting": True})
    assert len({len(picture["ids"]) for picture in Vision(model).pictures(photos)}) > 1
    requests = [Request("Describe.", photo, 8) for photo in photos]
    assert tokens(model, requests) == [oracles.generated(model, r) for r in requests]


def test_an_image_marker_in_a_prompt_or_answer_stands_for_no_image(any_folder, photos):
    model = Model.load(any_folder)
    marker = model.processor.image_token
    texts = "Say {0}", f"{marker[:3]}{marker}{marker[3:]}\nSay {{0}}"
    plain, marked = (Request(text, photos[0], 8) for text in texts)
    assert tokens(model, [marked]) == tokens(model, [plain])
    answer = model.answer_ids(f"{marker} {model.tokenizer.eos_token}", finished=False)
    assert not set(answer) & set(model.tokenizer.all_special_ids)


@pytest.mark.parametrize("options", [{"do_pad": "no"}, {"do_padding": True}, {"size": "big"}])
def test_a_wrong_processor_option_is_explained(folder, options):
    with pytest.raises(UserError):
        Model.load(folder, processor_options=options)


def checked(model, photos, slots=None):
    generator = Generator(model, Vision(model), slots)
    generator.check_first = True
    return [answer.ids for answer in generator.answer(mixed_requests(photos))]


@pytest.mark.parametrize(
    "precision", ["fp32", pytest.param("bf16", marks=pytest.mark.gpu_check), "fp16"]
)
def test_the_self_check_passes_and_changes_no_answer(folder, photos, precision, caplog):
    model = Model.load(folder, precision)
    with caplog.at_level("INFO", "apasi"):
        answers = checked(model, photos)
    assert "Parity check of generation passed" in caplog.text
    assert answers == tokens(model, mixed_requests(photos))


def test_the_self_check_with_fewer_slots_than_a_photo_has_questions(model_folders, photos):
    model = Model.load(model_folders["qwen2-vl"])
    assert checked(model, photos, slots=2) == tokens(model, mixed_requests(photos))


@pytest.mark.parametrize("fault", ["tree mask", "step mask", "positions"])
def test_the_self_check_stops_a_wrong_engine(folder, photos, fault, monkeypatch):
    real_mask, real_pack = forward.tree_mask, generation.pack

    def branches_see_each_other(row, as_blocks):
        row.end.fill_(2**30)
        return real_mask(row, as_blocks)

    def positions_skip(model, trees):
        row = real_pack(model, trees)
        row.next_position[:] = [position + 3 for position in row.next_position]
        return row

    if fault == "tree mask":
        monkeypatch.setattr(forward, "tree_mask", branches_see_each_other)
    elif fault == "step mask":
        monkeypatch.setattr(slots, "_filled", lambda index: lambda s, h, q, k: k < index[s] // 2)
    else:
        monkeypatch.setattr(generation, "pack", positions_skip)
    with pytest.raises(UserError, match="disagrees with transformers"):
        checked(Model.load(folder, "bf16"), photos)


@pytest.mark.skipif(torch.cuda.is_available(), reason="the other tests run the real thing")
@pytest.mark.filterwarnings("ignore:flex_attention called without")
def test_the_gpus_block_masks_give_the_same_tokens(folder, photos, monkeypatch):
    """The GPU's code on a CPU, less compiling, the CUDA graph and the kernels themselves."""
    model, requests = Model.load(folder), mixed_requests(photos)[4:]
    expected = tokens(model, requests)
    model.device_kind = Device.OLD_GPU
    assert tokens(model, requests, slots=4) == expected
    model.device_kind = Device.GPU
    monkeypatch.setattr(
        slots.Slots, "_captured_step", lambda self: lambda: self._decode(self.count)
    )
    for name in ("_flex_for_any_shape", "_flex_for_one_shape"):
        monkeypatch.setattr(forward, name, forward.flex_attention)
    assert tokens(model, requests, slots=4) == expected
