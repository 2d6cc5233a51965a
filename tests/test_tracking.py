"""Training's curves in TensorBoard and W&B."""

from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from apasi import jobs
from apasi.records.files import read_json
from apasi.train.state import State
from short_studies import LORA, config_of, make_data
from studies import (
    changed,
    planned,
    run_jobs,
    stop_training_after,
)

pytestmark = pytest.mark.usefixtures("on_this_cpu_alone")


@pytest.fixture
def training(model_folders, tmp_path, monkeypatch):
    """Makes the spec of a training of several steps, with all that it needs in the store."""
    make_data(tmp_path)
    monkeypatch.chdir(tmp_path)

    def spec_of(differences, report_to):
        config = config_of(model_folders["smolvlm"], differences)
        config = changed(config, "execution", report_to=report_to, checkpoint_minutes=0)
        plans = [planned(changed(config, "execution", report_to=[]))[0], planned(config)[0]]
        assert plans[0].specs.keys() == plans[1].specs.keys()
        for spec in plans[1].unfinished():
            if spec.stage == "train":
                return spec
            run_jobs(spec)

    return spec_of


def curve(spec, tag):
    [folder] = Path("store/logs/tensorboard").glob(f"**/iter1-{spec.key}")
    return [
        (point.step, point.value) for point in EventAccumulator(str(folder)).Reload().Scalars(tag)
    ]


@pytest.mark.parametrize(
    ("differences", "tag"),
    [
        ({"train": {"batch": 3}}, "grad_norm"),
        ({"train": {"batch": 3, "engine": "trl"}}, "learning_rate"),
        ({"finetune": LORA | {"batch": 3}}, "cross_entropy"),
    ],
)
def test_a_resumed_job_continues_its_curve(differences, tag, training, monkeypatch):
    spec, save = training(differences, ["tensorboard"]), State.save

    def save_one_step(state, path, log):
        if len(log) > 1:
            raise KeyboardInterrupt
        save(state, path, log)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(State, "save", save_one_step)
        jobs.run(spec)
    assert [step for step, _ in curve(spec, "train/loss")] == [1, 2]
    jobs.run(spec)
    steps = read_json(spec.folder / "training.json")["steps"]
    assert len(steps) > 2
    for name in ("loss", tag):
        assert curve(spec, f"train/{name}") == [(s["step"], pytest.approx(s[name])) for s in steps]


def test_wandb_without_a_login_goes_offline_and_resumes_its_run(training, tmp_path, monkeypatch):
    import wandb

    key, init = "k3y" * 14, wandb.init

    def unless_told_offline(settings, **given):
        if settings.mode != "offline":
            raise wandb.errors.UsageError(f"{key} is no login")
        return init(settings=settings, **given)

    monkeypatch.setattr(wandb, "init", unless_told_offline)
    for name in ("WANDB_API_KEY", "HF_TOKEN"):
        monkeypatch.setenv(name, key)
    for name in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path))
    spec = training({"train": {"batch": 3}}, ["wandb", "tensorboard"])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        stop_training_after(1, patch)
        jobs.run(spec)
    jobs.run(spec)
    wandb.teardown()
    parts = sorted(Path("store/logs/wandb").glob("offline-run-*/*.wandb"))
    assert len(parts) == 2 and parts[0].name == parts[1].name
    steps = read_json(spec.folder / "training.json")["steps"]
    for part, step in zip(parts, (steps[0], steps[-1]), strict=True):
        assert repr(step["grad_norm"]).encode() in part.read_bytes()
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert not [path for path in files if key.encode() in path.read_bytes()]


def test_a_tracker_that_fails_costs_no_training(training, monkeypatch, caplog):
    def fail(*_, **__):
        raise OSError("with a secret")

    monkeypatch.setattr("wandb.init", fail)
    monkeypatch.setattr("torch.utils.tensorboard.SummaryWriter.add_scalar", fail)
    jobs.run(spec := training({"train": {"batch": 5}}, ["wandb", "tensorboard"]))
    assert spec.done.exists()
    assert caplog.text.count("Training goes on without it") == 2 and "secret" not in caplog.text
