"""The papers' figures, by their kind in config/experiments*.yaml."""

import warnings
from collections.abc import Callable
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from apasi.records.files import Record, atomic
from apasi.report.estimates import Results
from apasi.report.figures import charts, examples

DRAWERS: dict[str, Callable[[Record, Results], Figure]] = {
    "sources": examples.sources,
    "pipeline": examples.pipeline,
    "cloud": examples.cloud,
    "variants": examples.variants,
    "answers": examples.answers,
    "logps": charts.logps,
    "curricula": charts.curricula,
    "pdm": charts.pdm,
    "capabilities": charts.capabilities,
    "lambdas": charts.lambdas,
    "outcomes": examples.outcomes,
}
STYLE = {
    "font.size": 9,
    "text.parse_math": False,  # a model's "$" is a dollar
    "text.hinting": "none",  # it would make letters narrower than the sheet counts them
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "savefig.dpi": 130,
}


def draw(target: Record, results: Results, paths: list[Path]) -> None:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = DRAWERS[target["kind"]](target, results)
        for path in paths:
            with atomic(path) as scratch:
                figure.savefig(scratch, format=path.suffix[1:])
