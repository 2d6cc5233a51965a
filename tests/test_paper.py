"""The `paper` study on tiny models, with stand-ins for its data in the official formats."""

import csv
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import openpyxl
import pytest
import yaml

import oracles
import servers
import standin_data
import tiny
from apasi import benchmarks, jobs
from apasi.benchmarks import amber, llava_bench, mme, mmvet
from apasi.cluster.checks import Unsure, storage
from apasi.cluster.checks.judge import judges
from apasi.cluster.launch import PAPER, Launch
from apasi.engine.generation import Request
from apasi.engine.model import Model
from apasi.errors import UserError
from apasi.plan import sources
from apasi.records.files import file_digest, read_json, read_jsonl, write_text
from apasi.records.photos import Photo, read_photos
from apasi.records.source import COCO, Packed
from apasi.report.table import as_text
from studies import (
    NO_NLTK,
    changed,
    planned,
    rules_run,
    run_here,
    snakemake,
    tiny_paper,
    write_study,
)

MIRROR, RESULTS = Path("mirror"), Path("results/tiny")
PUBLISHED = ["amber", "pope", "mmbench", "mmbench-test", "mmvet", "llava-bench", "mme"]
HEADLINES = {"chair": "chair_s", "amber": "f1", "pope": "f1", "pope-describe": "f1"}
HEADLINES |= {"mmbench": "accuracy", "mme": "perception", "mmvet": "score", "llava-bench": "score"}


