"""`apasi clean`."""

import argparse
from typing import Any

DESCRIPTION = """\
List the results in store/ that no study uses, ask, and delete them.

A study uses what results/<study> shows, all that this was made from, and what an
unfinished run of it has planned. Delete results/<study> to give a study up."""
EXAMPLES = """\
examples:
  apasi clean --dry-run                   only list
  rm -r results/first-try; apasi clean    free what that study alone used
  apasi clean --yes                       in a script"""


def add(commands: Any) -> None:
    clean = commands.add_parser(
        "clean",
        help="list and delete results that no study uses",
        description=DESCRIPTION,
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    clean.add_argument("-n", "--dry-run", action="store_true", help="list, and delete nothing")
    clean.add_argument("-y", "--yes", action="store_true", help="do not ask")
    clean.add_argument(
        "--older-too",
        action="store_true",
        help="also what runs of version 0.3.0 or older made, and no known study shows",
    )
    clean.set_defaults(command=_clean)


def _clean(options: argparse.Namespace) -> None:
    from apasi.cluster.clean import clean

    clean(options.dry_run, options.yes, options.older_too)
