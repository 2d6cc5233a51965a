"""`snakemake --profile slurm`, as shipped, on a real SLURM and in a real image."""

import re
import shutil
import site
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

import servers
import standin_data
from apasi import WORKFLOW
from apasi.records.files import file_digest, read_json, read_jsonl
from machines import cancel_all_jobs, output, wait_for
from studies import changed, make_mirror, run_here, tiny_config, write_study

QUICK_POLLS = ["--slurm-init-seconds-before-status-checks=1", "--seconds-between-status-checks=1"]
RESULTS = Path("results/tiny/base/iter1")


@pytest.fixture(scope="module")
def place(slurm, base, model_folders, tmp_path_factory):
    """A checkout, a working folder, scratch, a model and a mirror: none inside another."""
    root = tmp_path_factory.mktemp("cluster")
    found = SimpleNamespace(checkout=root / "checkout", work=root / "my work", root=root)
    copy_checkout(found.checkout)
    make_mirror(root / "my mirror")
    # As with a subset of a shared data set, the photos are links to yet another folder.
    photos = (root / "my mirror/coco/images").rename(root / "all photos")
    (root / "my mirror/coco/images").mkdir()
    for photo in photos.iterdir():
        (root / "my mirror/coco/images" / photo.name).symlink_to(photo)
    config = tiny_config(model_folders["llava"]) | {"mirror": str(root / "my mirror")}
    found.config = changed(config, "inject", rates=[0.4])
    found.config["execution"] = {"store_features": False, "checkpoint_minutes": 0}
    found.site = {"partition": "gpu", "cpus_per_gpu": 1}
    found.site |= {"scratch": str(root / "scratch"), "base_image": str(base)}
    found.site |= {"binds": site.getsitepackages()}
    return found


def copy_checkout(folder):
    for name in ("rules", "scripts", "config", "containers", "envs", "slurm"):
        shutil.copytree(WORKFLOW / name, folder / name, dirs_exist_ok=True)
    shutil.copy(WORKFLOW / "Snakefile", folder)
    (folder / "envs/compute.txt").write_text("pip\n")  # the base borrows the real ones


def ruin(place):
    edited = [*place.checkout.rglob("*.py"), *place.checkout.rglob("*.smk")]
    edited += [place.checkout / "Snakefile", *place.checkout.rglob("*.yaml")]
    for path in [*edited, place.work / "tiny.yaml", place.work / "slurm/site.yaml"]:
        path.write_text("ruined: [")


@contextmanager
def launched(place, *options):
    """From the checkout, with --directory. Yields the process and a function for its output."""
    study = ["--directory", place.work, "--configfile", place.work / "tiny.yaml"]
    command = [sys.executable, "-m", "snakemake", "--profile", "slurm", *QUICK_POLLS, *options]
    log = place.root / "snakemake.log"
    with log.open("w") as file:
        process = subprocess.Popen([*command, *study], cwd=place.checkout, stdout=file, stderr=file)
    try:
        yield process, log.read_text
    finally:
        process.kill()
        print(
            log.read_text(),
            *(path.read_text() for path in place.work.glob(".snakemake/slurm_logs/*/*/*")),
        )


