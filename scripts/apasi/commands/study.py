"""`apasi plan`, `apasi doctor` and `apasi submit`, which read a study as Snakemake would."""

import argparse
import sys
from typing import Any

from apasi.commands.options import add_study_options, chosen_study


def add(commands: Any) -> None:
    study = argparse.ArgumentParser(add_help=False)
    add_study_options(study, otherwise="the paper study")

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
    submit.set_defaults(command=_submit, for_snakemake=[])


def _plan(options: argparse.Namespace) -> None:
    from apasi.cluster.forecast import forecast
    from apasi.cluster.launch import Launch

    file, overrides, _ = chosen_study(options)
    print(forecast(Launch.of_options(file, overrides, False, options.targets)))


def _doctor(options: argparse.Namespace) -> None:
    from apasi.cluster.doctor import examine

    file, overrides, _ = chosen_study(options)
    sys.exit(0 if examine(file, overrides, options.targets, options.probe) else 1)


def _submit(options: argparse.Namespace) -> None:
    from apasi.cluster.submit import submit

    file, overrides, _ = chosen_study(options)
    submit(file, overrides, options.for_snakemake)
