"""What people see: bars on a terminal, plain lines elsewhere, and at the end why a job failed."""

import logging
import os
import pty
import subprocess
import sys
import termios
import time
from contextlib import suppress
from pathlib import Path

import pytest

from apasi import WORKFLOW, screen
from apasi.cluster.failures import Failures
from apasi.progress import Progress
from apasi.records.files import write_text
from apasi.records.journal import resumed
from studies import local_command, make_mirror, tiny_config, write_study

JOB = r"""
import logging, sys
from apasi import progress
logging.basicConfig(format="%(message)s", level="INFO")
progress.SECONDS_BETWEEN_BARS = 0
list(progress.Progress("describe", 4, "photo").over(range(4)))
sys.stderr.write("\rweights 1/2\rweights 2/2\n\x1b[31ma warning\x1b[0m\r\nno end")
"""
RELAYED = f'{screen.RELAYED}=1 "$0" -c "$1" 2>&1 | "$0" -m apasi.screen job.log'


def on_terminal(command, folder):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 90))
    settings = os.environ | {"TERM": "xterm"}
    process = subprocess.Popen(command, cwd=folder, stdout=theirs, stderr=theirs, env=settings)
    os.close(theirs)
    shown = b""
    with os.fdopen(ours, "rb", buffering=0) as terminal, suppress(OSError):
        while data := terminal.read(4096):
            shown += data
    return process.wait(), shown.decode().replace("\r\n", "\n")


def assert_plain(text):
    meter, *others = text.split("\n")
    assert meter.startswith("describe: 100%") and " 4/4 " in meter
    assert others == ["weights 2/2", "a warning", "no end", ""]


@pytest.mark.parametrize("script", [RELAYED, '"$0" -c "$1"'])
def test_a_terminal_gets_one_bar_that_is_redrawn(tmp_path, script):
    code, shown = on_terminal(["sh", "-c", script, sys.executable, JOB], tmp_path)
    *bars, erased = shown.split("\n")[0].split("\r")[1:]
    assert code == 0 and erased.startswith("\x1b[Kdescribe: 100%")
    assert [f" {n}/4 [" in bar and len(bar) == 90 for n, bar in enumerate(bars)] == [True] * 4
    if script == RELAYED:
        assert_plain((tmp_path / "job.log").read_bytes().decode())


def test_a_log_and_a_pipe_get_plain_lines(tmp_path):
    (tmp_path / "job.log").write_text("of an earlier run\n")
    command = ["sh", "-c", RELAYED, sys.executable, JOB]
    assert_plain(subprocess.run(command, cwd=tmp_path, capture_output=True).stderr.decode())
    assert_plain((tmp_path / "job.log").read_bytes().decode())


def test_a_log_gets_a_bar_every_ten_seconds(tmp_path, monkeypatch):
    (tmp_path / "output").write_bytes(b"".join(b"step %d\r" % n for n in range(1, 10)))
    monkeypatch.setattr(time, "monotonic", iter(range(0, 100, 4)).__next__)
    with (tmp_path / "output").open("rb") as output:
        screen.relay(output, tmp_path / "log")
    assert (tmp_path / "log").read_bytes() == b"step 3\nstep 6\nstep 9\n"


