"""Made-up pairs and adapters, in the formats that the authors' code writes."""

import json
import shutil
from fractions import Fraction
from pathlib import Path

import peft
import pyarrow.parquet
import pytest
import torch
import transformers
from safetensors.torch import save_file

import oracles
import standin_data
from apasi.engine.model import Model
from apasi.errors import UserError
from apasi.records.files import read_json, read_jsonl, write_json, write_text
from runs import made, run_of
from studies import changed, tiny_config

COCO, GENOME = "./playground/data/coco/train2017/000000000003.jpg", "./vg/VG_100K_2/31.jpg"
PROJECTOR = "non_lora_trainables.bin"


@pytest.fixture
def config(model_folders, tmp_path, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    standin_data.make(Path("my mirror"))
    config = changed(tiny_config(model_folders["llava"]), "data", source="si-23k", dev=0)
    return changed(config, "inject", rates=[0.2])


def on_the_hub(repository):
    write_text(Path("cache", repository, "refs/main"), commit := "c" * 40)
    return Path("cache", repository, "snapshots", commit)


def write_parquet(path, *rows):
    asked = {"question": "Tell me.\n<image>", "chosen": "A dog.", "logps": [-1.0]}
    table = [{"image_path": p, "text": json.dumps(asked | {"rejected": r})} for p, r in rows]
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(table), path)


def pairs_in(config, name):
    run = run_of(config | {"published": {"pairs": name}})
    return read_jsonl(made(run, run.first_pairs()["pairs"]) / "pairs.jsonl")


def test_published_pairs_are_trained_on_with_no_description(config):
    write_parquet("si/train-0-of-2.parquet", (COCO, "A cat."), (COCO, "A dog."))
    write_parquet("si/train-1-of-2.parquet", (COCO, "A cup."), (GENOME, "A bus."))
    with pytest.raises(UserError, match=r"Row 2 of .*'31.jpg'.* set `data.source` to si-130k"):
        pairs_in(config, "si")
    config = changed(changed(config, "data", source="si-130k"), "train", batch=1)
    pairs = pairs_in(config, "si")
    assert [(Path(p["image"]).name, p["prompt"], p["chosen"], p["rejected"]) for p in pairs] == [
        (Path(photo).name, "Tell me.", "A dog.", rejected)
        for photo, rejected in ((COCO, "A cat."), (COCO, "A cup."), (GENOME, "A bus."))
    ]
    run = run_of(config | {"published": {"pairs": "si"}})
    found = run.iterations()[1]
    assert len(read_json(made(run, found["train"]) / "training.json")["steps"]) == 3
    counts = read_json(found["pairs"].folder / "counts.json")
    assert counts == {"pairs": 3, "discarded": {"rejected equals chosen": 1}}
    assert not {"describe", "graph", "inject"} & {spec.stage for spec in run.plan.specs.values()}
    with pytest.raises(UserError, match="Give it one rate"):
        pairs_in(changed(config, "inject", rates=[0.4, 0.2]), "si")


def test_one_of_a_data_sets_files_must_be_named(config):
    write_parquet(on_the_hub("datasets--me--si") / "small.parquet", (COCO, "A cat."))
    write_parquet(on_the_hub("datasets--me--si") / "large/all.parquet", (COCO, "A cup."))
    with pytest.raises(UserError, match=r"several sets of pairs: large/all.parquet, small.parquet"):
        pairs_in(config, "me/si")
    assert pairs_in(config, "me/si/small.parquet")[0]["rejected"] == "A cat."
    assert pairs_in(config, "me/si/large")[0]["rejected"] == "A cup."
    with pytest.raises(UserError, match=r"(?s)the dataset me/lost .* set `published.pairs`"):
        pairs_in(config, "me/lost")


def test_a_bad_parquet_is_named(config):
    write_text(Path("a.parquet"), "version https://git-lfs")
    write_parquet("b.parquet", (COCO, "A cat."), (COCO, None))
    pyarrow.parquet.write_table(pyarrow.table({"text": ["{}"]}), "c.parquet")
    errors = {
        "a": "a.parquet as Parquet",
        "b": "Row 2 of .*b.parquet lacks",
        "c": "c.parquet lacks",
    }
    for name, message in errors.items():
        with pytest.raises(UserError, match=message):
            pairs_in(config, f"{name}.parquet")


