"""Runs the benchmarks that were asked for."""

from pathlib import Path
from tempfile import TemporaryDirectory

from apasi.bench.generation import compare
from apasi.bench.subject import Subject
from apasi.bench.training import train
from apasi.records.files import Record


def run_benchmarks(names: list[str], model: str | None, scale: float, rounds: int) -> list[Record]:
    results = []
    with TemporaryDirectory() as scratch:
        for name in names:
            subject = Subject(model, scale, rounds, Path(scratch))
            results += train(subject) if name == "train" else compare(subject, name)
    return results


def as_table(results: list[Record]) -> str:
    from tabulate import tabulate

    return tabulate(results, headers="keys", floatfmt=".2f")
