"""`apasi clean` deletes only what no study uses, and runs keep out of each other's way."""

import io
import os
import shutil
import subprocess
import sys
import time
from contextlib import chdir, contextmanager
from pathlib import Path

import pytest

from apasi import cli
from apasi.cluster import claims, restart
from apasi.cluster.launch import Launch
from apasi.errors import UserError
from apasi.records.files import link, read_json, write_json, write_text
from apasi.records.spec import Input, Spec
from apasi.report.layout import is_current
from studies import changed, make_mirror, run_jobs, tiny_config, write_study


def planned(config, **site):
    write_study(Path(), config, **site)
    (launch := Launch.of_options(Path("tiny.yaml"), [], in_image=False)).plan.write()
    return launch


def run(config, stop_at=None, **site):
    """As the Snakefile's hooks and jobs do."""
    launch = planned(config, **site)
    claims.enter_store(launch.plan.store).close()
    launch.freeze()
    for spec in [*launch.pending(), launch.view]:
        if spec.stage == stop_at:
            write_text(spec.work / "checkpoint.pt", "hours of work")
            return launch
        run_jobs(spec)
        write_text(Path("store/logs", spec.stage, f"{spec.key}.log"), "")
    launch.mark.unlink()
    return launch


def results():
    return {path.parent for path in Path("store").glob("*/*/done")}


def folders(launch):
    """What the plan says that its view is made from."""
    found = [launch.view]
    for spec in found:
        found += [launch.spec(Path(done).parent.name) for done in spec.needs]
    return {spec.folder for spec in found}


def clean(*options):
    cli.main(["clean", *options])


@pytest.fixture(scope="module")
def configs(model_folders):
    first = changed(tiny_config(model_folders["smolvlm"]), "inject", rates=[0.4])
    return first, first | {"study": "other", "seed": 1}


@pytest.fixture(scope="module")
def finished(configs, tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("two studies")):
        make_mirror(folder / "my mirror")
        return folder, [run(config) for config in configs]


@pytest.fixture
def both(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(finished[0], tmp_path / "work", symlinks=True))
    return finished[1]


def as_older(launch):
    """Version 0.3.0 wrote no marks."""
    origin = read_json(launch.folder / "launch.json")
    write_json(launch.folder / "launch.json", {key: origin[key] for key in ("code", "site")})
    launch.mark.unlink(missing_ok=True)
    shutil.rmtree("store/folders", ignore_errors=True)


def test_a_study_that_is_given_up_frees_only_its_own(both, configs, capsys):
    kept, other = both
    clean("--yes")
    assert results() == folders(kept) | folders(other)
    report = Path("results/tiny/report.html").read_text()
    write_text(reply := Path("store/judge/0123456789abcdef/a.journal"), "paid for")
    shutil.rmtree("results/other")
    clean("--yes")
    listing = capsys.readouterr().out
    assert all(str(folder) in listing for folder in folders(other) - folders(kept))
    assert results() == folders(kept) and reply.exists()
    assert list(Path("store/launches").iterdir()) == [kept.folder]
    assert {log.stem for log in Path("store/logs").glob("*/*")} == {f.name for f in folders(kept)}
    again = planned(configs[0])
    assert not again.pending() and is_current(again.view)
    run_jobs(again.view)
    assert Path("results/tiny/report.html").read_text() == report


@pytest.mark.parametrize(("options", "typed"), [([], ""), ([], "\n"), ([], "no\n"), (["-n"], "y")])
def test_it_deletes_only_after_a_yes(both, monkeypatch, options, typed):
    shutil.rmtree("results")
    before = results()
    monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
    if options:
        clean(*options)
    else:
        with pytest.raises(SystemExit, match="Nothing was deleted"):
            clean()
    assert results() == before
    monkeypatch.setattr(sys, "stdin", io.StringIO("y\n"))
    clean()
    assert not results() and len(list(Path("my mirror").rglob("*.jpg"))) == 19


@pytest.mark.parametrize("is_older", [False, True])
def test_an_unfinished_study_keeps_what_it_planned(both, configs, is_older):
    shutil.rmtree("results")
    stopped = run(configs[0] | {"seed": 2}, stop_at="train")
    if is_older:
        as_older(stopped)
        shutil.rmtree("results")
    made = {folder for folder in folders(stopped) if (folder / "done").exists()}
    clean("--yes")
    assert results() == made and list(Path("store/train").glob("*/work/checkpoint.pt"))
    shutil.rmtree("results", ignore_errors=True)
    clean("--yes", *["--older-too"] * is_older)
    assert not results()
    assert not list(Path("store/train").iterdir())


def test_a_view_is_enough_without_launches_provenance_or_a_stamps_text(both):
    """As in a store of version 0.1.0."""
    shutil.rmtree("results/other")
    shutil.rmtree("store/launches")
    for path in [*Path().glob("store/*/*/provenance.json"), *Path().glob("results/*/*/*/*.json")]:
        path.unlink()
    next(Path("results/tiny").glob(".view-*")).write_text("")
    clean("--yes")
    assert results() == folders(both[0])


