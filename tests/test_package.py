"""`apasi init` and `apasi run`, from a built wheel and outside the checkout."""

import argparse
import csv
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import tiny
from apasi import WORKFLOW
from apasi.cli import main
from apasi.commands.options import STARTER, add_study_options, chosen_study
from apasi.plan.config import load_study
from apasi.records.files import read_json, read_jsonl, write_json

ODD = 'it\'s "{a}" $HOME: фото, 猫'
SMALL = [
    "describe={max_new_tokens: 40}",
    "inject={rates: [0.4], max_new_tokens: 8}",
    "train={epochs: 1, lr: 4e-7, rank: 2, alpha: 4}",
    "evaluate={chair: {max_new_tokens: 20}}",
    "execution={store_features: false}",
]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={folder}"]
    subprocess.run(build, cwd=WORKFLOW, check=True)
    shutil.unpack_archive(next(folder.glob("*.whl")), folder / "site", "zip")
    return folder / "site"


@pytest.fixture
def apasi(installed, tmp_path):
    (work := tmp_path / f"work {ODD}".replace(":", "")).mkdir()
    for number in range(10):
        tiny.save_photo(tmp_path / ODD / f"{number % 2}/{number // 2} {ODD}.PNG", number)

    def command(*arguments):
        return subprocess.run(
            [sys.executable, "-m", "apasi", *arguments],
            cwd=work,
            env=os.environ | {"PYTHONPATH": str(installed)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    command.work = work
    return command


def test_a_wheel_tunes_a_model_on_odd_paths_with_the_users_files(
    apasi, installed, tmp_path, model_folders
):
    names = [f"{number % 2}/{number // 2} {ODD}.PNG" for number in range(10)]
    with (apasi.work / "labels.csv").open("w") as file:
        csv.writer(file).writerows([("image", "objects"), *((n, "dog; cat") for n in names)])
    with (apasi.work / "pairs.csv").open("w") as file:
        rows = ((name, "Go {0} <image>", "A dog.", "A cat.") for name in names)
        csv.writer(file).writerows([("image", "prompt", "chosen", "rejected"), *rows])
    (apasi.work / "templates.txt").write_text("The {x} is a {}\n")
    (apasi.work / "objects.txt").write_text("\n".join(tiny.standins.OBJECTS))
    options = ["--images", f"../{ODD}", "--model", model_folders["smolvlm"]]
    options += ["--labels=labels.csv", "--templates=templates.txt", "--extra-pairs=pairs.csv"]
    options += ["--vocabulary=objects.txt", "--config", *SMALL, "train={batch: 1}", "-c1"]
    done = apasi("run", *options)
    assert done.returncode == 0, done.stdout
    (results,) = (apasi.work / "results").iterdir()
    assert done.stdout.rstrip().endswith(f"results/{results.name}/report.html")
    pairs = read_jsonl(results / "base/iter1/pairs.jsonl")
    tested = {row["id"] for row in read_jsonl(results / "base/iter1/chair.jsonl")}
    assert len(tested) == 2 and tested.isdisjoint(pair["id"] for pair in pairs)
    assert all((apasi.work / p["image"]).samefile(tmp_path / ODD / p["id"]) for p in pairs)
    assert all("The {x} is a " in pair["rejected"] for pair in pairs)
    assert len(read_json(results / "base/iter1/training.json")["steps"]) == len(pairs) + 8
    assert (results / "report.html").read_text().count("data:image/") >= len(tested)
    again = apasi("run", *options).stdout
    assert "Nothing to be done" in again and again.endswith(done.stdout[-200:])


def test_init_writes_a_study_that_plans_and_overwrites_nothing(apasi, installed, model_folders):
    done = apasi("init", "--images", f"../{ODD}", "--model", model_folders["llava"])
    assert str(installed / "apasi/workflow/config/README.md") in done.stdout
    (apasi.work / "slurm/site.yaml").write_text("account: mine\n")
    assert apasi("init").stdout.count("Kept") == 3
    assert (apasi.work / "slurm/site.yaml").read_text() == "account: mine\n"
    profile = yaml.safe_load((apasi.work / "slurm/config.yaml").read_text())
    assert (apasi.work / "slurm" / profile["configfile"]).samefile(apasi.work / "apasi.yaml")
    done = apasi("run", "--dry-run", "--until", "describe")
    assert done.returncode == 0 and "8 train, 2 test" in done.stdout, done.stdout
    assert "rule describe:" in done.stdout and "rule train:" not in done.stdout


def test_every_line_of_the_starter_works_without_its_hash():
    config = yaml.safe_load(re.sub(r"#(?=\w+:)", "", STARTER.read_text()))
    run = load_study(config, STARTER).runs["base"]
    assert run["train"]["lr"] == 4e-7 and run["data"]["labels"] == "labels.csv"
    assert run["inject"]["rates"] == [0.6, 0.4, 0.2]


def test_run_without_photos_says_how_to_name_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="--images DIR"):
        main(["run"])
    assert not list(Path().iterdir())


def test_other_photos_or_another_model_get_a_study_of_their_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    add_study_options(parser := argparse.ArgumentParser(), "")

    def name(*arguments):
        return chosen_study(parser.parse_args(arguments)).name

    for folder in ("cats/images", "dogs/images", "results/images"):
        Path(folder).mkdir(parents=True)
    launched = {"study": "images", "data": {"images": str(tmp_path / "cats/images")}}
    write_json(Path("store/launches/first/study.json"), launched)
    assert [name("--images", f"{kind}/images") for kind in ("cats", "dogs")] == [
        *("images", "dogs-images")
    ]
    main(["init", "--images", "cats/images"])
    assert name() == "images" and name("--images", "dogs/images") == "dogs-images"
    assert name("--model", "llava-hf/llava-1.5-7b-hf") == "images-llava-1.5-7b"
    assert name("--images", "dogs/images", "--study", "mine") == "mine"
    Path("cats").rename("moved")
    assert name("--images", "moved/images") == "images"
