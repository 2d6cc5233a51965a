"""`apasi export`: a trained model, or its pairs, for use without this package."""

import argparse
import os
from pathlib import Path
from typing import Any

from apasi.errors import UserError

EXPORTS = Path("exported")
EXAMPLES = """examples:
  apasi export                                  the only run's last iteration
  apasi export results/demo/apasi/iter1 my-model
  apasi export results/demo --dtype fp16        half the size; prints what that costs
  apasi export results/demo --pairs --out my-pairs

docs/export.md shows how to load each."""


def add(commands: Any) -> None:
    export = commands.add_parser(
        "export",
        help="write a merged model that transformers loads, or the pairs as a data set",
        description="Write a trained model with its processor and a model card, or its pairs.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    export.add_argument(
        "result",
        nargs="?",
        type=Path,
        metavar="RESULT",
        help="a study, run or iteration in results/ (default: the only run's last iteration)",
    )
    export.add_argument(
        "folder",
        nargs="?",
        type=Path,
        metavar="OUT",
        help=f"the folder to make (default: {EXPORTS}/STUDY-RUN-iterT)",
    )
    export.add_argument("--out", "--output", "-o", type=Path, help="the same as OUT")
    export.add_argument("--pairs", action="store_true", help="the pairs and photos, as Parquet")
    export.add_argument(
        "--dtype",
        type=lambda name: {"float32": "fp32", "float16": "fp16", "bfloat16": "bf16"}.get(
            name, name
        ),
        choices=["fp32", "fp16", "bf16"],
        help="default: one that rounds nothing of the tuning away",
    )
    export.add_argument(
        "--base", type=Path, metavar="DIR", help="the base model's folder, if it has moved"
    )
    export.set_defaults(command=_export)


def _export(options: argparse.Namespace) -> None:
    from apasi.export.base import base_of
    from apasi.export.destination import Destination
    from apasi.export.iteration import PAIRS, TUNED, find
    from apasi.export.libraries import needing_torch
    from apasi.processes import imported

    if options.folder and options.out:
        raise UserError(f"Both {options.folder} and --out name the folder to make. Give one.")
    if options.pairs and (options.dtype or options.base):
        raise UserError("--dtype and --base are for a model. Leave them out with --pairs.")
    iteration = find(options.result, PAIRS if options.pairs else TUNED)
    name = iteration.name + "-pairs" * options.pairs
    given = options.folder or options.out or EXPORTS / name
    kept = {"the store": iteration.store, "the iteration's results": iteration.folder}
    if options.pairs:
        out = Destination(given, name, kept)
        count = imported("apasi.export.pairs:export_pairs")(iteration, out)
        print(f"Wrote the {count:,} pairs of {os.path.relpath(iteration.folder)} to {given}")
        return
    base = base_of(iteration, options.base)
    out = Destination(given, name, kept | {"the base model": base.folder})
    os.environ["CUDA_VISIBLE_DEVICES"] = ""  # merging is quick, and the model may not fit a card
    export_model = needing_torch("apasi.export.model:export_model")
    for loss in export_model(iteration, base, out, options.dtype):
        print(loss)
    size = sum(path.stat().st_size for path in out.path.iterdir()) / 1e6
    print(f"Wrote the model of {os.path.relpath(iteration.folder)} to {given} ({size:,.0f} MB)")
