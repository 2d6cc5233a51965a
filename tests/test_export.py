"""Exports as someone without this package uses them, and `apasi describe`."""

import io
import os
import re
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import datasets
import peft
import pyarrow.parquet
import pytest
import torch
import transformers
import yaml
from PIL import ExifTags, Image
from safetensors.torch import load_file

import tiny
from apasi import WORKFLOW
from apasi.cli import main
from apasi.engine import plain
from apasi.engine.asking import Request
from apasi.engine.model import DTYPES, Model
from apasi.export import pairs, processor, weights
from apasi.records.files import file_digest, read_json, read_jsonl, write_json
from apasi.records.photos import Photo
from short_studies import LORA, config_of, make_data
from studies import (
    changed,
    run_here,
)

pytestmark = pytest.mark.usefixtures("on_this_cpu_alone")
PROMPT = "Describe this image."
# By study: its model, and what differs from the tiny config. `bf16` learns as little as the paper.
STUDIES = {
    "smolvlm": ("smolvlm", {"inject": {"rates": [0.4, 0.3]}, "train": {"lr": 2e-2}}),
    "bf16": ("llava", {"precision": "bf16", "train": {"lr": 1e-5, "projector_lr": 1e-5}}),
    "llava-next": ("llava-next", {"inject": {"replace": "word"}}),
    "qwen2-vl": ("qwen2-vl", {"processor": {"max_pixels": 56**2}, "inject": {"guide": "none"}}),
    "gemma": ("gemma", {"train": {"lr": 2e-2}}),
    "gvf": ("smolvlm", {"finetune": LORA}),
    "whole": ("llava", {"finetune": {"weights": "all"}}),
    "whole-bf16": ("llava", {"finetune": {"weights": "all"}, "precision": "bf16"}),
}
WITHOUT_US = """
import os, sys
sys.modules.update(apasi=None, peft=None)
import torch
for name in sys.argv[3:]:
    os.chdir(f"{sys.argv[1]}/{name}")
    exec(sys.argv[2])
    found = {"answer": answer, "dtype": str(model.dtype)}
    found["logits"] = model.float()(**inputs.to(torch.float32)).logits.detach()
    torch.save(dict(inputs) | found, "found.pt")
"""


def snippet(having):
    blocks = re.findall(r"```python\n(.*?)```", (WORKFLOW / "docs/export.md").read_text(), re.S)
    [block] = [block for block in blocks if having in block]
    return block


def apasi(*arguments):
    main(list(map(str, arguments)))


def refusal(*arguments):
    with pytest.raises(SystemExit) as stopped:
        apasi(*arguments)
    return str(stopped.value)


@pytest.fixture(scope="module")
def models(model_folders, other_folder):
    return model_folders | {"gemma": other_folder}


@pytest.fixture(scope="module")
def results(models, tmp_path_factory):
    make_data(folder := tmp_path_factory.mktemp("a study"))
    with chdir(folder):
        for name, (model, differences) in STUDIES.items():
            run_here(config_of(models[model], differences) | {"study": name})
    return folder / "results"


