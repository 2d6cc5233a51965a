"""A local run that is killed again and again, or runs out of disk."""

import os
import random
import shutil
import signal
import subprocess
import time
from contextlib import chdir, suppress
from pathlib import Path

import pytest

from apasi.records.files import read_json
from machines import wait_for
from studies import changed, local_command, make_mirror, run_here, tiny_config, write_study

RESULTS = Path("results/tiny")
KILLS = {"photos": 1, "features": 2, "describe": 3, "graph": 1, "inject": 3, "train": 6}
KILLS |= {"answer": 2, "score": 1, "view": 1}
# The files that show a stage past its imports and at work. The others start at once.
SIGNS = {"features": "from-*", "train": "work/[c.]*"}
SIGNS |= dict.fromkeys(["describe", "inject", "answer"], "work/*.journal")
LONGEST_DELAY = {"describe": 0.06, "inject": 0.02, "train": 0.15}


@pytest.fixture(scope="module")
def config(model_folders):
    config = changed(tiny_config(model_folders["smolvlm"]), "inject", rates=[0.4])
    config = changed(config, "train", epochs=10, lr=3e-4)
    return changed(config, "execution", slots=1, checkpoint_minutes=0)


@pytest.fixture
def study(config, tmp_path):
    make_mirror(tmp_path / "study/my mirror")
    write_study(tmp_path / "study", config)
    return tmp_path / "study"


def outcome(folder):
    files = ["scores.csv", "base/iter1/pairs.jsonl", "base/iter1/chair.jsonl"]
    steps = read_json(folder / RESULTS / "base/iter1/training.json")["steps"]
    return [(folder / RESULTS / name).read_text() for name in files], [s["loss"] for s in steps]


def outcome_of_rerun(study, config, copy):
    shutil.copytree(study, copy, symlinks=True)
    with chdir(copy):
        run_here(config)
    return outcome(copy)


def assert_same(found, expected):
    assert found[0] == expected[0]
    assert found[1] == pytest.approx(expected[1], abs=1e-5)


def kill_at_work(study, stage, rng):
    def signs():
        with suppress(FileNotFoundError):  # a file was renamed meanwhile
            paths = study.glob(f"store/{stage}/*/{SIGNS.get(stage, '*')}")
            return {(path, path.stat().st_mtime_ns) for path in paths if path.stat().st_size}
        return set()

    before, until = signs(), ["--until", stage] * (stage != "view")
    run = subprocess.Popen(local_command(*until), cwd=study, process_group=0)
    wait_for(lambda: signs() - before or run.poll() is not None, pause=0.002)
    time.sleep(rng.uniform(0, LONGEST_DELAY.get(stage, 0.005)))
    assert run.poll() is None
    os.killpg(run.pid, rng.choice([signal.SIGTERM, signal.SIGKILL]))
    run.wait(60)


def test_twenty_kills_change_no_result(study, config, tmp_path):
    """After each, a copy is run to its end in this process, and the study goes on to the next."""
    expected = outcome_of_rerun(study, config, tmp_path / "unbroken")
    rng = random.Random(0)
    stages = [stage for stage, count in KILLS.items() for _ in range(count)]
    for number, stage in enumerate(stages):
        if stage not in LONGEST_DELAY:  # too short to be killed twice otherwise
            for folder in study.glob(f"store/{stage}/*"):
                shutil.rmtree(folder)
        kill_at_work(study, stage, rng)
        assert_same(outcome_of_rerun(study, config, tmp_path / str(number)), expected)

    assert subprocess.run(local_command(), cwd=study).returncode == 0
    assert_same(outcome(study), expected)
    assert not [*study.glob("store/*/*/work"), *study.glob("store/*/*/.*.part")]
    for stage in LONGEST_DELAY:
        processes = read_json(study / RESULTS / f"base/iter1/{stage}.provenance.json")["processes"]
        assert [process["finished"] for process in processes] == [False] * KILLS[stage] + [True]


def finished_but_for_training(study, config):
    with chdir(study):
        plan, _ = run_here(config)
    expected = outcome(study)
    [train] = [spec for spec in plan.specs.values() if spec.stage == "train"]
    shutil.rmtree(study / train.folder)
    return train, expected


def test_a_job_that_outlives_snakemake_is_waited_for(study, config):
    train, expected = finished_but_for_training(study, config)
    first = subprocess.Popen(local_command(), cwd=study)
    wait_for((study / train.work).exists)
    rival = subprocess.run(local_command(), cwd=study, capture_output=True, text=True)
    assert "Another Snakemake is alive" in rival.stderr
    first.kill()
    first.wait()
    second = subprocess.run(local_command(), cwd=study, capture_output=True, text=True)
    assert f"a process that writes {train.folder}" in second.stderr
    assert "rule train" not in second.stderr
    assert_same(outcome(study), expected)


def test_a_full_disk_is_named_and_leaves_nothing_half_written(study, config, tmp_path):
    train, expected = finished_but_for_training(study, config)
    (study / train.folder).mkdir()
    # Room for the job's notes, and not for a checkpoint. The mount ends with the shell.
    small_disk = (
        f'mount -t tmpfs -o size=48k none {train.folder} && ! "$@" && cp -r {train.folder} left'
    )
    command = ["unshare", "-rm", "sh", "-c", small_disk, "sh", *local_command()]
    done = subprocess.run(command, cwd=study, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "No space left on device. Free some space" in done.stderr
    assert "Traceback" not in done.stderr
    left = {path.suffix or path.name for path in (study / "left").rglob("*")}
    assert left == {"work", ".json", ".journal"}
    shutil.copytree(study / "left", study / train.folder, dirs_exist_ok=True)
    assert_same(outcome_of_rerun(study, config, tmp_path / "rerun"), expected)
