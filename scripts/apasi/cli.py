"""The command line. Each command imports what it needs, so that the others start at once."""

import argparse
import json
import logging
import pkgutil
import re
import signal
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from apasi import PACKAGE, __version__, benchmarks
from apasi.errors import explained

TIMED = ["train", "describe", "inject", "questions"]


def main(arguments: list[str] | None = None) -> None:
    parser = _parser()
    options, unknown = parser.parse_known_args(arguments)
    if unknown and options.command is not _submit:
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    options.for_snakemake = unknown
    logging.basicConfig(format="%(message)s")
    logging.getLogger("apasi").setLevel(logging.INFO)
    with explained():
        options.command(options)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="apasi",
        description="Make a vision-language model hallucinate less, and measure whether it does. "
        "Studies run through Snakemake: snakemake --cores 2 --configfile STUDY.yaml",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    for module in pkgutil.iter_modules([str(PACKAGE / "commands")]):
        pkgutil.resolve_name(f"apasi.commands.{module.name}:add")(commands)
    _add_score(commands)

    table = commands.add_parser("table", help="print a finished study's scores")
    table.add_argument("folder", type=Path, help="such as results/demo")
    table.set_defaults(command=_table)

    bench = commands.add_parser("bench", help="time the engine beside TRL and generate()")
    bench.add_argument("--json", action="store_true", help="print JSON in place of a table")
    bench.add_argument("--only", nargs="+", choices=TIMED, default=TIMED)
    bench.add_argument("--model", metavar="ID_OR_DIR", help="default: see docs/performance.md")
    bench.add_argument("--scale", type=float, default=1, help="multiply the number of samples")
    bench.add_argument(
        "--rounds", type=int, choices=range(1, 100), default=3, metavar="N", help="of each side"
    )
    bench.set_defaults(command=_bench)

    study = argparse.ArgumentParser(add_help=False)
    study.add_argument("--configfile", type=Path, metavar="FILE", help="default: the paper study")
    study.add_argument(
        "--config", nargs="+", default=[], metavar="KEY=VALUE", help="as Snakemake's"
    )

    targets = argparse.ArgumentParser(add_help=False)
    targets.add_argument("targets", nargs="*", help="such as table2 or everything")

    plan = commands.add_parser(
        "plan",
        parents=[targets, study],
        help="print the jobs that a study would still run, why, and their cost",
        epilog="example: apasi plan table2 --configfile config/studies/coco-small.yaml",
    )
    plan.set_defaults(command=_plan)

    doctor = commands.add_parser(
        "doctor",
        parents=[targets, study],
        help="check a cluster and a study before anything is queued",
        epilog="example: apasi doctor --configfile config/studies/coco-small.yaml --probe",
    )
    doctor.add_argument(
        "--probe", action="store_true", help="also queue a short job that tries the image on a GPU"
    )
    doctor.set_defaults(command=_doctor)

    submit = commands.add_parser(
        "submit",
        parents=[study],
        help="download here, then run `snakemake --profile slurm` as a SLURM job",
        epilog="Other arguments go to Snakemake. example: apasi submit --config seed=1",
        allow_abbrev=False,
    )
    submit.set_defaults(command=_submit)

    job = commands.add_parser("job", help="run one step of a study (the workflow calls this)")
    job.add_argument("spec", type=Path)
    job.add_argument("--shards", type=int, help="without --shard: gather this many shards")
    job.add_argument("--shard", type=int)
    job.add_argument("--ranks", type=int, help="train with this many processes")
    job.add_argument("--as-rank", action="store_true", help="be one of them")
    job.set_defaults(command=_job)
    return parser


