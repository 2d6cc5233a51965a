"""`apasi doctor`: everything that could fail after hours in the queue, tried beforehand."""

import textwrap
from collections.abc import Callable
from functools import partial
from pathlib import Path

from apasi.cluster.checks import Unsure, container, judge, models, scheduler, storage
from apasi.cluster.launch import Launch
from apasi.errors import UserError


def examine(file: Path | None, overrides: list[str], targets: list[str], probe: bool) -> bool:
    """Prints a line for each check, and returns whether none failed."""
    launch = Launch.of_options(file, overrides, in_image=False, targets=targets)
    launch.plan.write(dry_run=True)
    print(
        f"Study {launch.study.name}: {len(launch.model_jobs())} results that need a GPU are to do."
    )
    checks: dict[str, Callable[[Launch], str]] = {
        "scheduler": scheduler.partitions,
        "account": scheduler.account,
        "requests": scheduler.largest_request,
        "image": container.image,
        "binds": container.binds,
        "GPU memory": partial(container.gpu, probe=probe),
        "disk space": storage.disk,
        "models": models.reachable,
        "data": storage.data,
        "judge": judge.judges,
    }
    verdicts = [_report(name, partial(check, launch)) for name, check in checks.items()]
    return "FAIL" not in verdicts


def _report(name: str, check: Callable[[], str]) -> str:
    try:
        verdict, text = "ok", check()
    except Unsure as doubt:
        verdict, text = "note", str(doubt)
    except UserError as error:
        verdict, text = "FAIL", str(error)
    print(f"{verdict:5} {name:11}", textwrap.indent(text, " " * 18).lstrip(), flush=True)
    return verdict
