"""What a killed job keeps, and who may write it. tests/cluster has the real kills."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file

from apasi import PACKAGE, jobs
from apasi.engine.generation import Generator
from apasi.errors import UserError
from apasi.records import locks
from apasi.records.adapter import WEIGHTS
from apasi.records.files import read_json
from apasi.records.journal import resumed
from apasi.train.fast import Margins
from studies import changed, make_mirror, planned, run_here, stop_training_after, tiny_config


@pytest.fixture
def config(model_folders, tmp_path, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.chdir(tmp_path)
    make_mirror(tmp_path / "my mirror")
    config = changed(tiny_config(model_folders["llava"]), "inject", rates=[0.4])
    return changed(config, "execution", checkpoint_minutes=0)


def only(plan, stage):
    [spec] = [spec for spec in plan.specs.values() if spec.stage == stage]
    return spec


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.text(), min_size=1, max_size=5), st.data())
def test_a_journal_cut_anywhere_loses_only_its_last_line(tmp_path_factory, texts, data):
    folder, keys, asked = tmp_path_factory.mktemp("work"), list(map(str, range(len(texts)))), []

    def compute(missing):
        asked.append(missing)
        return enumerate(texts[place] for place in missing)

    resumed(folder, keys, compute)
    [journal] = folder.iterdir()
    kept = journal.read_bytes()[: data.draw(st.integers(0, journal.stat().st_size - 2))]
    journal.write_bytes(kept + b"\0" * data.draw(st.integers(0, 1)))
    assert resumed(folder, keys, compute) == texts
    assert len(asked[1]) in (len(texts) - kept.count(b"\n") - n for n in (0, 1))


@pytest.mark.parametrize("stage", ["describe", "inject"])
def test_generation_goes_on_where_it_stopped_with_any_shards(config, stage, monkeypatch):
    spec = only(run_here(config)[0], stage)
    result = spec.folder / jobs.SHARDED[stage][1]
    expected, real, made = result.read_text(), Generator.as_they_end, []

    def counted(*arguments):
        for answer in real(*arguments):
            if len(made) == limit:
                raise KeyboardInterrupt
            made.append(answer)
            yield answer

    def from_scratch():
        shutil.rmtree(spec.folder)
        made.clear()
        jobs.run_shard(spec, 0, 1)

    monkeypatch.setattr(Generator, "as_they_end", counted)
    limit = None
    from_scratch()
    total, limit = len(made), len(made) - 3
    with pytest.raises(KeyboardInterrupt):
        from_scratch()
    limit = None
    run_here(changed(config, "execution", shards=2))
    assert (len(made), result.read_text()) == (total, expected)


@pytest.mark.parametrize("engine", ["fast", "trl"])
def test_training_stopped_at_step_3_of_6_resumes(config, engine, monkeypatch):
    config = changed(config, "train", engine=engine, batch=7, epochs=3, dropout=0.1)
    spec = only(run_here(config)[0], "train")
    expected = read_json(spec.folder / "training.json")["steps"]
    weights = load_file(spec.folder / "adapter" / WEIGHTS)
    shutil.rmtree(spec.folder)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        stop_training_after(3, patch)
        jobs.run(spec)
    forward, passes = Margins.forward, []
    monkeypatch.setattr(
        Margins, "forward", lambda m, row: passes.append(m.training) or forward(m, row)
    )
    stop_training_after(1, monkeypatch)  # which a fresh start would pass
    jobs.run(spec)
    assert all(passes)  # none for the reference
    assert len(expected) == 6
    for step, unbroken in zip(
        read_json(spec.folder / "training.json")["steps"], expected, strict=True
    ):
        assert step == pytest.approx(unbroken, abs=1e-5)
    for name, weight in load_file(spec.folder / "adapter" / WEIGHTS).items():
        assert weight == pytest.approx(weights[name], abs=1e-6)


def test_a_result_that_another_folder_finished_meanwhile_is_kept(config):
    spec = only(run_here(config)[0], "describe")
    expected = (spec.folder / "descriptions.jsonl").read_text()
    spec.shard_file(0, 1).write_text('{"text": "as another card would round it"}')
    jobs.gather(spec, 1)
    assert (spec.folder / "descriptions.jsonl").read_text() == expected


def test_a_second_writer_is_refused_and_another_shard_is_not(config):
    spec = next(spec for spec in planned(config)[0].specs.values() if spec.stage == "photos")
    spec.save(Path("spec.json"))
    job = ["env", f"PYTHONPATH={PACKAGE.parent}", sys.executable, "-m", "apasi", "job", "spec.json"]
    with locks.open_lock(spec.lock) as lock:
        assert locks.take(lock, 0)
        refused = subprocess.run(job, capture_output=True, text=True)
    assert f"Another job is writing {spec.folder}" in refused.stderr
    assert not spec.work.exists()
    with locks.open_lock(spec.lock) as lock:
        assert locks.take(lock, 1)
        assert subprocess.run(job).returncode == 0


@pytest.mark.parametrize("fault", ["no tensors", "no numbers", "no projector", "cut short"])
def test_a_planted_empty_adapter_fails_its_rule_and_its_readers(config, fault):
    plan, _ = run_here(config)
    spec = only(plan, "train")
    weights = load_file(file := spec.folder / "adapter" / WEIGHTS)
    planted = {
        "no numbers": {name: weight.flatten()[:0] for name, weight in weights.items()},
        "no projector": {name: weight for name, weight in weights.items() if "lora_" in name},
    }
    save_file(planted.get(fault, {}), file)
    if fault == "cut short":
        file.write_bytes(file.read_bytes()[:5])
    spec.done.unlink()
    with pytest.raises(UserError, match=f"is empty or cut short.*Delete {spec.folder}"):
        jobs.run(spec)
    assert not spec.done.exists()
    reader = next(spec for spec in plan.specs.values() if "adapter" in spec.inputs)
    with pytest.raises(UserError, match="is empty or cut short"):
        jobs.run_shard(reader, 0, 1)


def test_a_file_edited_after_planning_is_not_stored_under_its_old_key(config):
    spec = next(spec for spec in run_here(config)[0].specs.values() if spec.stage == "score")
    Path("my mirror/coco/captions.json").write_text('{"annotations": []}')
    with pytest.raises(UserError, match=r"captions\.json changed after the run was planned"):
        jobs.run(spec)
