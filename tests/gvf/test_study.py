"""GVF's studies from a tiny mirror to the report."""

import csv
import shutil
import zlib
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import openpyxl
import pytest
import torch
import transformers

import oracles
import standin_data
from apasi.cluster.requests import check_memory, memory_gb
from apasi.cluster.site import load_site
from apasi.engine.asking import Request
from apasi.engine.model import Model
from apasi.errors import UserError
from apasi.plan.config import load_study
from apasi.plan.experiments import experiments
from apasi.plan.specs import VERSIONS
from apasi.records.files import file_digest, read_json, read_jsonl
from apasi.records.photos import Photo, read_photos
from apasi.train import launcher
from studies import changed, planned, run_here, shipped, stop_training_after, tiny_gvf

RESULTS = Path("results/tiny")


@pytest.fixture(scope="module")
def finished(model_folders, tmp_path_factory):
    """The config and plan of the study `gvf`, with every weight of a tiny LLaVA trained."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("torch.cuda.is_available", lambda: False)
        patch.chdir(tmp_path_factory.mktemp("gvf"))
        config = tiny_gvf(model_folders["llava"], standin_data.make(Path("mirror")))
        config = changed(config, "execution", zero=0, offload=False, store_features=True)
        yield config, run_here(config)[0]


def table(name):
    with (RESULTS / name).open() as file:
        return list(csv.DictReader(file))


def trainings(plan):
    return [spec for spec in plan.specs.values() if spec.stage == "train"]


def test_every_run_is_scored_with_and_without_tags_and_every_target_is_drawn(finished):
    paper = experiments("gvf")
    scored = {(r["run"], r["benchmark"], r["metric"]) for r in table("scores.csv")}
    for run in paper["runs"]:
        for column in paper["columns"].values():
            assert (run, column["benchmark"], column["metric"]) in scored
    drawn = {path.stem for part in ("tables", "figures") for path in (RESULTS / part).iterdir()}
    assert drawn == paper["targets"].keys()
    page = (RESULTS / "report.html").read_text()
    assert "The judge of vhtest: rules" in page and "APASI" not in page


def test_no_test_image_is_trained_on_and_a_tag_tells_nothing_that_its_question_does_not(finished):
    asked = read_jsonl(RESULTS / "gvf/iter1/vhtest-tagged.jsonl")
    tested = {file_digest(Path(row["image"])) for row in asked}
    for spec in trainings(finished[1]):
        by_id = {photo.id: photo.sha256 for photo in read_photos(spec.path("photos"))}
        assert tested.isdisjoint(by_id[row["photo"]] for row in read_jsonl(spec.path("examples")))
    tags = [row["prompt"].partition("] (")[0] for row in asked if row["form"] == "open"]
    assert len(set(tags)) == 8
    assert all(tag.endswith(("=?", ": ?", ": ABOVE")) for tag in tags)


def test_the_whole_model_reloads_with_transformers_and_is_the_one_that_answered(finished):
    config, plan = finished
    load = transformers.AutoModelForImageTextToText.from_pretrained
    tuned, report = load(folder := RESULTS / "gvf/iter1/weights", output_loading_info=True)
    assert not any(report.values())
    base = dict(load(config["model"]).named_parameters())
    same = [name for name, weight in tuned.named_parameters() if torch.equal(weight, base[name])]
    # LLaVA reads its tower below the last layer.
    assert same and all("vision" in n and ("layers.1." in n or "post_" in n) for n in same)

    model = Model(tuned, transformers.AutoProcessor.from_pretrained(folder))
    model.family.template = "llava_v1"
    assert "curious human" in model.render("", True)
    asked = [r for r in read_jsonl(RESULTS / "gvf/iter1/vhtest.jsonl") if r["form"] == "yes-no"]
    for row in asked[:5]:
        photo = Photo(row["photo"], row["image"], file_digest(Path(row["image"])))
        ids = oracles.generated(model, Request(row["prompt"], photo, 4))
        assert row["text"] == model.decode(ids).strip()
    for spec in plan.specs.values():
        if "photos" in spec.inputs and "model" in spec.inputs and spec.stage != "features":
            is_untuned = spec.stage == "answer" and "weights" not in spec.inputs
            assert ("features" in spec.inputs) == is_untuned


def test_the_fair_plain_run_takes_gvfs_steps_and_premises_are_balanced(finished):
    runs = ("plain", "plain-same-steps", "gvf")
    steps = [read_json(RESULTS / run / "iter1/training.json")["steps"] for run in runs]
    assert len(steps[0]) < len(steps[1]) == len(steps[2])
    assert all(
        row["True premises"] == row["False premises"] != "0" for row in table("tables/coverage.csv")
    )
    losses = [round(step["loss"], 3) for step in steps[2]]
    assert {VERSIONS["finetune"]: losses} == {
        1: pytest.approx([6.824, 6.942, 6.853, 6.429, 7.056], abs=2e-3)
    }


def test_a_changed_setting_reruns_only_what_depends_on_it(finished):
    def left(config):
        plan = planned(config)[0]
        return len([s for s in trainings(plan) if not s.done.exists()]), {
            s.stage for s in plan.unfinished()
        }

    config = finished[0]
    assert left(config) == (0, set())
    assert left(changed(config, "finetune", rank=7)) == (0, {"view"})  # no LoRA is trained
    # Three of the eight runs have no such loss.
    assert left(changed(config, "gvf", gamma={"ocr": 2})) == (
        5,
        {"train", "answer", "score", "view"},
    )
    assert left(config | {"seed": 1})[1] == {"examples", "train", "answer", "score", "view"}


def test_a_stopped_run_of_every_weight_resumes_to_the_same_model(finished, tmp_path, monkeypatch):
    whole = trainings(finished[1])[0]
    spec = replace(whole, store=str(tmp_path), hints=whole.hints | {"checkpoint_minutes": 0})
    stop_training_after(2, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        launcher.train(spec)
    launcher.train(spec)
    assert len({file_digest(s.folder / "weights/model.safetensors") for s in (spec, whole)}) == 1


def test_a_sheet_handed_back_rescores_every_run_and_reruns_no_model(finished):
    def is_right(question, answer):
        return zlib.crc32(f"{question}{answer or ''}".encode()) % 2 > 0

    def accuracy(file):
        marks = defaultdict(list)
        for row in read_jsonl(RESULTS / file):
            if row["form"] == "open":
                marks[row["type"]].append(is_right(row["question"], row["text"]))
        return pytest.approx(100 * fmean(map(fmean, marks.values())))

    [blank] = RESULTS.glob("open-answers-*.xlsx")
    book = openpyxl.load_workbook(blank)
    for *_, question, _, answer, mark in book.active.iter_rows(min_row=2):
        mark.value = "yes" if is_right(question.value, answer.value) else "No"
    book.save(blank)
    vhtest = finished[0]["evaluate"]["vhtest"] | {"sheets": str(blank)}
    config = changed(finished[0], "evaluate", vhtest=vhtest)
    assert {spec.stage for spec in planned(config)[0].unfinished()} == {"score", "view"}
    run_here(config)
    assert {row["value"] for row in table("scores.csv") if row["metric"] == "judge"} == {"people"}
    shown = [row for row in table("tables/table1.csv") if row["metric"] == "open"]
    found = {row["model"]: float(row["value"]) for row in shown}
    assert found["GVF"] != found["GVF, with tags"]
    assert found["GVF"] == accuracy("gvf/iter1/vhtest.jsonl")
    assert found["GVF, with tags"] == accuracy("gvf/iter1/vhtest-tagged.jsonl")
    assert found["Untuned"] == accuracy("plain/iter0/vhtest.jsonl")
    assert list(RESULTS.glob("*.xlsx")) == [blank]
    assert openpyxl.load_workbook(blank).active["G2"].value


def test_the_small_study_trains_lora_on_stored_features(model_folders, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = shipped("gvf-small") | {"model": str(model_folders["smolvlm"]), "runs": {"gvf": {}}}
    config = changed(config, "triples", scenes=3, photos=0)
    config = changed(config, "finetune", weights="lora", rank=2, lr=1e-3)
    config = changed(config, "evaluate", vhtest={"max_new_tokens": 3})
    [spec] = trainings(run_here(config)[0])
    assert "features" in spec.inputs
    assert (RESULTS / "gvf/iter1/adapter/adapter_config.json").exists()
    assert {row["benchmark"] for row in table("scores.csv")} == {
        "vhtest-style",
        "vhtest-style-tagged",
    }
    shutil.rmtree("store/features")
    assert not [s for s in planned(config)[0].unfinished() if s.stage != "features"]


def test_the_papers_figures_come_with_their_caveat_and_its_size_is_checked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plan, view = planned(shipped("gvf"))
    shown = view.settings["targets"]["table1"]
    assert shown["rows"]["GVF"]["paper"]["open"] == 33.6 and "fabricated" in shown["caveat"]
    jobs, site = trainings(plan), load_site()
    assert len(jobs) == 8 and all(job.hints["zero"] == 3 for job in jobs)
    assert 208 < memory_gb(jobs[0], site) < 300
    with pytest.raises(UserError, match="Raise `max_memory_gb`"):
        check_memory(jobs, replace(site, max_memory_gb=240))
    check_memory(jobs, replace(site, max_memory_gb=300))
    with pytest.raises(UserError, match="table9 is no target of the GVF paper"):
        planned(shipped("gvf"), "table9")


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"method": "gvf", "train": {"lr": 1e-4}}, "`train` is a setting of `method: apasi`"),
        ({"runs": {"a": {"gvf": {"lambda": 2}}}}, "`gvf` is a setting of `method: gvf`"),
    ],
)
def test_a_setting_of_the_other_method_is_refused(config, message):
    with pytest.raises(UserError, match=message):
        load_study(config, Path("mine.yaml"))


def test_nothing_is_trained_for_a_table_that_would_be_empty(model_folders, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "table3" not in planned(shipped("gvf-small"))[1].settings["targets"]
    config = shipped("gvf-small") | {"evaluate": {"benchmarks": ["pope"]}}
    plan, view = run_here(config | {"model": str(model_folders["smolvlm"])}, "table1", "figure3")
    assert list(plan.specs.values()) == [view]
    assert "does not score: Existence" in (RESULTS / "tables/table1.md").read_text()
