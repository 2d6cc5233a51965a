"""`apasi run`: the whole workflow on the user's own photos."""

import argparse
import difflib
import re
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

from apasi import WORKFLOW
from apasi.commands.options import (
    NAMES_OR_PATHS,
    OWN_CONFIG,
    PATHS,
    add_study_options,
    chosen_study,
)
from apasi.errors import UserError

EXAMPLES = """\
Other arguments go to Snakemake. examples:
  apasi run --images ~/photos
  apasi run --images list.csv --root ~/photos --labels labels.csv --dry-run
  apasi run --images ~/photos --model llava-1.5-7b --profile slurm
  apasi run --images ~/photos --study three-rounds --config 'inject={rates: [0.6, 0.4, 0.2]}'"""
SETS_CORES = re.compile(r"(-[a-z]*[cj](\d*|all)|-e|--(cores|jobs|executor)(=.*)?)")
ONLY_CORES = re.compile(r"((-[cj]|--cores|--jobs)[= ]?(\d+|all))?")


def add(commands: Any) -> None:
    run = commands.add_parser(
        "run",
        help="tune a model on your photos, and score it before and after",
        description="Tunes a model on your photos, and scores it on some that are held out.\n"
        "It writes ./results and ./store.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add_study_options(run, otherwise="the defaults")
    run.add_argument("--directory", "-d", type=Path, default=Path(), help="the working folder")
    run.add_argument("--profile", metavar="DIR", help="slurm runs it on a cluster")
    run.set_defaults(command=_run, for_snakemake=[])


def _run(options: argparse.Namespace) -> None:
    _check_spelling(options.for_snakemake)
    file, overrides, name = chosen_study(options, options.directory)
    if file is None:
        raise UserError(
            f"Name your photos with --images DIR, or in the {OWN_CONFIG} of `apasi init`."
        )
    arguments = [*_arguments(options), f"--configfile={file.absolute()}", "--config", *overrides]
    scores = options.directory / "results" / name / "scores.csv"
    before = _written(scores)
    if code := _to_its_end([sys.executable, "-m", "snakemake", *arguments]):
        sys.exit(code if code > 0 else 128 - code)
    # Other arguments can ask Snakemake for something else than a run, such as a graph of it.
    is_plain_run = ONLY_CORES.fullmatch(" ".join(options.for_snakemake))
    if scores.exists() and (is_plain_run or _written(scores) != before):
        from apasi.report.table import as_text

        print(as_text(scores.parent))


def _check_spelling(arguments: list[str]) -> None:
    """Snakemake would answer with its own several hundred options."""
    ours = [*PATHS, *NAMES_OR_PATHS, "skip-unreadable"]
    for name in (one[2:].partition("=")[0] for one in arguments if one.startswith("--")):
        if near := difflib.get_close_matches(name, ours, n=1, cutoff=0.8):
            raise UserError(f"--{name} is no option. Did you mean --{near[0]}?")


def _arguments(options: argparse.Namespace) -> list[str]:
    arguments = [*options.for_snakemake, f"--snakefile={WORKFLOW / 'Snakefile'}"]
    if profile := options.profile:
        is_ours = profile == "slurm" and not Path(profile, "config.yaml").is_file()
        arguments.append(f"--profile={WORKFLOW / profile if is_ours else profile}")
    elif not any(map(SETS_CORES.fullmatch, options.for_snakemake)):
        arguments.append("--cores=all")
    return arguments + [f"--directory={options.directory}"] * (options.directory != Path())


def _written(file: Path) -> int | None:
    return file.stat().st_mtime_ns if file.exists() else None


def _to_its_end(command: list[str]) -> int:
    """Snakemake stops its jobs on a signal, and has the last word."""
    with subprocess.Popen(command) as child:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # a terminal sends it to both
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda number, _: child.send_signal(number))
        return child.wait()
