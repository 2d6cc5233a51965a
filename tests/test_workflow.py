"""One real run through Snakemake, and what each change then reruns."""

import csv
import math
import os
import shutil

import pytest

import tiny
from apasi.records.files import read_json, read_jsonl
from studies import changed, make_mirror, rules_run, snakemake, tiny_config

FROM_TRAINING = {"train": 2, "describe": 1, "graph": 1, "inject": 1}
FROM_TRAINING |= {"answer": 2, "score": 2, "view": 1}
FROM_INJECTION = FROM_TRAINING | {"inject": 2}
FROM_DESCRIBING = FROM_INJECTION | {"describe": 2, "graph": 2}


@pytest.fixture(scope="module")
def config(model_folders):
    return tiny_config(model_folders["smolvlm"])


@pytest.fixture(scope="module")
def finished(config, tmp_path_factory):
    folder = tmp_path_factory.mktemp("a study")
    make_mirror(folder / "my mirror")
    done = snakemake(folder, config)
    everything = FROM_DESCRIBING | {"photos": 2, "features": 2, "answer": 3, "score": 3}
    assert rules_run(done) == everything
    return folder


@pytest.fixture
def study(finished, tmp_path):
    """A copy in another place, which a test may change."""
    return shutil.copytree(finished, tmp_path / "copy", symlinks=True)


