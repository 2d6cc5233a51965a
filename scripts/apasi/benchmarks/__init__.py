"""One file for each benchmark, from its downloads to its scores. Never imports torch."""

from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from apasi.benchmarks.base import Benchmark
    from apasi.records.spec import Spec

# By their names in `evaluate`. Each is imported when it is used, so that `apasi --help` is quick.
BENCHMARKS = {
    "chair": "chair:ObjectHalBench",
    "amber": "amber:Amber",
    "pope": "pope:Pope",
    "pope-describe": "pope:Pope",
    "pope-style": "pope_style:PopeStyle",
    "mmbench": "mmbench:MMBench",
    "mmbench-test": "mmbench_test:MMBenchTest",
    "mmvet": "mmvet:MMVet",
    "llava-bench": "llava_bench:LlavaBench",
    "mme": "mme:Mme",
    "vhtest": "vhtest:VHTest",
}


def load(name: str, settings: dict[str, Any], files: dict[str, Path] | None = None) -> "Benchmark":
    return resolve_name(f"{__name__}.{BENCHMARKS[name]}")(settings, files)


def of_spec(spec: "Spec") -> "Benchmark":
    return load(spec.settings["benchmark"], spec.settings, {r: spec.path(r) for r in spec.inputs})


def first_name(name: str) -> str:
    """Benchmarks that differ only in their settings share questions and photos under this name."""
    return next(other for other in BENCHMARKS if BENCHMARKS[other] == BENCHMARKS[name])