def apasi(place, *arguments):
    command = ["env", f"PYTHONPATH={place.checkout}/scripts", sys.executable, "-m", "apasi"]
    return subprocess.run(
        [*command, *arguments, "--configfile", "tiny.yaml"],
        cwd=place.work,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def unbroken(config, folder, monkeypatch):
    monkeypatch.chdir(folder)
    run_here(changed(config, "execution", zero=0, checkpoint_minutes=10))
    return folder


def losses(folder):
    return [step["loss"] for step in read_json(folder / RESULTS / "training.json")["steps"]]


def requests(slurm, rule):
    lines = (slurm / "requests").read_text().splitlines()
    return [
        line.partition("--wrap")[0].split() for line in lines if f"--comment rule_{rule}_" in line
    ]


@pytest.fixture(scope="module")
def finished(place, slurm):
    """ZeRO-3 on two ranks. Once the first job is queued, the checkout and the config are ruined."""
    write_study(
        place.work, changed(place.config, "execution", shards=2, zero=3), **place.site, train_gpus=2
    )
    with launched(place, "--retries=0") as (snakemake, log):
        wait_for(lambda: "has been submitted" in log() or snakemake.poll() is not None)
        ruin(place)
        assert snakemake.wait() == 0
    copy_checkout(place.checkout)
    return place


def test_the_cluster_gives_the_results_of_one_local_process(finished, tmp_path, monkeypatch):
    local = unbroken(finished.config, tmp_path, monkeypatch)
    for name in ("results/tiny/scores.csv", RESULTS / "pairs.jsonl", RESULTS / "chair.jsonl"):
        assert (finished.work / name).read_text() == (local / name).read_text()
    assert losses(finished.work) == pytest.approx(losses(local), abs=1e-5)


def test_only_model_jobs_are_queued_and_each_starts_once(finished, slurm):
    queued = re.findall(r"--comment rule_([a-z]+)_", (slurm / "requests").read_text())
    assert sorted(queued) == ["answer"] * 4 + ["describe"] * 2 + ["inject"] * 2 + ["train"]
    [train] = requests(slurm, "train")
    assert {"--gpus=2", "--nodes=1", "--cpus-per-task=2", "--requeue"} <= set(train)
    assert all("--gpus=1" in request for request in requests(slurm, "describe"))
    # It starts a job once for each GPU, and some sites refuse it beside --cpus-per-task.
    assert "--ntasks" not in (slurm / "requests").read_text()
    processes = read_json(finished.work / RESULTS / "train.provenance.json")["processes"]
    assert sorted(process["part"] for process in processes) == ["all", "rank 0 of 2", "rank 1 of 2"]


def test_provenance_names_the_image_the_job_and_the_data(finished):
    [image] = (finished.root / "scratch/images").glob("*/*.sif")
    found = read_json(finished.work / RESULTS / "train.provenance.json")
    assert found["settings"]["lr"] == 3e-3
    assert found["inputs"]["pairs"]["sha256"] == file_digest(
        finished.work / RESULTS / "pairs.jsonl"
    )
    for process in found["processes"]:
        assert process["image"]["sha256"] == file_digest(image)
        assert process["image"]["labels"]["apasi.cuda"] == "13.0"
        assert process["slurm_job"].isdecimal()
        assert (
            f"torch=={process['packages']['torch']}" in (WORKFLOW / "envs/compute.txt").read_text()
        )
        assert (finished.work / process["code"]["copy"] / "Snakefile").read_text() == (
            WORKFLOW / "Snakefile"
        ).read_text()
        assert process["finished"] and process["seconds"] > 1 and process["peak_memory_mib"] > 100


def test_large_files_are_on_scratch_and_checkpoints_are_gone(finished):
    assert (finished.work / "store").resolve() == finished.root / "scratch/store"
    assert not list((finished.work / "store").glob("*/*/work"))


def test_training_survives_preemption_cancelling_and_snakemakes_death(
    finished, slurm, tmp_path, monkeypatch
):
    config = changed(finished.config, "train", epochs=100, lr=1e-4)
    write_study(finished.work, config, **finished.site, gres="gpu:v100")
    earlier = len(requests(slurm, "train"))

    def job_once_it_has_saved():
        def saves():
            return [
                path.stat().st_mtime_ns
                for path in finished.work.glob("store/train/*/work/checkpoint.pt")
            ]

        before = saves()
        wait_for(lambda: saves() != before or snakemake.poll() is not None)
        return output("squeue", "-h", "-pgpu", "-o%i")

    with launched(finished, "--retries=1") as (snakemake, log):
        first = job_once_it_has_saved()
        output(
            "sbatch", "--wait", "-purgent", "--exclusive", "--gpus=2", "-o/dev/null", "--wrap=true"
        )
        assert job_once_it_has_saved() == first  # requeued, at the cost of no retry
        output("scancel", first)
        wait_for(lambda: "Trying to restart" in log())
        second = job_once_it_has_saved()
        assert second not in ("", first)
    with launched(finished) as (snakemake, log):
        assert snakemake.wait() == 0
        assert f"SLURM job {second} (train" in log()

    asked, retry = requests(slurm, "train")[earlier:]
    assert "--gres=gpu:v100:1" in asked
    assert retry[retry.index("-t") + 1] == "30"  # the partition's limit
    for option in ("-t", "--mem"):
        assert int(retry[retry.index(option) + 1]) > int(asked[asked.index(option) + 1])
    processes = read_json(finished.work / RESULTS / "train.provenance.json")["processes"]
    assert [process["finished"] for process in processes] == [False, False, True]
    local = unbroken(config, tmp_path, monkeypatch)
    assert losses(finished.work) == pytest.approx(losses(local), abs=1e-5)
    assert read_jsonl(finished.work / RESULTS / "chair.jsonl") == read_jsonl(
        local / RESULTS / "chair.jsonl"
    )


def test_snakemake_as_a_job_goes_on_past_a_failed_run(finished):
    [image] = (finished.root / "scratch/images").glob("*/*.sif")
    runs = {
        "failing": {"train": {"max_length": 2}},
        "base": {"evaluate": {"chair": {"max_new_tokens": 5}}},
    }
    write_study(finished.work, finished.config | {"runs": runs}, **finished.site, image=str(image))
    scored = len(list(finished.work.glob("store/score/*/done")))
    try:
        done = apasi(finished, "submit", *QUICK_POLLS, "--retries=0")
        assert "Snakemake runs as SLURM job" in done.stdout, done.stdout
        ruin(finished)
        assert len(list(finished.work.glob("store/image/*/done"))) == 2  # before the job began
        wait_for(lambda: not output("squeue", "-h"))
    finally:
        cancel_all_jobs()
        copy_checkout(finished.checkout)
    log = (finished.work / ".snakemake/submit.log").read_text()
    assert "Error in rule train" in log, log
    assert len(list(finished.work.glob("store/score/*/done"))) == scored + 2


@pytest.mark.parametrize(
    ("settings", "failures"),
    [
        ({"cuda": "12.6", "gpu_type": "v100", "account": "ours", "image": "built"}, {}),
        ({}, {"GPU memory": "Set `cuda: 12.6`"}),
        (
            {"partition": "gpus", "image": "tiny.yaml", "cuda": "12.6"},
            {
                "scheduler": "Choose from gpu, urgent",
                "requests": "no partition gpus",
                "image": "cannot read",
                "binds": "",
            },
        ),
        (
            {"train_gpus": 3, "binds": ["/no/such/folder"], "cuda": "12.6", "account": "other"},
            {"account": "Correct `account`", "requests": "--gpus=3", "binds": "/no/such/folder"},
        ),
        (
            {"binds": [], "image": "built"},
            {"image": "lacks torch"},
        ),
    ],
)
def test_the_doctor_finds_each_fault_and_queues_nothing(finished, settings, failures, monkeypatch):
    # This cluster has no accounting database to ask.
    (accounts := finished.root / "sacctmgr").write_text("#!/bin/sh\necho ours\n")
    accounts.chmod(0o755)
    monkeypatch.setenv("PATH", str(finished.root), prepend=":")
    if settings.get("image") == "built":
        settings = settings | {"image": str(*(finished.root / "scratch/images").glob("*/*.sif"))}
    write_study(finished.work, finished.config | {"seed": 1}, **finished.site | settings)
    jobs = output("squeue", "-h", "--states=all")
    done = apasi(finished, "doctor")
    found = re.findall(r"^FAIL  (.{11}) (.*(?:\n .*)*)", done.stdout, re.MULTILINE)
    assert [name.strip() for name, _ in found] == list(failures), done.stdout
    assert all(failures[name.strip()] in text for name, text in found), done.stdout
    assert done.returncode == bool(failures)
    assert "ok    data" in done.stdout
    assert set(output("squeue", "-h", "--states=all").split("\n")) <= set(jobs.split("\n"))


def test_a_target_runs_with_a_judge_that_only_the_login_node_can_reach(finished):
    """Its photos lie in a folder that the mirror links to from further down."""
    data = standin_data.make(finished.root / "more data") / "mmvet"
    photos = (data / "images").rename(finished.root / "elsewhere")
    (data / "images").mkdir()
    (data / "images/unpacked").symlink_to(photos)
    mmvet = {"benchmarks": ["chair", "mmvet"], "mmvet": {"max_new_tokens": 4}}
    config = changed(finished.config, "evaluate", **mmvet) | {"paths": {"mmvet": str(data)}}
    with servers.judge(servers.mark) as judge:
        config["judge"] = {"model": "gpt", "url": judge.url}
        write_study(finished.work, config, **finished.site)
        with launched(finished, "--retries=0", "table8") as (snakemake, _):
            assert snakemake.wait() == 0
    rows = (finished.work / "results/tiny/tables/table8.csv").read_text()
    assert "APASI-Base,mmvet,score,50.0," in rows and judge.calls