def test_the_results_are_where_the_contract_puts_them(finished):
    results = finished / "results/tiny"
    with (results / "scores.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == ["run", "iteration", "benchmark", "metric", "value", "low", "high", "n"]
    assert [row["iteration"] for row in rows if row["metric"] == "chair_i"] == ["0", "1", "2"]
    assert all(float(r["low"]) <= float(r["value"]) <= float(r["high"]) for r in rows)
    for iteration in (1, 2):
        folder = results / "base" / f"iter{iteration}"
        pairs, discarded = (read_jsonl(folder / f"{name}.jsonl") for name in ("pairs", "discarded"))
        assert list(pairs[0])[:5] == ["id", "image", "prompt", "chosen", "rejected"]
        assert (finished / pairs[0]["image"]).is_file()
        assert len(pairs) + len(discarded) == len(read_jsonl(folder / "descriptions.jsonl")) == 12
        assert read_json(folder / "graph.json")
        assert read_json(folder / "adapter/adapter_config.json")["r"] == 2 * iteration
        first_step = read_json(folder / "training.json")["steps"][0]
        assert first_step["loss"] == pytest.approx(math.log(2), abs=1e-5)


def test_every_job_left_a_log_and_a_benchmark(finished):
    logs, benchmarks = (
        {(path.parent.name, path.stem) for path in (finished / "store" / kind).glob("*/*")}
        for kind in ("logs", "benchmarks")
    )
    results = {(path.parents[1].name, path.parent.name) for path in finished.glob("store/*/*/done")}
    assert results < logs == benchmarks


def test_a_models_text_stays_text_in_the_report(finished):
    page = (finished / "results/tiny/report.html").read_text()
    assert "Say &lt;script&gt;it" in page
    assert page.count("<script") == 1  # its own, which filters the pairs
    assert page.count('<span class="injected">') > 1


@pytest.mark.parametrize(
    ("section", "settings", "reruns"),
    [
        ("train", {}, {}),
        ("train", {"lr": "3e-3", "beta": 0.1}, {}),
        ("execution", {"shards": 3, "minutes": 5, "slots": 2, "micro_batch": 1}, {}),
        ("execution", {"store_features": False}, {}),
        ("train", {"lr": 1e-3}, FROM_TRAINING),
        ("inject", {"rates": [0.5, 0.3]}, FROM_INJECTION),
        (
            "inject",
            {"rates": [0.4, 0.2]},
            {"inject": 1, "train": 1, "answer": 1, "score": 1, "view": 1},
        ),
        ("inject", {"rates": [0.4]}, {"view": 1}),
        ("describe", {"max_new_tokens": 41}, FROM_DESCRIBING),
        (
            "evaluate",
            {"splits": ["dev", "test"]},
            {"photos": 1, "features": 1, "answer": 3, "score": 3, "view": 1},
        ),
    ],
)
def test_a_setting_reruns_what_depends_on_it(study, config, section, settings, reruns):
    assert rules_run(snakemake(study, changed(config, section, **settings), "-n")) == reruns


def test_a_new_seed_keeps_the_first_descriptions(study, config):
    assert rules_run(snakemake(study, config, "-n", "--config", "seed=1")) == FROM_INJECTION


@pytest.mark.parametrize(
    ("photo", "reruns"),
    [
        (1, FROM_DESCRIBING | {"photos": 1, "features": 1}),
        (15, {"photos": 1, "features": 1, "answer": 3, "score": 3, "view": 1}),
    ],
)
def test_an_edited_photo_reruns_its_dependants(study, config, photo, reruns):
    tiny.save_photo(study / f"my mirror/coco/images/{photo:012}.jpg", seed=99)
    assert rules_run(snakemake(study, config, "-n")) == reruns


def test_edited_labels_rerun_the_scores_alone(study, config):
    (study / "my mirror/coco/captions.json").write_text('{"annotations": []}')
    assert rules_run(snakemake(study, config)) == {"score": 3, "view": 1}


def test_touching_moving_and_purging_rerun_nothing(study, config):
    for path in sorted(study.glob("[ms]*/**/*"), reverse=True):  # the mirror and the store
        os.utime(path, follow_symlinks=False)
    for cache in ("store/features", "store/photos", "store/launches", ".snakemake"):
        shutil.rmtree(study / cache)
    (study / "my mirror").rename(study / "moved")
    assert rules_run(snakemake(study, config | {"mirror": "moved"})) == {}
    assert "rule photos" not in snakemake(study, config | {"mirror": "moved"}, "downloads").stdout


def test_the_view_follows_a_setting_there_and_back(study, config):
    scores, notes = study / "results/tiny/scores.csv", study / "results/tiny/base/iter2/notes.txt"
    before = scores.read_text()
    notes.write_text("mine")
    assert rules_run(snakemake(study, changed(config, "inject", rates=[0.4]))) == {"view": 1}
    assert "base,2," not in scores.read_text()
    assert list(notes.parent.iterdir()) == [notes]
    assert rules_run(snakemake(study, config)) == {"view": 1}
    assert scores.read_text() == before
    for lost in (scores, study / "results/tiny/base/iter1/adapter"):
        lost.unlink()
        assert rules_run(snakemake(study, config)) == {"view": 1}
        assert lost.exists()
    shutil.rmtree(study / "store/answer")
    assert rules_run(snakemake(study, config, "-n")) == {"answer": 3, "view": 1}


def test_deleting_a_stage_redoes_it_and_shards_change_nothing(study, config):
    files = [study / "results/tiny/base/iter2" / n for n in ("descriptions.jsonl", "pairs.jsonl")]
    before = [file.read_text() for file in files]
    for file in files:
        shutil.rmtree(file.resolve().parent)
    done = snakemake(study, changed(config, "execution", shards=2))
    assert rules_run(done) == {"describe": 2, "inject": 2, "view": 1}
    assert [file.read_text() for file in files] == before


def test_a_run_with_no_pair_stops_says_why_and_leaves_no_old_scores(study, config):
    done = snakemake(study, changed(config, "inject", rates=[0.01]))
    assert done.returncode == 1
    assert "No pair survived in iteration 1 at rate 0.01" in done.stdout
    assert "rounds to zero; raise `inject.rates`" in done.stdout
    assert not (study / "results/tiny/scores.csv").exists()


def test_a_misspelt_key_stops_before_any_job(tmp_path, config):
    done = snakemake(tmp_path, changed(config, "train", epoch=1))
    assert done.returncode == 1
    assert "Did you mean `train.epochs`?" in done.stdout
    assert "Traceback" not in done.stdout
