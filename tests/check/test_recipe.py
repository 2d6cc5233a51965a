"""The self-check and Checklist as parts of a study, on a tiny model."""

import csv
from collections import Counter
from pathlib import Path

import pytest

import oracles
from apasi.cli import main
from apasi.engine.generation import Request
from apasi.engine.model import Model
from apasi.errors import UserError
from apasi.plan.config import load_study
from apasi.plan.specs import VERSIONS
from apasi.records.files import read_json, read_jsonl, value_digest
from runs import photo_of
from studies import changed, planned, rules_run, run_here, run_jobs, shipped, snakemake

GOLDEN = read_json(Path(__file__).parents[1] / "versions.json")
RESULTS = Path("results/tiny/base")


def outputs():
    checked = read_jsonl(RESULTS / "iter1/checked.jsonl")
    marks = [[(o["word"], o["denied"]) for o in one["named"] + one["guides"]] for one in checked]
    # A photo's path holds a digest of its bytes, which depend on the version of Pillow.
    lists = read_jsonl(RESULTS / "iter1/checklists.jsonl")
    found = {"check": marks, "edit": [{k: one[k] for k in one if k != "image"} for one in lists]}
    losses = [step["loss"] for step in read_json(RESULTS / "iter1/training.json")["steps"]]
    return {stage: value_digest(made)[:12] for stage, made in found.items()}, losses


def test_the_results_are_those_of_their_versions_also_through_snakemake_and_export(config):
    """If the output changed, raise the stage's number in VERSIONS and add it to versions.json."""
    run_here(config)
    found, losses = outputs()
    assert found == {stage: GOLDEN[f"{stage} {VERSIONS[stage]}"] for stage in found}
    assert losses == pytest.approx(GOLDEN[f"train {VERSIONS['train']}"]["checklist"], rel=1e-3)

    for stage in ("check", "edit"):
        Path("store", stage).rename(stage)
    done = snakemake(Path(), config)
    assert rules_run(done).keys() >= {"check", "edit"} and outputs()[0] == found

    main(["export", str(RESULTS), "my-model"])
    card = Path("my-model/README.md").read_text()
    assert "tuned with Checklist" in card and "checklist.heading" in card


def test_shards_change_nothing_and_a_glance_goes_on_from_its_start(config, monkeypatch):
    monkeypatch.setattr("apasi.plan.model_jobs.WORK_A_SHARD", 1)
    plan, view = run_here(changed(config, "execution", shards=3, store_features=False))
    assert [s.hints["shards"] for s in plan.specs.values() if s.stage == "check"] == [3]
    assert outputs()[0] == {stage: GOLDEN[f"{stage} {VERSIONS[stage]}"] for stage in outputs()[0]}

    roles, model = view.settings["runs"]["base"]["iterations"][1], Model.load(Path(config["model"]))
    glance = read_jsonl(Path(roles["glance"], "descriptions.jsonl"))[0]
    start = "In this image I can see"
    ids = oracles.generated(model, Request(glance["prompt"], photo_of(glance), 40, start))
    assert glance["text"] == model.decode(model.answer_ids(start, False) + ids).strip()


def test_the_edited_answers_are_scored_and_the_report_marks_the_doubts(config, monkeypatch):
    monkeypatch.setattr("apasi.check.outcome.FEWEST", 5)  # there are only five test photos
    config = changed(config, "inject", rates=[]) | {"recipe": "apasi"}
    run_here(changed(config, "evaluate", self_check=True))
    plain, edited = (read_jsonl(RESULTS / f"iter0/{n}.jsonl") for n in ("chair", "chair-checked"))
    checked = read_jsonl(RESULTS / "iter0/chair-checked.doubts.jsonl")
    assert [one["original"] for one in checked] == [one["text"] for one in plain]
    denied = [{name["object"] for name in one["named"] if name["denied"]} for one in checked]
    assert any(denied) and any(one["objects"] for one in edited)
    for before, after, doubts in zip(plain, edited, denied, strict=True):
        assert doubts <= set(before["objects"]) and not doubts & set(after["objects"])
        assert doubts or before["text"] == after["text"]
    with Path("results/tiny/scores.csv").open() as file:
        assert {row["benchmark"] for row in csv.DictReader(file)} == {"chair", "chair-checked"}
    page = Path("results/tiny/report.html").read_text()
    assert page.count("Doubtful: ") == sum(map(bool, denied))
    assert "chair-checked: These are not" in Path("results/tiny/scores.notes.txt").read_text()


