"""A study of a tiny model on a tiny mirror, run through Snakemake as a user would."""

import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import yaml

import tiny
from apasi import WORKFLOW, jobs
from apasi.bench.standins import OBJECTS
from apasi.plan.config import load_study
from apasi.plan.experiments import study_file, target_names
from apasi.plan.specs import Plan
from apasi.plan.study import plan_study
from apasi.records.files import write_json, write_text
from apasi.report.layout import shown_before
from apasi.train.state import State

TRAIN, TEST = range(1, 15), range(15, 20)
NO_NLTK = {"vocabulary": "everyday", "normaliser": "inflect"}


def make_mirror(folder):
    coco = folder / "coco"
    for number in [*TRAIN, *TEST]:
        tiny.save_photo(coco / "images" / f"{number:012}.jpg", number)
    (coco / "train_ids.txt").write_text("\n".join(map(str, TRAIN)))
    (coco / "test_ids.txt").write_text("\n".join(map(str, TEST)))
    categories = [{"id": n, "name": name} for n, name in enumerate(OBJECTS)]
    labels = [{"image_id": n, "category_id": (n + k) % 16} for n in range(20) for k in range(8)]
    write_json(coco / "instances.json", {"categories": categories, "annotations": labels})
    write_json(coco / "captions.json", {"annotations": [{"image_id": 15, "caption": "A bus."}]})


def tiny_config(model):
    return {
        "model": str(model),
        "mirror": "my mirror",
        "data": {
            "source": "coco-small",
            "dev": 2,
            "prompts": ["Say <script>it</script>", "Go on."],
        },
        "describe": {"max_new_tokens": 40},
        "objects": NO_NLTK,
        "inject": {"rates": [0.4, 0.3], "max_new_tokens": 8},
        "train": {"epochs": 1, "batch": 3, "lr": 3e-3, "rank": 2, "alpha": 4, "dropout": 0},
        "evaluate": {"splits": ["test"], "chair": NO_NLTK | {"max_new_tokens": 20}},
    }


def shipped(study):
    return yaml.safe_load(study_file(study).read_text())


def tiny_gvf(model, mirror):
    config = shipped("gvf") | {"model": str(model), "mirror": str(mirror), "official": False}
    config |= {"precision": "fp32", "finetune": {"lr": 2e-4, "batch": 23}}
    evaluate = config["evaluate"]
    evaluate |= {name: {"max_new_tokens": 4} for name in evaluate["benchmarks"]}
    return config


def tiny_paper(model, mirror):
    config = shipped("paper")
    config |= {"model": str(model), "mirror": str(mirror), "official": False}
    config |= {"precision": "fp32", "describe": {"max_new_tokens": 40}}
    config |= {"inject": {"max_new_tokens": 8}, "execution": {"store_features": False}}
    config["train"] = {"epochs": 1, "lr": 3e-3, "rank": 2, "alpha": 4}
    del config["runs"]["scaled"]["execution"]
    evaluate = config["evaluate"]
    evaluate["benchmarks"].append("mme")
    for name in evaluate["benchmarks"]:
        evaluate[name] = evaluate.get(name, {}) | {"max_new_tokens": 6}
    evaluate["amber"]["yes_no_tokens"] = 2
    return config


def changed(config, section, **settings):
    return config | {section: config.get(section, {}) | settings}


def write_study(folder, config, **site):
    """With a site file of its own, so that no test reaches the developer's scratch folder."""
    write_text(folder / "tiny.yaml", yaml.safe_dump(config))
    write_text(folder / "slurm/site.yaml", yaml.safe_dump(site))


def local_command(*options):
    command = [sys.executable, "-m", "snakemake", "--snakefile", WORKFLOW / "Snakefile"]
    return [*command, "--cores", "1", *options, "--configfile", "tiny.yaml"]


def snakemake(folder, config, *options, **site):
    write_study(folder, config, **site)
    return subprocess.run(
        local_command(*options),
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def rules_run(done):
    """How many jobs of each rule ran or would run, less the bookkeeping."""
    assert done.returncode == 0, done.stdout
    rules = re.findall(r"^(?:local)?rule (\w+):", done.stdout, re.MULTILINE)
    return dict(Counter(rule for rule in rules if rule not in ("all", "gather", *target_names())))


def planned(config, *targets):
    """The plan and view, as the Snakefile makes them in the current folder."""
    study = load_study(config, Path("tiny.yaml"))
    plan = Plan(Path("store"), study.mirror)
    view = plan_study(study, plan, targets=targets, shown_before=shown_before(study.name))
    plan.write()
    return plan, view


def run_jobs(spec):
    if spec.stage in jobs.SHARDED:
        for shard in range(spec.hints["shards"]):
            jobs.run_shard(spec, shard, spec.hints["shards"])
        jobs.gather(spec, spec.hints["shards"])
    else:
        jobs.run(spec)


def run_here(config, *targets):
    """The same jobs without Snakemake and its process for each, for tests of their output."""
    plan, view = planned(config, *targets)
    for spec in [*(spec for spec in plan.unfinished() if spec is not view), view]:
        run_jobs(spec)
    return plan, view


def stop_training_after(steps, monkeypatch):
    """As a kill would, once that many steps are in a checkpoint."""
    save = State.save

    def save_and_stop(state, path, log):
        save(state, path, log)
        if len(log) == steps:
            raise KeyboardInterrupt

    monkeypatch.setattr(State, "save", save_and_stop)
