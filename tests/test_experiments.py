"""Which runs and jobs the paper's targets, a sweep and more seeds make."""

from collections import Counter
from pathlib import Path

import pytest
import yaml

from apasi import WORKFLOW
from apasi.cluster.forecast import forecast
from apasi.cluster.launch import Launch, targets_in
from apasi.errors import UserError
from apasi.plan.config import load_study
from apasi.plan.experiments import PAPER, experiments
from apasi.records.files import write_json
from studies import changed, planned, rules_run, snakemake

COCO_SMALL = WORKFLOW / "config/studies/coco-small.yaml"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def study(file):
    return yaml.safe_load(file.read_text())


def stages(config, *targets):
    return Counter(spec.stage for spec in planned(config, *targets)[0].unfinished())


def test_everything_describes_si_23k_once_and_scores_each_untuned_model_once():
    plan, view = planned(study(PAPER), "everything")
    untuned = [s for s in plan.specs.values() if "model" in s.inputs and "adapter" not in s.inputs]

    def photos(spec):
        return plan.specs[spec.inputs["photos"].identity].settings["source"]

    whole = [s for s in untuned if s.stage == "describe" and s.settings["max_new_tokens"] == 1024]
    described = Counter((s.hints["model"], photos(s)) for s in whole)
    assert described["llava-hf/llava-1.5-7b-hf", "si-23k"] == 1 and len(described) == 4
    chair = [s.hints["model"] for s in untuned if s.stage == "answer" and photos(s) == "opera-500"]
    assert sorted(chair) == sorted(experiments("apasi")["model_types"])
    runs = view.settings["runs"]
    assert runs.keys() == experiments("apasi")["runs"].keys()
    assert runs["rate-0.6"]["iterations"][1]["train"] == runs["iacl"]["iterations"][1]["train"]
    assert all(run["comparable"] and not run["departures"] for run in runs.values())
    found = rules_run(snakemake(Path(), study(PAPER), "everything", "-n"))
    assert found["train"] == sum(spec.stage == "train" for spec in plan.specs.values()) == 27


def test_a_target_runs_only_what_it_needs():
    paper = study(PAPER)
    assert stages(paper, "table4", "table5", "table6", "figure1") == {"view": 1}
    assert stages(paper, "table7")["answer"] == 1 and "describe" not in stages(paper, "table7")
    assert stages(paper, "figure3")["logps"] == 3 and "train" not in stages(paper, "figure3")
    assert stages(paper, "table7", "cost")["answer"] == 1
    ablations = stages(paper, "table2")
    assert (ablations["describe"], ablations["train"], ablations["score"]) == (1, 6, 7 * 2)
    assert list(planned(paper)[1].settings["targets"]) == ["table1"]


def test_a_small_study_gets_no_figure_of_the_paper_and_no_7b_model():
    plan, view = planned(study(COCO_SMALL), "everything")
    assert [s.settings["id"] for s in plan.specs.values() if s.stage == "model"] == [
        "HuggingFaceTB/SmolVLM-256M-Instruct"
    ]
    main = view.settings["targets"]["table1"]
    assert [row and row["paper"] for row in main["rows"].values()] == [{}, {}, {}, None]
    assert [column["benchmark"] for column in main["columns"]] == ["chair", "chair", "pope-style"]
    departures = {one["key"]: one for one in view.settings["runs"]["no-guide"]["departures"]}
    assert departures["train.lr"] == {"key": "train.lr", "ours": 3e-5, "paper": 4e-7}
    assert {"model", "data.source"} <= departures.keys()
    assert not any(key.startswith("inject.") for key in departures)


@pytest.mark.parametrize(
    ("kind", "gigabytes", "expected"),
    [("llava", 14.1, True), ("llava", 1, False), ("qwen2_vl", 14.1, False)],
)
def test_a_folder_is_compared_with_the_paper_only_if_it_can_be_its_model(
    kind, gigabytes, expected, monkeypatch
):
    monkeypatch.setattr("apasi.plan.digests.file_digest", lambda *_: "0")
    write_json(Path("copy/config.json"), {"model_type": kind})
    with Path("copy/model.safetensors").open("wb") as file:
        file.truncate(int(gigabytes * 1e9))
    rows = planned(study(PAPER) | {"model": "copy"})[1].settings["targets"]["table1"]["rows"]
    assert (rows["APASI-Base"]["paper"].get("chair_s") == 38.1) == expected


