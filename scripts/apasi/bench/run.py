"""Runs the benchmarks that were asked for."""

from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory

from apasi.bench.subject import Subject
from apasi.records.files import Record


def run_benchmarks(names: list[str], model: str | None, scale: float, rounds: int) -> list[Record]:
    results = []
    with TemporaryDirectory() as scratch:
        for name in names:
            # Imported one by one, since only `train` needs TRL.
            module = "training" if name == "train" else "generation"
            results += resolve_name(f"apasi.bench.{module}:{name}")(
                Subject(model, scale, rounds, Path(scratch))
            )
    return results


def as_table(results: list[Record]) -> str:
    from tabulate import tabulate

    return tabulate(results, headers="keys", floatfmt=".2f")
