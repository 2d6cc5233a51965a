"""`apasi job`, which every rule calls."""

import argparse
from pathlib import Path
from typing import Any


def add(commands: Any) -> None:
    job = commands.add_parser("job", help="run one step of a study (the workflow calls this)")
    job.add_argument("spec", type=Path)
    job.add_argument("--shards", type=int, help="without --shard: gather this many shards")
    job.add_argument("--shard", type=int)
    job.add_argument("--ranks", type=int, help="train with this many processes")
    job.add_argument("--as-rank", action="store_true", help="be one of them")
    job.set_defaults(command=_job)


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
