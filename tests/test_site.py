"""slurm/site.yaml, and what jobs ask for under it. tests/cluster has the real SLURM."""

import re
from pathlib import Path

import pytest
import torch
import yaml

from apasi import WORKFLOW
from apasi.cluster import restart
from apasi.cluster.binds import bound_folders
from apasi.cluster.image import image_file
from apasi.cluster.launch import PAPER, STORE, Launch
from apasi.cluster.requests import gpu_memory_gb, requests, shortfall
from apasi.cluster.site import MANUAL, SITE_FILE, load_site, place_store
from apasi.engine import device
from apasi.errors import UserError
from apasi.records.files import read_json, write_text
from studies import rules_run, snakemake


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


def site(text):
    write_text(SITE_FILE, text)
    return load_site()


def paper(text="", in_image=True, **settings):
    site(text)
    return Launch(yaml.safe_load(PAPER.read_text()) | settings, [PAPER], in_image)


def asked(launch, stage, attempt=1):
    job = next(spec for spec in launch.model_jobs() if spec.stage == stage)
    return {name: request(job, attempt) for name, request in requests(launch.site).items()}


def test_a_site_is_read_as_people_type_it(tmp_path, monkeypatch):
    monkeypatch.setenv("SCRATCH", "/fast")
    found = site(
        "account: 0123\npartition: a, b\nscratch: $SCRATCH/x/\nbinds: ../d\ncuda: 12.6\nimage:"
    )
    assert (found.account, found.partition, found.scratch) == ("0123", "a,b", "/fast/x")
    assert (found.binds, found.cuda, found.image) == ([str(tmp_path / "d")], "12.6", None)
    assert site("partition: [a, b]").partition == "a,b"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("slurm_account: x", "Did you mean `account`?"),
        ("max_hours: 12:00:00", "`max_hours`: '12:00:00' is not of type 'number'"),
        ("gres: gpu:2", "`gres`: 'gpu:2' is not gpu or gpu:TYPE"),
        ("gres: gpu\ngpu_type: a100", "sets both"),
        ("scratch: $NO_SUCH_VARIABLE/x", "that variable is not set"),
        ("account: a\naccount: b", "on line 1 and again on line 2"),
        ("account=x", "should hold lines such as"),
    ],
)
def test_a_mistake_in_a_site_is_named(text, message):
    with pytest.raises(UserError, match=re.escape(message)):
        site(text)


def test_the_manual_has_every_key_of_a_site():
    section = (WORKFLOW / MANUAL).read_text().split("\n## ")[1]
    keys = read_json(WORKFLOW / "config/site.schema.json")["properties"]
    assert re.findall(r"^\| `(\w+)` \|", section, re.MULTILINE) == list(keys)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", {"gpu": 4}),
        ("gpu_type: a100", {"gpu": 4, "gpu_model": "a100"}),
        ("gres: gpu:v100", {"gres": "gpu:v100:4"}),
        ("gres: gpu:a100-80gb", {"slurm_extra": "--gpus-per-node=a100-80gb:4"}),
    ],
)
def test_gpus_are_asked_for_in_one_way_on_one_node(text, expected):
    found = asked(paper(f"train_gpus: 4\n{text}"), "train")
    assert {k: v for k, v in found.items() if k not in ("runtime", "mem_mb")} == expected | {
        "nodes": 1
    }


def test_requests_fit_the_model_and_grow_up_to_the_sites_limits():
    launch = paper("max_hours: 48\nmax_memory_gb: 60")
    tries = [asked(launch, "train", attempt) for attempt in (1, 2, 3, 4)]
    for name, most in (("runtime", 48 * 60), ("mem_mb", 60_000)):
        first, second, *_, last = (one[name] for one in tries)
        assert first < second <= last == most
        assert asked(paper(model="smolvlm-256m"), "train")[name] < first / 2
    assert tries[0]["mem_mb"] > 14_000  # the weights alone
    assert asked(paper(execution={"minutes": 7}), "describe", 2)["runtime"] == 14
    assert all(gpu_memory_gb(job, launch.site) < 32 for job in launch.model_jobs())


def test_a_job_that_may_outlast_its_retries_is_announced():
    one, eight = (paper(f"train_gpus: {count}") for count in (1, 8))
    assert "its 4 attempts allow 96.0" in shortfall(one.model_jobs(), one.site, 3)
    assert shortfall(eight.model_jobs(), eight.site, 3) is None


def test_a_launchs_copy_of_the_study_has_the_same_keys():
    (launch := paper()).freeze()
    assert Launch.of_options(launch.folder / "study.json", [], True).view.key == launch.view.key