@pytest.fixture(scope="module")
def outside(results, tmp_path_factory):
    """Each study's export, and what the docs' code made of it where neither we nor peft exist."""
    folder = tmp_path_factory.mktemp("outside")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(weights, "SHARD_BYTES", 500_000)
        for name in STUDIES:
            apasi("export", results / name, folder / name / "my-model")
            tiny.save_photo(folder / name / "photo.jpg", 3)
    apasi("export", results / "bf16", "--pairs", "--output", folder / "bf16" / "my-pairs")
    script = WITHOUT_US + f"os.chdir('../bf16')\n{snippet('DPOTrainer(')}"
    script += "torch.save(trainer.model.state_dict(), 'trained.pt')"
    code = snippet("AutoProcessor").replace("**inputs)", "**inputs, max_new_tokens=6)")
    command = [sys.executable, "-c", script, folder, code, *STUDIES]
    done = subprocess.run(
        command, env=os.environ | {"HF_HOME": str(folder)}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return folder


def last(results, name):
    return sorted((results / name).glob("*/iter*"))[-1]


def oracle(models, results, name, photo):
    """The engine's inputs, and the network before and after training, by peft and in fp32."""
    family, differences = STUDIES[name]
    precision, tuned = differences.get("precision", "fp32"), last(results, name)
    model = Model.load(models[family], "fp32", differences.get("processor"))
    request = Request(PROMPT, Photo("", str(photo), file_digest(photo)), 0)

    def load(folder):
        auto = transformers.AutoModelForImageTextToText
        return auto.from_pretrained(folder, dtype=DTYPES[precision]).float()

    if name.startswith("whole"):
        trained = load(tuned / "weights")
    else:
        trained = peft.PeftModel.from_pretrained(load(models[family]), tuned / "adapter")
    return plain.inputs_of(model, [request], [[]]), load(models[family]), trained


def share_missed(logits, inputs, untuned, trained):
    with torch.no_grad():
        before, after = untuned(**inputs).logits, trained(**inputs).logits
    return float((logits - after).norm() / (before - after).norm())


@pytest.mark.parametrize("name", STUDIES)
def test_plain_transformers_gives_the_trained_models_logits(name, models, results, outside):
    found = torch.load(outside / name / "found.pt", weights_only=True)
    inputs, untuned, trained = oracle(models, results, name, outside / name / "photo.jpg")
    assert torch.equal(found["input_ids"], inputs["input_ids"])
    stored_in = torch.bfloat16 if name == "whole-bf16" else torch.float32
    assert found["dtype"] == str(stored_in)
    assert torch.equal(found["pixel_values"], inputs["pixel_values"].to(stored_in).float())
    inputs["pixel_values"] = found["pixel_values"]
    assert share_missed(found["logits"], inputs, untuned, trained) < 0.01
    stored = read_json(outside / name / "my-model/model.safetensors.index.json")["weight_map"]
    assert stored.keys() == load_file(models[STUDIES[name][0]] / "model.safetensors").keys()


def test_bf16_loses_a_small_update_and_says_how_much(models, results, outside, tmp_path, capsys):
    apasi("export", results / "bf16", "--out", tmp_path / "half", "--dtype", "bfloat16")
    said = re.search(r"rest of the model, ([\d.]+)% of its update is kept", capsys.readouterr().out)
    inputs, untuned, trained = oracle(models, results, "bf16", outside / "bf16/photo.jpg")
    half = transformers.AutoModelForImageTextToText.from_pretrained(tmp_path / "half")
    assert half.dtype == torch.bfloat16
    assert share_missed(half.float()(**inputs).logits.detach(), inputs, untuned, trained) > 0.5
    before, exact, rounded = (
        torch.cat([weight.detach().flatten() for weight in network.get_decoder().parameters()])
        for network in (untuned, trained.merge_and_unload(), half)
    )
    kept = (rounded - before) @ (exact - before) / (exact - before).square().sum()
    assert float(said[1]) == pytest.approx(100 * float(kept), abs=0.1) and kept < 0.5
    assert said[0] in (tmp_path / "half/README.md").read_text()


def test_a_tied_head_stays_tied(models, tmp_path):
    config = transformers.AutoConfig.from_pretrained(models["gemma"], tie_word_embeddings=True)
    network = transformers.AutoModelForImageTextToText.from_config(config)
    weights.save(tmp_path, network, lambda _, weight: weight + 1, torch.float32)
    loaded = transformers.AutoModelForImageTextToText.from_pretrained(tmp_path)
    assert loaded.lm_head.weight is loaded.get_input_embeddings().weight
    assert torch.equal(loaded.lm_head.weight, network.lm_head.weight + 1)


@pytest.mark.parametrize("family", ["llava", "llava-next"])
def test_llavas_template_gives_our_prompts_with_one_first_token(family, models, tmp_path):
    shutil.copytree(models[family], base := tmp_path / "base")
    transformers.AutoTokenizer.from_pretrained(base, add_bos_token=True).save_pretrained(base)
    model = Model.load(base)
    assert model.tokenizer.encode("")[:1] == [model.tokenizer.bos_token_id]
    processor.save(tmp_path / "out", model)
    saved = transformers.AutoProcessor.from_pretrained(tmp_path / "out")
    text, image = {"type": "text", "text": " {{ a }} dog\n"}, {"type": "image"}
    forms = [
        ([image, text], True, False),
        ([text, image], True, True),
        (text["text"], False, False),
    ]
    for content, *form in forms:
        turns = [{"role": "user", "content": content}]
        prompt = saved.apply_chat_template(turns, add_generation_prompt=True)
        ours = model.tokenizer.encode(model.render(text["text"], *form), add_special_tokens=False)
        assert saved.tokenizer.encode(prompt) == ours
        whole = saved.apply_chat_template([*turns, {"role": "assistant", "content": "a cat"}])
        assert saved.tokenizer.encode(whole) == ours + model.answer_ids("a cat", finished=True)


def test_a_processor_that_forgets_an_option_stops_the_export(results, tmp_path, monkeypatch):
    save = transformers.Idefics3Processor.save_pretrained

    def forgetfully(self, folder):
        save(self, folder)
        for file in folder.glob("*_config.json"):
            file.write_text(file.read_text().replace("do_image_splitting", "forgotten"))

    monkeypatch.setattr(transformers.Idefics3Processor, "save_pretrained", forgetfully)
    assert "than in training" in refusal("export", results / "smolvlm", tmp_path / "out")
    assert not any(tmp_path.iterdir())


def test_a_copy_exports_with_a_card_of_plain_text_and_no_path(models, results, tmp_path):
    study = shutil.copytree(results / "smolvlm", tmp_path / "<b>[x](y)")
    notes = "chair: model-labelled by /home/a b/detr <script>|*\n"
    (study / "scores.notes.txt").write_text(notes)
    apasi("export", study / "base/iter2/adapter", out := tmp_path / "out")
    head, card = (out / "README.md").read_text().split("---\n", 2)[1:]
    assert yaml.safe_load(head)["library_name"] == "transformers"
    assert r"- chair: model-labelled by detr &lt;script&gt;\|\*" in card
    assert r"&lt;b&gt;\[x\](y)" in card and "| inject.rate | 0.4 | 0.3 |" in card
    rows = [row.split(",") for row in (study / "scores.csv").read_text().splitlines()]
    before, _, after = (float(row[4]) for row in rows if row[3] == "recall")
    assert re.search(rf"\| recall \| {before:.1f} [^|]*\| {after:.1f} ", card)
    for path in out.iterdir():
        assert str(tmp_path.parent).encode() not in path.read_bytes()
        assert path.stat().st_mode == (out / "README.md").stat().st_mode


@pytest.mark.parametrize("from_hub", [False, True])
def test_a_result_without_provenance_exports_the_same(from_hub, models, results, outside, tmp_path):
    """As 0.1.0 stored it."""
    skipped = shutil.ignore_patterns("*provenance.json")
    old = shutil.copytree(results.parent, tmp_path / "old", symlinks=True, ignore=skipped)
    if from_hub:
        adapter, model = (
            last(old / "results", "smolvlm") / "adapter",
            old / "store/model" / ("a" * 16),
        )
        done, config = adapter.resolve().with_name("done"), adapter / "adapter_config.json"
        write_json(done, changed(read_json(done), "inputs", model=model.name))
        write_json(config, read_json(config) | {"base_model_name_or_path": "owner/name"})
        model.mkdir(parents=True)
        (model / "files").symlink_to(models["smolvlm"])
        (model / "commit").write_text("c0ffee")
    apasi("export", old / "results/smolvlm", out := tmp_path / "out")
    shards = (outside / "smolvlm/my-model").glob("*.safetensors")
    expected = {name: tensor for shard in shards for name, tensor in load_file(shard).items()}
    torch.testing.assert_close(load_file(out / "model.safetensors"), expected, rtol=0, atol=0)
    assert ("owner/name at revision c0ffee" in (out / "README.md").read_text()) == from_hub


def test_another_base_model_is_refused_and_a_moved_one_is_not(models, results, tmp_path):
    moved = shutil.copytree(models["smolvlm"], tmp_path / "moved")
    apasi("export", results / "gvf", tmp_path / "out", "--base", moved)
    with (moved / "model.safetensors").open("r+b") as file:
        file.seek(-4, os.SEEK_END)
        file.write(b"1234")
    assert "has changed" in refusal("export", results / "gvf", tmp_path / "new", "--base", moved)


def test_what_to_export_is_found_or_listed(results, tmp_path, monkeypatch):
    monkeypatch.chdir(results.parent)
    assert all(f"\n  results/{name}/" in refusal("export") for name in STUDIES)
    assert "no trained model" in refusal("export", "results/smolvlm/base/iter0")
    assert "no pairs" in refusal("export", "results/gvf", "--pairs")
    assert "not a folder" in refusal("export", "my-model")
    monkeypatch.chdir(tmp_path)
    shutil.copytree(results / "smolvlm", "results/only")
    apasi("export")
    assert Path("exported/only-base-iter2/config.json").exists()
    assert "is a copy" in refusal("export", "--pairs")
    shutil.rmtree(adapter := Path("results/only/base/iter2/adapter"))
    adapter.symlink_to("purged")
    assert "no longer in the store" in refusal("export")


def test_only_the_same_untouched_export_is_replaced(models, results, tmp_path, monkeypatch):
    study, out = results / "smolvlm", tmp_path / "out"
    assert "the base model" in refusal("export", study, models["smolvlm"])
    assert "the store" in refusal("export", study, results.parent / "store/new")
    assert "exists" in refusal("export", study, results.parent)
    monkeypatch.chdir(tmp_path)
    assert "of its own" in refusal("export", study, ".")
    apasi("export", study, out, "--pairs")
    apasi("export", study, out, "--pairs")
    assert "something else" in refusal("export", study, out)
    assert "something else" in refusal("export", study / "base/iter1", out, "--pairs")
    (out / "README.md").write_text("My own card")
    assert "something else" in refusal("export", study, out, "--pairs")
    assert "Cannot write" in refusal("export", study, out / "README.md/below", "--pairs")
    assert (out / "README.md").read_text() == "My own card"


def test_a_disk_that_is_too_small_is_named(results, tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert "larger disk" in refusal("export", results / "gvf", tmp_path / "out")
    assert not any(tmp_path.iterdir())


def test_stock_trl_trains_on_the_pairs(outside):
    folder = outside / "bf16"
    start = transformers.AutoModelForImageTextToText.from_pretrained(folder / "my-model")
    head = torch.load(folder / "trained.pt", weights_only=True)["lm_head.weight"]
    assert head.isfinite().all() and not torch.equal(head, start.lm_head.weight)


@pytest.mark.parametrize("name", ["smolvlm", "llava-next", "qwen2-vl"])
def test_pairs_load_with_datasets_as_they_are_and_in_shards(name, results, tmp_path, monkeypatch):
    monkeypatch.setattr(pairs, "GROUP_BYTES", 1)
    monkeypatch.setattr(pairs, "GROUPS_A_SHARD", 3)
    apasi("export", results / name, out := tmp_path / "out", "--pairs")
    expected = read_jsonl(file := last(results, name) / "pairs.jsonl")
    own = {"split": "train", "cache_dir": str(tmp_path)}
    assert datasets.load_dataset("json", data_files=str(file), **own).to_list() == expected
    for row, pair in zip(datasets.load_dataset(str(out), **own), expected, strict=True):
        assert row["prompt"] == [{"role": "user", "content": pair["prompt"]}]
        for side in ("chosen", "rejected"):
            assert row[side] == [{"role": "assistant", "content": pair[side]}]
        [image] = row["images"]
        assert image.tobytes() == Image.open(results.parent / pair["image"]).tobytes()
    groups = [pyarrow.parquet.read_metadata(path).num_row_groups for path in out.glob("data/*")]
    assert sorted(groups)[::-1] == [len(expected[n : n + 3]) for n in range(0, len(expected), 3)]


@pytest.mark.parametrize("form", ["plain", "turned", "located", "CMYK", "RGBA"])
def test_a_photo_is_embedded_as_training_saw_it(form, photos, tmp_path):
    image, exif, path = photos[0].open(), Image.Exif(), tmp_path / "photo"
    exif[ExifTags.Base.Orientation] = 3 if form == "turned" else 1
    if form == "located":
        exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitude: (1.0, 2.0, 3.0)}
    if form == "RGBA":
        image.putalpha(100)
    image = image.convert(form) if form == "CMYK" else image
    image.save(path, "PNG" if form == "RGBA" else "JPEG", exif=exif)
    photo = Photo("", str(path), file_digest(path), is_own=True)
    content = pairs._as_trained_on(photo)
    decoded = datasets.Image().decode_example({"bytes": content, "path": None})
    assert decoded.tobytes() == photo.open().tobytes()
    assert (content == path.read_bytes()) == (form == "plain")
    assert ExifTags.IFD.GPSInfo not in Image.open(io.BytesIO(content)).getexif()


@pytest.mark.parametrize("name", ["smolvlm", "gemma", "whole"])
def test_describe_prints_both_models_answers(name, models, results, outside, capsys):
    photo = outside / name / "photo.jpg"
    apasi("describe", photo, "--result", results / name, "--prompt", PROMPT, "--max-new-tokens", 6)
    before, after = re.findall(r"^    (.*?)(?: \[cut off.*)?$", capsys.readouterr().out, re.M)
    inputs, untuned, _ = oracle(models, results, name, photo)
    decode = transformers.AutoTokenizer.from_pretrained(models[STUDIES[name][0]]).decode
    written = untuned.generate(**inputs, max_new_tokens=6)[0, inputs["input_ids"].shape[1] :]
    tuned = torch.load(outside / name / "found.pt", weights_only=True)["answer"]
    assert [before, after] == [
        decode(ids, skip_special_tokens=True).strip() for ids in (written, tuned)
    ]
    assert before != after


def test_describe_sends_no_control_code_and_names_a_bad_photo(results, photos, capsys, monkeypatch):
    study = ["--result", results / "gvf", "--max-new-tokens", 1]
    assert "scores.csv" in refusal("describe", results / "gvf/scores.csv", *study)
    assert "is not a file" in refusal("describe", results, *study)
    monkeypatch.setattr(Model, "decode", lambda _, ids: "\x1b[2J\x9b\r\u00e9" * len(ids))
    apasi("describe", photos[0].image, *study)
    assert capsys.readouterr().out.count("    \\x1b[2J\\x9b\\r\u00e9") == 2