def test_the_time_left_is_right_after_a_resume(tmp_path, monkeypatch, caplog):
    now = [0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    caplog.set_level(logging.INFO, "apasi")

    def a_minute_each(missing):
        progress = Progress("describe", len(missing), "photo")
        for index in range(len(missing)):
            now[0] += 60
            progress.advance()
            yield index, "text"

    resumed(tmp_path, list("abcdef"), a_minute_each)
    caplog.clear()
    resumed(tmp_path, list("abcdefghij"), a_minute_each)
    assert "[01:00<03:00," in caplog.messages[1]


LOG = "train/0123456789abcdef.log"
TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 1\n    f()\n'
SLURM = "SLURM-job '7' failed, SLURM status is: '{}'. "
EXITED = f"Command 'apasi job | apasi.screen {LOG}' returned non-zero exit status {{}}."


@pytest.mark.parametrize(
    ("log", "told", "slurm_log", "error", "cause"),
    [
        (
            "1/2\nError: No pair.\nRaise it.\n",
            None,
            None,
            EXITED.format(1),
            "No pair.\n  Raise it.",
        ),
        (f"{TRACEBACK}KeyError: 1\n\n{TRACEBACK}OSError: last\n", None, None, "", "OSError: last"),
        (
            f"{TRACEBACK}MemoryError: GPU\n".replace("\n", "\n[rank1]: ")
            + "\nnoise\nError: Rank 1 ended; its message is above.\n",
            *(None, None, ""),
            "MemoryError: GPU\n  Rank 1 ended",
        ),
        ("Error: These:\n" + "a.png\n" * 500 + "Remove them.", None, None, "", "These:"),
        ("train: 5%\n", None, None, EXITED.format(137), "It was killed (SIGKILL)"),
        ("", None, None, EXITED.format(139), "It was ended by SIGSEGV"),
        ("train: 5%\n", SLURM.format("TIMEOUT"), "", "", "SLURM ended it at its time limit"),
        ("", SLURM.format("OUT_OF_MEMORY"), "", "", "SLURM ended it for using more memory"),
        ("", SLURM.format("FAILED"), "Detected 1 oom_kill event", "", "SLURM ended it for using"),
        ("", SLURM.format("FAILED"), EXITED.format(137), "", "It was killed (SIGKILL)"),
        (
            "Error: No pair.\n",
            SLURM.format("FAILED"),
            "*** JOB 7 ON a CANCELLED AT 2026 DUE TO PREEMPTION ***",
            "",
            "No pair.",
        ),
    ],
)
def test_the_cause_is_found(tmp_path, monkeypatch, log, told, slurm_log, error, cause):
    monkeypatch.chdir(tmp_path)
    (failures := Failures()).listen(logger := logging.Logger("snakemake"), since=tmp_path)
    logs = {LOG: log} | ({} if slurm_log is None else {"7.log": slurm_log})
    for name, text in logs.items():
        write_text(Path(name), text)
    logger.error(error)
    logger.error("Error in rule", extra={"log": list(logs), "rule_msg": told})
    summary = failures.summary([("train", LOG)])
    assert summary.startswith(f"\nThe train job failed:\n  {cause}")
    assert summary.endswith("\n".join(f"  Log: {tmp_path / name}" for name in logs))
    assert summary.count("\n") < 16 and ("Remove them." in summary) == ("Remove them." in log)


def test_an_earlier_runs_log_is_not_blamed(tmp_path):
    write_text(log := tmp_path / LOG, "Error: An old story.")
    os.utime(log, (0, 0))
    (failures := Failures()).listen(logger := logging.Logger("snakemake"), since=tmp_path)
    logger.error("Error in rule", extra={"log": [str(log)], "rule_msg": "sbatch failed."})
    assert failures.summary([("train", str(log))]) == "\nThe train job failed:\n  sbatch failed."


def test_failures_are_the_last_thing_on_the_screen(tmp_path, model_folders):
    folder = tmp_path / "a 'b' \"c\" {d} $HOME 写真"
    make_mirror(folder / "my mirror")
    write_study(folder, tiny_config(model_folders["smolvlm"]))
    ruined = [f"{number:012}.jpg" for number in (*range(1, 15), 15)]
    for name in ruined:
        (folder / "my mirror/coco/images" / name).write_text(f"{name} is no photo")
    code, shown = on_terminal(local_command("--keep-going", "--quiet", "all"), folder)
    *_, first, second = shown.rstrip("\n").split("\n\n")
    logs = sorted(folder.glob("store/logs/photos/*"))
    assert code == 1
    for told, log in zip([first, second], logs, strict=True):
        cause = log.read_text().partition("Error: ")[2]
        assert any(name in cause for name in ruined)
        assert told.startswith(f"The photos job failed:\n  {cause.splitlines()[0]}")
        assert told.endswith(f"\n  Log: {log}")


def test_snakemakes_lint_finds_nothing(tmp_path):
    command = [sys.executable, "-m", "snakemake", "--snakefile", WORKFLOW / "Snakefile", "--lint"]
    write_text(tmp_path / "slurm/site.yaml", "")
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