def test_the_targets_runs_follow_the_studys_own_base():
    config = study(COCO_SMALL) | {"runs": {"base": {"train": {"lr": "1e-4"}, "seeds": [3, 4]}}}
    config["experiments"] = {"no-guide": {"train": {"rank": 2}}}
    found = load_study(config, COCO_SMALL).experiment("no-guide")
    assert list(found) == ["no-guide", "no-guide+seed=4"]
    for seed, run in enumerate(found.values(), 3):
        assert (run["seed"], run["train"]["lr"], run["train"]["rank"], run["inject"]["guide"]) == (
            seed,
            1e-4,
            2,
            "none",
        )


def test_what_belongs_to_one_model_or_file_does_not_reach_the_other_runs():
    Path("copy").mkdir()
    config = study(PAPER) | {"revision": "mine", "experiments": {"llava-1.6-7b": {"model": "copy"}}}
    config["runs"]["base"]["published"] = {"adapter": "their/adapter"}
    found = load_study(config, PAPER)
    ablation, qwen, copy = (
        found.experiment(n)[n] for n in ("no-guide", "qwen2-vl-7b", "llava-1.6-7b")
    )
    assert not ablation["published"]["adapter"] and ablation["revision"] == "mine"
    assert (qwen["precision"], qwen["revision"][:7]) == ("bf16", "eed1309")
    assert (copy["model"], copy["precision"], copy["train"]["max_length"]) == ("copy", "fp16", 4096)


def test_a_target_refuses_a_swept_base():
    with pytest.raises(UserError, match="need one run named base, and `sweep` makes it several"):
        planned(study(COCO_SMALL) | {"sweep": {"train.lr": [1e-5, 1e-4]}}, "table9")


def test_a_targets_downloads_can_be_made_ahead():
    found = rules_run(snakemake(Path(), study(PAPER), "downloads", "table3", "-n"))
    assert found.keys() == {"fetch", "model", "photos", "downloads"} and found["model"] == 2


def test_a_sweep_and_seeds_share_the_first_descriptions():
    sweep = {"train.lr": ["1e-5", 1e-4], "inject.rates": [[0.2], [0.4, 0.2]]}
    config = study(COCO_SMALL) | {"runs": {"a": {"sweep": sweep}}, "seeds": [0, 1]}
    runs = load_study(config, COCO_SMALL).runs
    run = runs["a+lr=1e-05+rates=0.4-0.2+seed=1"]
    assert (len(runs), run["train"]["lr"], run["inject"]["rates"], run["seed"]) == (
        8,
        1e-5,
        [0.4, 0.2],
        1,
    )
    found = stages(config)
    assert (found["describe"], found["inject"], found["train"]) == (1 + 4, 4 + 4, 8 + 4)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sweep": {"train.learning_rate": [1]}}, "Did you mean `train.lr`"),
        ({"sweep": {"train.lr": [1e-5, "1e-5"]}}, "two of one name"),
        ({"sweep": {key: list(range(1, 50)) for key in ("seed", "train.rank")}}, "over 1000 runs"),
        ({"experiments": {"no-guides": {}}}, "`experiments.no-guides` is not a run.*no-guide,"),
        ({"experiments": {"base": {}}}, "`experiments.base` is not a run that a target adds"),
    ],
)
def test_a_bad_sweep_or_experiment_is_named(settings, message):
    with pytest.raises(UserError, match=message):
        load_study(study(COCO_SMALL) | settings, COCO_SMALL)


def test_an_untrained_run_never_stands_in_a_row_of_a_trained_one():
    config = study(COCO_SMALL) | {"runs": {"base": {"inject": {"rates": []}}}}
    with pytest.raises(UserError, match="table1 shows a trained model, and the run base has no"):
        planned(config, "table1")
    write_json(Path("results/tiny/.targets"), ["table1", "table4"])
    assert list(planned(config)[1].settings["targets"]) == ["table4"]


def test_only_a_target_on_the_command_line_is_taken_for_one():
    assert targets_in(["table2", "cost", "-n", "--directory", "table1"]) == ["table2", "cost"]


def test_the_plan_of_a_fresh_study_says_that_it_guesses_and_writes_nothing():
    config = changed(study(PAPER), "execution", shards=2)
    text = forecast(Launch(config, [PAPER], in_image=False, targets=["figure3"]))
    assert "11 jobs of a model" in text and "7 results is a guess" in text and "GB in store" in text
    assert not list(Path().iterdir())


@pytest.mark.parametrize(("method", "page"), [("apasi", "experiments"), ("gvf", "gvf")])
def test_the_manual_maps_every_target(method, page):
    manual = (WORKFLOW / f"docs/{page}.md").read_text()
    assert [
        name
        for name in [*experiments(method)["targets"], *experiments(method)["runs"]]
        if f"`{name}`" not in manual
    ] == []