def test_a_failed_squeue_is_asked_again(tmp_path, monkeypatch, capsys):
    write_text(tmp_path / "squeue", "#!/bin/sh\n[ -e asked ] || ! touch asked\n")
    (tmp_path / "squeue").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    Path(".snakemake/slurm_logs").mkdir(parents=True)
    restart.take_over(paper().plan, dry_run=False).close()
    assert "perhaps some, since `squeue` failed" in capsys.readouterr().err


def test_no_setting_of_a_site_enters_a_result(tmp_path):
    (image := tmp_path / "a.sif").touch()
    other = paper(f"train_gpus: 8\ncuda: 12.6\nimage: {image}\nscratch: {tmp_path}/fast")
    assert paper(in_image=False).view.key == other.view.key


def test_scratch_takes_the_store_and_never_hides_one(tmp_path):
    place_store(site(f"scratch: {tmp_path}/a"), STORE)
    (STORE / "result").touch()
    assert (tmp_path / "a/store/result").exists()
    with pytest.raises(UserError, match=f"there is one in {tmp_path}/a/store"):
        place_store(site(f"scratch: {tmp_path}/b"), STORE)
    (tmp_path / "a").rename(tmp_path / "b")
    place_store(load_site(), STORE)
    assert (STORE / "result").exists()


def test_the_targets_of_a_models_links_are_bound(tmp_path):
    write_text(tmp_path / "cache/blobs/1", "{}")
    (model := tmp_path / "cache/snapshots/a").mkdir(parents=True)
    (model / "config.json").symlink_to("../../blobs/1")
    launch = paper(model=str(model))
    assert bound_folders(launch.plan, launch.site) == [tmp_path / "cache/blobs", model]


def test_a_mirror_that_an_earlier_run_named_is_still_bound(tmp_path):
    (photos := tmp_path / "mirror/coco/val2014").mkdir(parents=True)
    settings = {"model": str(Path.cwd())}
    paper(mirror=str(tmp_path / "mirror"), **settings).plan.write()
    launch = paper(**settings)
    assert bound_folders(launch.plan, launch.site) == [photos]


def test_the_paper_is_planned_with_nothing_downloaded():
    config, profile = yaml.safe_load(PAPER.read_text()), ["--profile", WORKFLOW / "slurm", "-n"]
    found = rules_run(
        snakemake(Path(), config, *profile, "--software-deployment-method", "env-modules")
    )
    # Base and IACL share their first descriptions, and all runs share the untuned model's scores.
    assert (found["train"], found["graph"], found["score"]) == (5, 4, 6 * 8)
    assert [path.name for path in STORE.iterdir()] == ["digests.json"]
    ahead = rules_run(snakemake(Path(), config, "downloads", "-n"))
    assert ahead == {name: found[name] for name in ("fetch", "model", "photos")} | {"downloads": 1}


@pytest.mark.parametrize("text", ["", "image: ../a.sif"])
def test_every_working_folder_uses_the_same_absolute_image(text, tmp_path, monkeypatch):
    (tmp_path / "a.sif").touch()

    def image():
        return image_file(next(spec for spec in paper(text).downloads() if spec.stage == "image"))

    first = image()
    (tmp_path / "other").mkdir()
    monkeypatch.chdir(tmp_path / "other")
    assert image() == first and first.is_absolute()


def test_a_missing_image_stops_the_run_before_any_job():
    done = snakemake(Path(), {}, "--profile", WORKFLOW / "slurm", image="lost.sif")
    assert done.returncode == 1
    assert f"The image {Path('lost.sif').absolute()} does not exist" in done.stdout


@pytest.mark.parametrize(
    ("capability", "build", "precision", "message"),
    [
        ((7, 0), ["sm_75", "sm_90a"], "fp16", "set `cuda: 12.6`"),
        ((7, 0), ["sm_70", "compute_90"], "bf16", "precision is bf16, which the card lacks"),
        ((7, 0), ["sm_70"], "fp16", None),
        ((8, 0), ["sm_75", "sm_100"], "bf16", None),
    ],
)
def test_a_card_is_refused_rather_than_changing_results(
    capability, build, precision, message, monkeypatch
):
    answers = {"is_available": True, "get_device_name": "card", "get_arch_list": build}
    for name, answer in (answers | {"get_device_capability": capability}).items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
    if message:
        with pytest.raises(UserError, match=message):
            device.check_device(precision)
    else:
        device.check_device(precision)
    old = device.kind_of(torch.device("cuda")) == device.Device.OLD_GPU
    assert old == (capability < (8, 0))


def test_a_gpu_that_torch_cannot_use_is_not_left_idle(monkeypatch, tmp_path):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(device, "DRIVER", tmp_path)
    monkeypatch.setenv("SLURM_JOB_ID", "1")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    with pytest.raises(UserError, match="SLURM gave this job a GPU"):
        device.check_device("fp16")