def keys(config):
    return {spec.key: spec.stage for spec in planned(config)[0].specs.values()}


AFTER = {"train": 1, "answer": 1, "score": 1, "view": 1}
CHECKING = {"describe": 1, "graph": 1, "check": 1}


@pytest.mark.parametrize(
    ("section", "settings", "reruns"),
    [
        ("checklist", {"penalty": 5}, AFTER),
        ("checklist", {"heading": "I see:"}, AFTER | {"edit": 1}),
        ("checklist", {"questions": ["Why?"]}, AFTER | {"describe": 1, "edit": 1}),
        ("checklist", {"glance": "I see"}, AFTER | CHECKING | {"edit": 1}),
        ("train", {"beta": 0.5}, {"view": 1}),
    ],
)
def test_a_setting_reruns_only_what_depends_on_it(config, section, settings, reruns):
    before = keys(config)
    after = keys(changed(config, section, **settings))
    assert Counter(stage for key, stage in after.items() if key not in before) == reruns


def test_chairs_vocabulary_does_not_reach_training(config):
    study = shipped("coco-small") | {"runs": {"base": {"recipe": "checklist"}}}
    other = changed(study, "evaluate", chair={"vocabulary": "common", "normaliser": "inflect"})
    trained = [[key for key, stage in keys(c).items() if stage == "train"] for c in (study, other)]
    assert trained[0] == trained[1] != []


def test_the_extra_run_takes_nothing_of_dpo_from_base(config):
    base = {"inject": {"templates": ["A {}"]}, "train": {"engine": "trl", "lr": 1e-7}}
    study = load_study(config | {"recipe": "apasi", "runs": {"base": base}}, Path("tiny.yaml"))
    assert study.experiment("checklist")["checklist"]["train"]["lr"] == 3e-4
    plan, _ = planned(study.config, "checklist")
    assert sum(spec.stage == "edit" for spec in plan.specs.values()) == 1


def test_checklist_is_never_shown_as_the_papers_method(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = shipped("paper") | {"runs": {"base": {"recipe": "checklist"}}}
    assert not planned(study)[1].settings["runs"]["base"]["comparable"]
    with pytest.raises(UserError, match="table1 would show the run base as `recipe: apasi`"):
        planned(study, "table1")


def test_a_manifests_own_question_is_not_taught_a_list(config):
    photos = sorted(Path("my mirror/coco/images").iterdir())
    rows = [f"{path},Is it day?,{'test' if n < 2 else ''}" for n, path in enumerate(photos)]
    Path("list.csv").write_text("\n".join(["image,prompt,split", *rows]))
    own = config | {"data": {"images": "list.csv", "copies": "equal", "prompts": ["Go on."]}}
    for spec in planned(own)[0].unfinished():
        if spec.stage in ("photos", "features", "describe"):
            run_jobs(spec)
    asked = {r["prompt"] for f in Path("store/describe").glob("*/desc*") for r in read_jsonl(f)}
    assert "Go on." in asked and "Is it day?" not in asked


@pytest.mark.parametrize(
    ("section", "settings", "message"),
    [
        ("inject", {"rates": [0.4, 0.2]}, "`inject.rates` with several iterations is for DPO"),
        ("train", {"engine": "trl"}, "`train.engine: trl` is for DPO"),
        ("checklist", {"heading": " "}, "checklist.heading"),
    ],
)
def test_a_setting_that_cannot_apply_is_refused_before_any_job(config, section, settings, message):
    with pytest.raises(UserError, match=message):
        planned(changed(config, section, **settings))


def test_gvf_has_no_self_check(config):
    with pytest.raises(UserError, match="needs the `objects` of `method: apasi`"):
        planned(changed(shipped("gvf-small"), "evaluate", self_check=True))


def test_a_vocabulary_that_finds_nothing_is_named(config):
    Path("words.txt").write_text("zeppelin\nwalrus\n")
    with pytest.raises(UserError, match=r"confirmed no object in any of the 12 .*vocabulary"):
        run_here(changed(config, "objects", vocabulary="words.txt"))
