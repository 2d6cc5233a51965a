"""`apasi score` and `apasi table`."""

import argparse
import json
import re
from pathlib import Path
from typing import Any

from apasi import benchmarks
from apasi.errors import UserError


def add(commands: Any) -> None:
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

    table = commands.add_parser(
        "table", help="print a finished study's scores", epilog="example: apasi table results/demo"
    )
    table.add_argument("folder", type=Path, nargs="?", help="default: every study in results/")
    table.set_defaults(command=_table)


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

    studies = [path.parent for path in sorted(Path("results").glob("*/scores.csv"))]
    if not (folders := [options.folder] if options.folder else studies):
        raise UserError("results/ holds no finished study. Name the folder of one.")
    print("\n\n".join(map(as_text, folders)))