def write_adapter(folder, network, rank, alpha, suffix):
    """Also changes the network as loading that adapter would."""
    torch.manual_seed(rank)
    factors, projector = {}, {}
    for name, layer in network.model.language_model.named_modules():
        if isinstance(layer, torch.nn.Linear):
            down, up = torch.randn(rank, layer.in_features), torch.randn(layer.out_features, rank)
            down, up = (down / 30).half(), (up / 30).half()
            layer.weight.data += alpha / rank * up.float() @ down.float()
            factors[f"base_model.model.model.{name}.lora_A.weight"] = down
            factors[f"base_model.model.model.{name}.lora_B.weight"] = up
    for name, weight in network.model.multi_modal_projector.named_parameters():
        theirs = name.replace("linear_1", "0").replace("linear_2", "2")
        weight.data = (torch.randn_like(weight) / 10).half().float()
        projector[f"base_model.model.model.mm_projector.{theirs}"] = weight.data.half()
    write_json(folder / "adapter_config.json", {"r": rank, "lora_alpha": alpha})
    (torch.save if suffix == "bin" else save_file)(factors, folder / f"adapter_model.{suffix}")
    torch.save(projector, folder / PROJECTOR)


def network_of(config):
    return transformers.AutoModelForImageTextToText.from_pretrained(config["model"])


@torch.no_grad()
def test_published_adapters_give_the_logits_of_a_model_changed_by_hand(config, photos):
    by_hand, folder = network_of(config), Path(config["model"])
    inputs = oracles.inputs_of(Model.load(folder), "Say.", photos[0], "A dog.")
    logits = [by_hand(**inputs).logits]
    for place, *shape in [
        (Path("one"), 2, 8, "bin"),
        (on_the_hub("models--me--two"), 3, 1.5, "safetensors"),
    ]:
        write_adapter(place, by_hand, *shape)
        logits.append(by_hand(**inputs).logits)
    run = run_of(config | {"published": {"adapter": ["one", "me/two"]}})
    for iteration, found in enumerate(run.iterations()[1:], 1):
        adapter = made(run, found["adapter"]) / "adapter"
        assert found["chair answers"].path("adapter") == adapter
        ours = Model.load(folder, adapter=adapter).network
        for network in (ours, peft.PeftModel.from_pretrained(network_of(config), adapter)):
            assert oracles.relative_gap(network(**inputs).logits, logits[iteration]) < 1e-5
        assert oracles.relative_gap(logits[iteration - 1], logits[iteration]) > 0.1
    assert iteration == 2
    assert not {"describe", "train", "overlap"} & {s.stage for s in run.plan.specs.values()}


def test_an_adapter_that_is_not_whole_is_refused(config, model_folders):
    write_adapter(Path("good"), network_of(config), 2, 4, "bin")
    projector = torch.load(f"good/{PROJECTOR}", weights_only=True)
    cases = {
        f"has no {PROJECTOR}": lambda file: file.unlink(),
        "lacks 4 weights": lambda file: torch.save({}, file),
        "holds lm_head.weight": lambda f: torch.save({"lm_head.weight": torch.ones(1)}, f),
        r"of shape \[0\]": lambda f: torch.save(dict.fromkeys(projector, torch.ones(0)), f),
        "holds more than named tensors": lambda f: torch.save({"a": Fraction(1, 2)}, f),
        "is cut short": lambda file: file.write_bytes(file.read_bytes()[:99]),
        "plain LoRA": lambda file: write_json(file.with_name("adapter_config.json"), {"r": 2}),
    }

    def convert(config):
        run = run_of(config | {"published": {"adapter": "bad"}})
        made(run, run.iterations()[1]["adapter"])

    for message, spoil in cases.items():
        spoil(shutil.copytree("good", Path("bad"), dirs_exist_ok=True) / PROJECTOR)
        with pytest.raises(UserError, match=message):
            convert(config)
    with pytest.raises(UserError, match="is not a LLaVA"):
        convert(config | {"model": str(model_folders["smolvlm"])})
    assert not list(Path("store").glob("adapter/*/adapter"))
