import re
from pathlib import Path

import pytest
import yaml

from apasi import WORKFLOW
from apasi.errors import UserError
from apasi.plan.config import load_study, schema
from apasi.plan.validation import refuse_repeated_keys


def study(text):
    return load_study(yaml.safe_load(text), Path("mine.yaml"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train: {epoch: 1}", "`train.epoch` is not a key. Did you mean `train.epochs`?"),
        ("train: {learning_rate: 1}", "Did you mean `train.lr`?"),
        ("train: {LR: 1}", "Did you mean `train.lr`?"),
        ("lr: 1", "Did you mean `train.lr`?"),
        ("{method: gvf, runs: {a: {lr: 1}}}", "Did you mean `finetune.lr`?"),
        ("{method: dpo, lr: 1}", "`method`: 'dpo' is not one of"),
        ("miror: x", "Did you mean `mirror`?"),
        ("inject: {max_tokens: 1}", "Did you mean `inject.max_new_tokens`?"),
        ("runs: {a: {inject: {rate: 0.2}}}", "`runs.a.inject.rate` is not a key. Did you mean"),
        (
            "runs: {a: {mirror: x}}",
            "`runs.a.mirror` is not a key. The keys here are sweep, seeds, seed,",
        ),
        ("qqq: 1", "The keys here are study,"),
        ("train: {lr: fast}", "`train.lr`: 'fast' is not of type 'number'"),
        ("train: {lr: .nan}", "`train.lr`: 'nan' is not of type 'number'"),
        ("train: {epochs: 1.5}", "`train.epochs`: 1.5 is not of type 'integer'"),
        ("inject: {rates: [20]}", "`inject.rates.0`: 20.0 is greater than or equal to the maximum"),
        ("precision: half", "is not one of ['fp32', 'bf16', 'fp16']"),
        ("model: smolvlm", "The presets are llava-1.5-13b, llava-1.5-7b, llava-1.6-13b"),
        ("data: {source: Demo.}", "is not one of ['demo', 'coco-small', 'si-23k', 'si-130k']"),
        ("runs: {../a: {}}", "cannot name a folder"),
        ("execution: {zero: 1}", "`execution.zero`: 1 is not one of [0, 2, 3]"),
        ("execution: {offload: true}", "`execution.offload` needs ZeRO"),
        ("{execution: {zero: 3}, train: {engine: trl}}", "runs on one GPU, without ZeRO"),
        ("mirror: /no/such/folder", "is not a folder"),
    ],
)
def test_a_mistake_is_named_with_its_remedy(text, message):
    with pytest.raises(UserError, match=re.escape(message)):
        study(text)


def test_numbers_and_switches_may_come_as_text():
    typed = study("{seed: 3, train: {lr: 4.0e-7, alpha: 8.0}, inject: {grammar: true}}")
    as_text = study(
        "{seed: '3', precision: FP32, model: SmolVLM-256M, train: {lr: 4e-7, alpha: 8}, "
        "inject: {grammar: 'True'}}"
    )
    assert repr(as_text.runs) == repr(typed.runs)


def test_processor_options_are_typed_to_any_depth():
    run = study("processor: {size: {longest_edge: '128'}, image_mean: ['0.5'], do_pad: 'false'}")
    expected = {"size": {"longest_edge": 128}, "image_mean": [0.5], "do_pad": False}
    assert run.runs["base"]["processor"] == expected


def test_a_repeated_section_is_refused(tmp_path):
    (file := tmp_path / "a.yaml").write_text(
        "runs:\n  a:\n    train: {lr: 1}\n    train: {rank: 4}"
    )
    with pytest.raises(UserError, match="`train` is on line 3 and again on line 4"):
        refuse_repeated_keys(file)


def test_a_run_overrides_the_study_the_preset_and_the_defaults():
    found = study("{train: {lr: 1, rank: 2}, runs: {a: , b: {train: {lr: 5}}}}")
    a, b = found.runs["a"]["train"], found.runs["b"]["train"]
    assert (found.name, a["lr"], b["lr"], b["rank"], b["batch"], b["beta"]) == (
        "mine",
        1,
        5,
        2,
        8,
        0.1,
    )


def test_llava_gets_the_papers_recipe():
    run = study("model: llava-1.5-7b").runs["base"]
    papers = {"beta": 0.1, "epochs": 3, "lr": 4e-7, "batch": 64, "rank": 128, "alpha": 256}
    assert papers.items() <= run["train"].items()
    assert (run["inject"]["rates"], run["inject"]["grammar"]) == ([0.2], False)
    assert (run["precision"], len(run["data"]["prompts"])) == ("fp16", 11)


def leaves(part, prefix=""):
    for key, inner in part["properties"].items():
        yield from leaves(inner, f"{prefix}{key}.") if "properties" in inner else [prefix + key]


def test_the_manual_has_every_key():
    listed = re.findall(r"^\| `([\w.-]+)` \|", (WORKFLOW / "config/README.md").read_text(), re.M)
    assert sorted(listed) == sorted(leaves(schema()))
