"""Why a run's jobs failed, and where their logs are, as the last lines on the screen."""

import logging
import re
import signal
import textwrap
from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path
from typing import Any

MOST_LINES, MOST_LOGS, TAIL_BYTES = 12, 3, 1 << 20
MEMORY = "Lower `execution.slots` or `execution.micro_batch`"
# By SLURM's status, or by what it writes in its own log: a cluster need not keep the status.
SLURM_ENDS = {
    "'TIMEOUT'|DUE TO TIME LIMIT": "SLURM ended it at its time limit. Run again, which resumes "
    "it, or raise `execution.minutes`, and `max_hours` in slurm/site.yaml.",
    "'OUT_OF_MEMORY'|oom.kill|[Ee]xceeded .*memory limit": "SLURM ended it for using more memory "
    f"than it asked for. {MEMORY}, or ask for more with --set-resources RULE:mem_mb=N.",
    "'CANCELLED|JOB .* CANCELLED AT": "It was cancelled in SLURM. Run again, which resumes it.",
}
# As Snakemake quotes a shell, which gives 128 plus the number of a signal.
EXIT = re.compile(r"non-zero exit status (\d+)|died with <Signals\.\w+: (\d+)>")
RANK = re.compile(r"^\[rank\d+\]: ?", re.MULTILINE)


class Failures(logging.Handler):
    """Listens to Snakemake's logger, which hears of every error even under --quiet."""

    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.started = 0.0
        self.reports: dict[str, dict[str, Any]] = {}  # by the job's log; the last attempt's stays
        self.errors: list[str] = []

    def listen(self, logger: logging.Logger, since: Path) -> None:
        """`since` was just written in the store, whose clock need not be this machine's."""
        self.started = since.stat().st_mtime
        logger.addHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        if logs := vars(record).get("log"):
            self.reports[logs[0]] = vars(record)
        else:
            self.errors.append(record.getMessage())

    def summary(self, failed: Iterable[tuple[str, str]]) -> str:
        """Of these rules and logs. Shards that failed alike are told of once."""
        alike: dict[tuple[str, str], list[list[Path]]] = defaultdict(list)
        for rule, log in sorted(failed):
            cause, logs = self._examined(log)
            alike[Path(log).parent.name if rule == "gather" else rule, cause].append(logs)
        lines = []
        for (rule, cause), jobs in alike.items():
            which = f"{len(jobs)} {rule} jobs" if len(jobs) > 1 else f"The {rule} job"
            lines += ["", f"{which} failed:", textwrap.indent(cause, "  ")]
            lines += [f"  Log: {path.absolute()}" for logs in jobs[:MOST_LOGS] for path in logs]
            if len(jobs) > MOST_LOGS:
                lines[-1] += f", and those of {len(jobs) - MOST_LOGS} more jobs"
        return "\n".join(lines)

    def _examined(self, log: str) -> tuple[str, list[Path]]:
        """The cause, and the logs that this run wrote: the job's own, then the scheduler's."""
        report = self.reports.get(log, {})
        texts = {name: self._tail(Path(name)) for name in report.get("log", [log]) if name}
        logs = [Path(name) for name, text in texts.items() if text is not None]
        own = texts.pop(log) or ""
        told = report.get("rule_msg") or ""
        errors = [error for error in self.errors if Path(log).stem.split("-")[0] in error]
        exits = [error for error in errors if log in error][-1:]
        around = "\n".join([told, *filter(None, texts.values()), *exits])
        cause = _ended_from_outside(around) or _message(own) or told or "".join(errors[-1:])
        return _shortened(cause or "It left no message."), logs

    def _tail(self, log: Path) -> str | None:
        """A job that never started leaves an earlier run's log in place."""
        if not log.is_file() or (status := log.stat()).st_mtime < self.started:
            return None
        with log.open("rb") as file:
            file.seek(max(0, status.st_size - TAIL_BYTES))
            return file.read().decode(errors="replace")


def _ended_from_outside(said: str) -> str | None:
    # A requeued job appends to SLURM's log, and was not cancelled for good.
    said = re.sub(r".*DUE TO (PREEMPTION|JOB REQUEUE|NODE FAILURE).*", "", said)
    for pattern, cause in SLURM_ENDS.items():
        if re.search(pattern, said):
            return cause
    for status, number in EXIT.findall(said)[-1:]:
        code = int(number or int(status) - 128)
        if code == signal.SIGKILL:
            return f"It was killed (SIGKILL), as happens when memory runs out. {MEMORY}."
        if code in list(signal.Signals):
            name = signal.Signals(code).name
            return f"It was ended by {name} ({signal.strsignal(code)}). Run again to resume it."
    return None


def _message(log: str) -> str:
    """The last error of ours or exception of Python's, or else the last line."""
    lines, found, in_traceback = RANK.sub("", log).splitlines(), [], False
    for number, line in enumerate(lines):
        if line.startswith("Traceback (most recent call last)"):
            in_traceback = True
        elif line.startswith("Error: ") or (in_traceback and line[:1].strip()):
            in_traceback = False
            found.append(number)
    if not found:
        return "".join([line for line in lines if line.strip()][-1:])
    last = "\n".join(takewhile(str.strip, lines[found[-1] :])).removeprefix("Error: ")
    if "its message is above" in last and len(found) > 1:  # torchrun's, after that of a rank
        return f"{lines[found[-2]].removeprefix('Error: ')}\n{last}"
    return last


def _shortened(text: str) -> str:
    """A long list's remedy is at its end."""
    lines = text.strip().splitlines()
    if len(lines) > MOST_LINES:
        lines[MOST_LINES - 3 : -2] = [f"... ({len(lines) - MOST_LINES + 1} more lines)"]
    return "\n".join(lines)