@pytest.fixture
def paper(model_folders, tmp_path, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.chdir(tmp_path)
    return tiny_paper(model_folders["llava"], standin_data.make(MIRROR))


@pytest.fixture
def small(paper):
    """One run, which needs no NLTK data."""
    chair = NO_NLTK | {"max_new_tokens": 6}
    config = changed(paper, "evaluate", benchmarks=["chair"], chair=chair)
    return config | {"objects": NO_NLTK, "runs": {"base": {"inject": {"rates": [0.4]}}}}


def scores():
    with (RESULTS / "scores.csv").open() as file:
        rows = list(csv.DictReader(file))
    return {(r["run"], int(r["iteration"]), r["benchmark"], r["metric"]): r["value"] for r in rows}


@pytest.mark.parametrize("family", ["llava-next", "qwen2-vl"])
def test_the_whole_main_table(family, paper, model_folders, nltk_data):
    """LLaVA-1.5's is part of `everything`, in test_report.py."""
    config = paper | {"model": str(model_folders[family]), "paths": {"nltk_data": str(nltk_data)}}
    with servers.judge(servers.mark) as judge:
        run_here(config | {"judge": {"model": "gpt", "url": judge.url}})
    found = scores()
    models = [("base", 0), ("base", 1), ("iacl", 3), ("scaled", 1)]
    for model in models:
        for benchmark, metric in HEADLINES.items():
            assert 0 <= float(found[*model, benchmark, metric]) <= 2000
            assert float(found[*model, benchmark, "n_cut_off"]) >= 0
        assert found[*model, "mmvet", "score"] == "50.0"
        assert found[*model, "llava-bench", "score/conv"] == "75.0"
        assert found[*model, "mmvet", "judge"] == "gpt (gpt-0613)"
        assert found[*model, "mmbench-test", "accuracy"] == "not submitted"

    engine = Model.load(model_folders[family])
    for benchmark in ("pope", "mmbench", "mmvet"):
        for row in read_jsonl(RESULTS / f"base/iter0/{benchmark}.jsonl")[:4]:
            photo = Photo(row["photo"], row["image"], file_digest(Path(row["image"])))
            ids = oracles.generated(engine, Request(row["prompt"], photo, 6))
            assert row["text"] == engine.decode(ids).strip()
    overlap = [read_json(RESULTS / run / "iter0/overlap.json") for run in ("base", "scaled")]
    assert [[o[name]["also_trained_on"] for name in ("chair", "pope", "mme")] for o in overlap] == [
        [1, 0, 0],
        [2, 1, 0],
    ]
    assert "In scaled: 2 of its 3 photos are among the 11 training" in as_text(RESULTS)


def test_a_judge_or_a_servers_score_added_later_reruns_no_model(small):
    config = changed(small, "evaluate", benchmarks=["mmvet", "mmbench", "mmbench-test"])
    config = changed(config, "execution", shards=2)
    run_here(config)
    assert scores()["base", 1, "mmvet", "score"] == "not judged"
    page = (RESULTS / "report.html").read_text()
    assert "not judged" in page and "opera_greedy.jsonl, mmbench/MMBench_DEV_EN_V11.tsv" in page
    with pytest.raises(Unsure, match='mmvet will be "not judged"'):
        judges(Launch(changed(config, "describe", max_new_tokens=9), [PAPER], in_image=False))

    [sheet] = (RESULTS / "base/iter0").glob("*.xlsx")
    header, *rows = openpyxl.load_workbook(sheet).active.iter_rows()
    assert [cell.value for cell in header][:7] == ["index", "question", *"ABCD", "prediction"]
    assert [row[0].value for row in rows] == [7, 1000007, 9, 1000009, 2000009]
    assert (rows[0][3].value, rows[0][3].data_type) == ("=1+1", "s")
    entered = config["evaluate"]["mmbench-test"] | {"server_scores": {sheet.stem: 66.7}}
    config = changed(config, "evaluate", **{"mmbench-test": entered})
    shutil.rmtree("store/overlap")
    with servers.judge(servers.mark) as judge:
        config["judge"] = {"model": "gpt", "url": judge.url}
        assert judges(Launch(config, [PAPER], in_image=False)) == "gpt answers."
        done = snakemake(Path(), config)
    assert rules_run(done) == {"score": 6, "overlap": 1, "view": 1}
    found = scores()
    assert [found["base", t, "mmbench-test", "accuracy"] for t in (0, 1)] == [
        "66.7",
        "not submitted",
    ]
    assert found["base", 1, "mmvet", "score"] == "50.0"
    config["judge"]["url"] = "http://127.0.0.1:1"
    assert not planned(config)[0].unfinished()


def test_a_missing_key_stops_the_run_before_any_job(small):
    config = changed(small, "evaluate", benchmarks=["mmvet"])
    judge = {"model": "gpt", "url": "http://127.0.0.1:1", "key_variable": "A_KEY_THAT_IS_NOT_SET"}
    done = snakemake(Path(), config | {"judge": judge})
    assert done.returncode == 1 and "A_KEY_THAT_IS_NOT_SET, which is not set" in done.stdout
    assert not list(Path("store").glob("*/*/done"))


def test_the_untuned_model_alone_is_scored_on_a_studys_own_photos(small):
    run_here(
        changed(small, "evaluate", benchmarks=["pope-style"])
        | {"runs": {"untuned": {"inject": {"rates": []}}}}
    )
    assert {key[:3] for key in scores()} == {("untuned", 0, "pope-style")}
    assert "Not the official POPE set" in as_text(RESULTS)
    assert "Not the official POPE set" in (RESULTS / "report.html").read_text()


def test_a_benchmarks_setting_reruns_only_its_own_answers(small, tmp_path_factory):
    config = changed(small, "evaluate", benchmarks=["pope", "pope-describe", "pope-style", "mme"])
    before = planned(config)[0].specs

    def new(name, **settings):
        edited = changed(config, "evaluate", **{name: config["evaluate"].get(name, {}) | settings})
        return sorted(s.stage for key, s in planned(edited)[0].specs.items() if key not in before)

    assert new("pope", suffix=" Yes or no?") == ["answer"] * 2 + ["score"] * 2 + ["view"]
    assert new("pope-style", parser="apasi") == ["score"] * 2 + ["view"]
    task = MIRROR / "mme/images/MME_Benchmark/existence"
    task.symlink_to(task.rename("linked").resolve())
    assert new("mme") == []
    outside = tmp_path_factory.mktemp("outside").resolve()
    (task / "more").symlink_to(outside)
    launch = Launch(config, [PAPER], in_image=False)
    launch.plan.write()
    assert any(outside.is_relative_to(folder) for folder in launch.binds)
    tiny.save_photo(task / "1.jpg", 7)
    assert new("mme") == ["answer"] * 2 + ["overlap", "photos"] + ["score"] * 2 + ["view"]


def test_shards_change_no_answer_and_equal_questions_are_asked_once(small, monkeypatch):
    monkeypatch.setattr("apasi.plan.model_jobs.WORK_A_SHARD", 1)
    config = changed(small, "evaluate", benchmarks=["pope"])
    plan, _ = run_here(changed(config, "execution", shards=3))
    spec = next(spec for spec in plan.specs.values() if spec.stage == "answer")
    sharded = read_jsonl(spec.folder / "answers.jsonl")
    shutil.rmtree(spec.folder)
    jobs.run_shard(spec, 0, 1)
    assert (len(sharded), len(read_jsonl(next(spec.work.glob("*.journal"))))) == (12, 8)
    jobs.gather(spec, 1)
    assert read_jsonl(spec.folder / "answers.jsonl") == sharded


def test_the_photo_stays_where_detail_23k_has_it_and_povid_and_v3det_join_in(small, model_folders):
    config = changed(small, "data", extra_pairs="povid")
    config = changed(changed(config, "objects", vocabulary="v3det"), "train", batch=1)
    run_here(config)
    model, folder = Model.load(model_folders["llava"]), RESULTS / "base/iter1"
    for row in read_jsonl(folder / "descriptions.jsonl")[:2]:
        photo = Photo(row["id"], row["image"], file_digest(Path(row["image"])))
        request = Request(row["prompt"], photo, 40, image_last=row["prompt"] == "Tell me.")
        assert row["text"] == model.decode(oracles.generated(model, request)).strip()
    assert read_json(folder / "graph.json")["dog"]["synonyms"] == ["dog"]
    steps = read_json(folder / "training.json")["steps"]
    assert len(steps) == len(read_jsonl(folder / "pairs.jsonl")) + 2


def test_each_iteration_describes_with_the_last_ones_model_at_its_own_rate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plan, view = planned(yaml.safe_load(PAPER.read_text()))
    made, adapter = [], None
    for results in view.settings["runs"]["iacl"]["iterations"][1:]:
        specs = {role: plan.specs[Path(folder).name] for role, folder in results.items()}
        assert all(specs[role].inputs.get("adapter") == adapter for role in ("describe", "inject"))
        adapter = specs["train"].output("adapter")
        made.append(specs["inject"].settings["rate"])
    assert made == [0.6, 0.4, 0.2]


def photo_sets(config):
    """The photos and questions of each set, fetched as a run would."""
    plan, _ = planned(config)
    for spec in plan.unfinished():
        if spec.stage in ("fetch", "photos", "questions"):
            jobs.run(spec)
    return [
        [replace(photo, image="") for photo in read_photos(spec.folder / "photos.jsonl")]
        if spec.stage == "photos"
        else read_jsonl(spec.folder / "questions.jsonl")
        for spec in plan.specs.values()
        if spec.stage in ("photos", "questions")
    ]


def test_chairs_photos_are_the_listed_ones_whatever_the_seed(small, tmp_path, monkeypatch):
    first = photo_sets(small)[1]
    assert [photo.id for photo in first] == ["8", "15", "16"]
    shutil.rmtree("store")
    assert photo_sets(changed(small, "data", seed=3) | {"seed": 4})[1] == first
    [done] = [d for d in map(read_json, Path("store").glob("photos/*/done")) if "opera" in str(d)]
    assert done["inputs"]["list"] == file_digest(MIRROR / "chair/opera_greedy.jsonl")
    shutil.rmtree("store")
    (MIRROR / "coco/val2014" / standin_data.TESTED[1]).unlink()
    named = pytest.raises(UserError, match=f"put coco/val2014/{standin_data.TESTED[1]} in")
    with servers.publishers(tmp_path / "served", monkeypatch), named:
        photo_sets(small)


def test_the_paper_refuses_a_file_that_is_not_the_official_one(paper):
    write_text(MIRROR / "chair/opera_500_image_ids.txt", "8\n15\n")
    for name in ("chair/opera_500_image_ids.txt", "chair/opera_greedy.jsonl", "chair/synonyms.txt"):
        with pytest.raises(UserError, match=f"is not the official {name}.*`official: false`"):
            planned(paper | {"official": yaml.safe_load(PAPER.read_text())["official"]})
        (MIRROR / name).unlink()


def test_the_real_files_take_the_keys_of_their_downloads(shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = changed(
        yaml.safe_load(PAPER.read_text()), "evaluate", benchmarks=["amber", "pope", "mme"]
    )
    keys = [
        {
            key
            for key, spec in planned(study)[0].specs.items()
            if spec.stage == "answer" and "adapter" not in spec.inputs
        }
        for study in (config, config | {"mirror": str(shared / "data")})
    ]
    assert keys[0] == keys[1] and len(keys[0]) == 4


def test_published_photos_that_move_within_the_mirror_are_found_again(small):
    config = changed(small, "evaluate", benchmarks=["mmvet"]) | {"official": True}
    config = changed(config, "data", source="demo")
    photo_sets(config)
    (MIRROR / "mmvet/images").rename("moved")
    (MIRROR / "mmvet/images").mkdir()
    Path("moved").rename(MIRROR / "mmvet/images/deeper")
    assert Counter(spec.stage for spec in planned(config)[0].unfinished())["photos"] == 1


def test_paths_come_before_the_mirror_and_a_misspelt_one_is_named(small, caplog):
    config = changed(small, "evaluate", benchmarks=["mmvet"])
    expected = photo_sets(config)
    shutil.rmtree("store")
    (MIRROR / "mmvet/images").rename("elsewhere")
    (MIRROR / "coco").rename("my coco")
    tiny.save_photo(MIRROR / "mmvet/images/v1_0.png", 0)
    paths = {"mmvet/images/": "elsewhere", "coco": "my coco", "coco/train2107": "."}
    assert photo_sets(config | {"paths": paths}) == expected
    assert (
        "coco/train2107, which this study does not read. Did you mean coco/train2017?"
        in caplog.text
    )
    with pytest.raises(
        UserError, match=r"mirror/mmvet/images lacks 1 of the 2 photos, such as v1_1.png"
    ):
        photo_sets(config | {"paths": {"coco": "my coco"}})
    with pytest.raises(UserError, match=r"lost does not exist. Correct coco in `paths`"):
        planned(config | {"paths": {"coco": "lost"}})


@pytest.fixture
def published(small, tmp_path, monkeypatch):
    """The stand-ins as their publishers have them, and a study with no mirror."""
    file = sources.file
    monkeypatch.setattr(sources, "file", lambda plan, s: file(plan, replace(s, checksum=None)))
    config = changed(small, "data", source="si-130k", extra_pairs="povid")
    config = changed(config, "evaluate", benchmarks=["chair", *PUBLISHED])
    with servers.publishers(tmp_path / "served", monkeypatch) as server:
        loose = [sources.DETAIL, sources.POVID, sources.OPERA_LOG]
        for name in PUBLISHED:
            benchmark = benchmarks.load(name, {"version": "1.1"})
            loose += (benchmark.question_files() | benchmark.scoring_files(False)).values()
        for source in (source for source in loose if not isinstance(source, Packed)):
            shutil.copy(MIRROR / source.name, server.path(source.url))
        folders = {
            f"coco/{part}": f"{COCO}/{part}" for part in ("train2017", "train2014", "val2014")
        }
        for name, url in (folders | {"llava_bench/images": f"{llava_bench.DATA}/images"}).items():
            shutil.copytree(MIRROR / name, server.path(url))
        shutil.copytree(MIRROR / "mme/questions", "tool/eval_tool/Your_Results")
        annotations = f"{COCO}/annotations/annotations_trainval2014.zip"
        archives = {
            amber.IMAGES.url: (MIRROR / "amber/images", "."),
            mmvet.ARCHIVE.url: (MIRROR, "mmvet"),
            mme.IMAGES.url: (MIRROR / "mme/images", "."),
            mme.TOOL.url: ("tool", "."),
            sources.VISUAL_GENOME_IDS.archive.url: (MIRROR / "vg", "."),
            annotations: (MIRROR / "coco", "annotations"),
        } | {url: (MIRROR / "vg", part) for part, (url, _) in sources.VISUAL_GENOME.items()}
        for url, (folder, inside) in archives.items():
            standin_data.zipped(folder, server.path(url), inside)
        monkeypatch.setitem(sources.COCO_ANNOTATIONS, 2014, file_digest(server.path(annotations)))
        monkeypatch.setattr(sources, "language_data", lambda *_: {})
        yield config | {"mirror": None}, server


def test_downloads_and_a_mirror_give_the_same_photos_and_questions(published):
    config, server = published
    downloaded = photo_sets(config)
    assert [photo.id for photo in downloaded[0]][-2:] == ["vg-30", "vg-31"]
    asked = [(photo.prompt, photo.image_last) for photo in downloaded[0]]
    assert asked == [("What is it?", False), ("Tell me.", True)] * 5 + [(None, False)] * 2
    assert sorted(path.name for path in Path("store").rglob("AMBER*")) == [
        "AMBER_0.jpg",
        "AMBER_1.jpg",
    ]
    assert not list(Path("store/photos").rglob("*.zip"))
    for folder in ("store", server.root):
        shutil.rmtree(folder)
    assert photo_sets(config | {"mirror": str(MIRROR)}) == downloaded


def test_a_set_that_must_be_got_by_hand_says_what_and_where(published):
    config, server = published
    archive = server.path(amber.IMAGES.url).rename("images.zip")
    with pytest.raises(
        UserError, match=r"by hand from https://drive.google.com/.*amber/images.zip"
    ):
        photo_sets(config)
    photo_sets(config | {"paths": {"amber/images.zip": str(archive)}})


def test_the_doctor_names_what_cannot_be_downloaded(published, monkeypatch):
    config, server = published
    write_study(Path(), config)
    tiny.save_photo(server.path(sources.coco_photos(1)[0]), 0)
    launch = Launch(config, [Path("tiny.yaml")], in_image=False)
    assert storage.data(launch) == "All 22 sources to download answer."
    server.path(sources.DETAIL.url).unlink()
    with pytest.raises(UserError, match=r"detail_23k.json: HTTP 404\nCheck the network"):
        storage.data(launch)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: type("Usage", (), {"free": 2e9}))
    with pytest.raises(UserError, match=r"has 2.0 free. Set `scratch`"):
        storage.disk(launch)