def test_a_download_is_known_by_its_checksum(both):
    downloads = [Spec("fetch", 1, {"url": name, "sha256": name * 64}) for name in "ab"]
    reader = Spec("score", 1, {}, {"labels": Input("labels.json", "a" * 64)})
    for spec in (*downloads, reader):
        spec.finish()
    link(Path("results/third/scores"), reader.folder.absolute())
    clean("--yes")
    assert [spec.done.exists() for spec in downloads] == [True, False]


@pytest.mark.parametrize("is_older", [False, True])
def test_other_folders_on_a_shared_store_keep_their_studies(both, configs, tmp_path, is_older):
    (scratch := tmp_path / "scratch").mkdir()
    Path("store").rename(scratch / "store")
    shutil.rmtree("results")
    shutil.copytree(".", elsewhere := tmp_path / "elsewhere")
    with chdir(elsewhere):
        theirs = run(configs[1], scratch=str(scratch))
        if is_older:
            as_older(theirs)
    ours = run(configs[0], scratch=str(scratch))
    clean("--yes")
    assert results() == folders(ours) | folders(theirs)
    if not is_older:
        elsewhere.rename(tmp_path / "moved")
        with pytest.raises(SystemExit, match="elsewhere has used this store, and is gone") as told:
            clean("--yes")
        Path(told.value.code.rpartition("delete ")[2].rstrip(".")).unlink()
    clean("--yes", "--older-too")
    assert results() == folders(ours)


def test_no_link_is_followed_out_of_the_store(both, tmp_path):
    shutil.rmtree("results")
    Path("store/train").rename(tmp_path / "stage")
    Path("store/train").symlink_to(tmp_path / "stage")
    (graph := next(Path("store/graph").iterdir())).rename(tmp_path / "result")
    graph.symlink_to(tmp_path / "result")
    outside = [tmp_path / "stage", tmp_path / "result", Path("my mirror")]
    before = [sorted(folder.rglob("*")) for folder in outside]
    assert list(Path("store/photos").glob("*/mirror"))
    clean("--yes")
    assert [sorted(folder.rglob("*")) for folder in outside] == before
    assert not graph.is_symlink() and not list(Path("store/photos").glob("*/photos.jsonl"))


def test_an_interrupted_clean_leaves_nothing_that_looks_finished(both, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    shutil.rmtree("results/other")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(shutil, "rmtree", interrupt)
        clean("--yes")
    assert results() == folders(both[0])


@contextmanager
def another_process(holding):
    """Locks are a process's own, so a rival must be another."""
    script = (
        "from pathlib import Path; from apasi.cluster.claims import *; "
        f"held = {holding}; print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as process:
        assert process.stdout.readline()
        try:
            yield
        finally:
            process.communicate(b"\n")


def lock_on(file):
    return f"locks.take(file := locks.open_lock(Path('{file}')), 0)"


@pytest.mark.parametrize(
    "holding",
    ["enter_store(Path('store'))", lock_on(".snakemake/alive"), lock_on("store/locks/" + "0" * 16)],
)
def test_it_refuses_while_a_run_or_a_job_is_alive(both, holding):
    shutil.rmtree("results")
    before = results()
    with another_process(holding), pytest.raises(SystemExit, match="A run is using this store"):
        clean("--yes")
    assert results() == before


def fake_squeue(script, monkeypatch):
    write_text(squeue := Path("bin/squeue"), f"#!/bin/sh\n{script}\n")
    squeue.chmod(0o755)
    monkeypatch.setenv("PATH", str(squeue.parent.absolute()), prepend=os.pathsep)
    Path(".snakemake/slurm_logs").mkdir(parents=True)


def test_it_refuses_while_a_job_is_queued(both, monkeypatch):
    fake_squeue('echo "7|$PWD|apasi"; echo "8|/|apasi"; echo "9|$PWD|(null)"', monkeypatch)
    with pytest.raises(SystemExit, match="store:\n  SLURM job 7\nClean"):
        clean("--yes")


def test_a_restart_gives_up_on_a_squeue_that_never_answers(both, monkeypatch):
    fake_squeue("echo no controller >&2; exit 1", monkeypatch)
    monkeypatch.setattr(time, "sleep", (slept := []).append)
    with pytest.raises(UserError, match="`squeue` failed: no controller"):
        restart.take_over(both[0].plan, dry_run=False)
    assert 240 < sum(slept) < 360


def test_no_run_starts_while_it_cleans(both):
    with another_process(lock_on("store/locks/cleaning")), pytest.raises(UserError, match="clean"):
        restart.take_over(both[0].plan, dry_run=False)


def test_two_runs_cannot_claim_one_result_or_study(both):
    theirs = ["store/train/a/done", "store/answer/b/shard-0-of-2.jsonl", "results/x/scores.csv"]
    made_meanwhile = both[0].view.needs[0]
    with another_process(f"claim_outputs(map(Path, {theirs}))"):
        for output in ("store/answer/b/done", "results/x/tables/table1.md", made_meanwhile):
            with pytest.raises(UserError, match="Another Snakemake is alive"):
                claims.claim_outputs([Path(output)])
        claims.claim_outputs([Path("store/train/c/done"), Path("results/y/scores.csv")]).close()
