"""The command line. Each command imports what it needs, so that the others start at once."""

import argparse
import logging
import os
import sys

from apasi import __version__
from apasi.commands import bench, clean, describe, export, init, job, run, score, study
from apasi.errors import explained

EXAMPLES = """\
examples:
  apasi run --images ~/photos      tune on your photos, and score before and after
  apasi describe photo.jpg         see what changed
  apasi export                     write a model that plain transformers loads
  apasi COMMAND --help             a command's options and examples"""


def main(arguments: list[str] | None = None) -> None:
    parser = _parser()
    options, unknown = parser.parse_known_args(arguments)
    if unknown and "for_snakemake" not in options:
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    options.for_snakemake = unknown
    logging.basicConfig(format="%(message)s")
    logging.getLogger("apasi").setLevel(logging.INFO)
    try:
        with explained():
            options.command(options)
            sys.stdout.flush()
    except BrokenPipeError:
        if "spec" in options:  # a job, whose log must say why it failed
            raise
        # A reader such as `head` has seen enough. Python would try to write again at its exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="apasi",
        description="Make a vision-language model hallucinate less, and measure whether it does.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (run, init, describe, export, score, study, clean, bench, job):
        module.add(commands)
    return parser
