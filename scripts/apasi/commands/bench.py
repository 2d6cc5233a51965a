"""`apasi bench`."""

import argparse
import json
import sys
from contextlib import redirect_stdout
from typing import Any

TIMED = ["train", "describe", "inject", "questions"]


def add(commands: Any) -> None:
    bench = commands.add_parser(
        "bench",
        help="time the engine beside TRL and generate()",
        epilog="example: apasi bench --only train --rounds 1",
    )
    bench.add_argument("--json", action="store_true", help="print JSON in place of a table")
    bench.add_argument("--only", nargs="+", choices=TIMED, default=TIMED)
    bench.add_argument("--model", metavar="ID_OR_DIR", help="default: see docs/performance.md")
    bench.add_argument("--scale", type=float, default=1, help="multiply the number of samples")
    bench.add_argument(
        "--rounds", type=int, choices=range(1, 100), default=3, metavar="N", help="of each side"
    )
    bench.add_argument(
        "--count", action="store_true", help="count a GPU's tokens and passes, and time nothing"
    )
    bench.set_defaults(command=_bench)


def _bench(options: argparse.Namespace) -> None:
    with redirect_stdout(sys.stderr):  # DeepSpeed logs there, which would spoil the JSON
        from apasi.bench import counts, run

        if options.count:
            counted = counts.counted(options.model, options.scale)
            results = [record for record in counted if record["name"] in options.only]
        else:
            results = run.run_benchmarks(options.only, options.model, options.scale, options.rounds)
    as_table = counts.as_table if options.count else run.as_table
    print(json.dumps(results, indent=2) if options.json else as_table(results))