def _add_score(commands: Any) -> None:
    score = commands.add_parser(
        "score",
        help="score files of answers to a benchmark",
        epilog="example: apasi score pope answers.jsonl --mirror data. "
        "docs/benchmarks.md describes each format.",
    )
    # The other two exist only in a study, which makes their questions or their submission.
    names = [name for name in benchmarks.BENCHMARKS if name not in ("pope-style", "mmbench-test")]
    spellings = {name.replace("-", ""): name for name in names} | {"objecthalbench": "chair"}
    score.add_argument(
        "benchmark",
        type=lambda name: spellings.get(re.sub(r"[\W_]", "", name.lower()), name),
        choices=names,
    )
    score.add_argument("answers", type=Path, nargs="+", help="in the benchmark's official format")
    score.add_argument("--mirror", metavar="DIR", help="data to use in place of downloads")
    score.add_argument("--records", type=Path, metavar="FILE", help="write each sample's record")
    score.add_argument(
        "--normaliser", choices=["opera", "apasi"], help="chair: whose scorer (default: opera)"
    )
    score.add_argument(
        "--without-sentence",
        type=int,
        choices=range(1, 100),
        metavar="K",
        help="chair: leave out each answer's Kth sentence",
    )
    score.add_argument("--parser", help="pope: llava or apasi; amber: exact or first-word")
    score.add_argument("--version", help="mmbench: 1.1, 1.0 or 20230712")
    score.add_argument(
        "--judge", metavar="MODEL", help="for mmvet, llava-bench, mmbench and vhtest"
    )
    score.add_argument("--judge-url", metavar="URL", help="default: OpenAI's")
    score.add_argument("--judge-key-variable", metavar="NAME", help="the variable with its key")
    score.add_argument("--runs", type=int, choices=range(1, 11), metavar="N", help="of the judge")
    score.add_argument(
        "--sheet", dest="sheets", action="append", metavar="FILE", help="vhtest: people's marks"
    )
    score.add_argument(
        "--write-sheet", type=Path, metavar="DIR", help="vhtest: write a sheet for people to mark"
    )
    score.set_defaults(command=_score)


def _score(options: argparse.Namespace) -> None:
    from apasi.scoring.command import score_files

    settings = {
        key: vars(options)[key]
        for key in ("normaliser", "parser", "version", "runs", "without_sentence", "sheets")
    }
    judge = {
        "model": options.judge,
        "url": options.judge_url,
        "key_variable": options.judge_key_variable,
    }
    given = options.benchmark, options.answers, options.mirror
    print(json.dumps(score_files(*given, settings, judge, options.records, options.write_sheet)))


def _table(options: argparse.Namespace) -> None:
    from apasi.report.table import as_text

    print(as_text(options.folder))


def _bench(options: argparse.Namespace) -> None:
    from apasi.bench.run import as_table, run_benchmarks

    with redirect_stdout(sys.stderr):  # DeepSpeed logs there, which would spoil the JSON
        results = run_benchmarks(options.only, options.model, options.scale, options.rounds)
    print(json.dumps(results, indent=2) if options.json else as_table(results))


def _plan(options: argparse.Namespace) -> None:
    from apasi.cluster.forecast import forecast
    from apasi.cluster.launch import Launch

    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # its table is long, and goes into `head`
    print(forecast(Launch.of_options(options.configfile, options.config, False, options.targets)))


def _doctor(options: argparse.Namespace) -> None:
    from apasi.cluster.doctor import examine

    sys.exit(
        0 if examine(options.configfile, options.config, options.targets, options.probe) else 1
    )


def _submit(options: argparse.Namespace) -> None:
    from apasi.cluster.submit import submit

    submit(options.configfile, options.config, options.for_snakemake)


def _job(options: argparse.Namespace) -> None:
    from apasi import jobs
    from apasi.records.spec import Spec

    spec = Spec.load(options.spec)
    if options.ranks:
        spec.hints["ranks"] = options.ranks
    if options.as_rank:
        from apasi.train.launcher import train_as_rank

        train_as_rank(spec)
    elif options.shards is None:
        jobs.run(spec)
    elif options.shard is None:
        jobs.gather(spec, options.shards)
    else:
        jobs.run_shard(spec, options.shard, options.shards)
