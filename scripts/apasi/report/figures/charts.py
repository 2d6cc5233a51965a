"""The figures that plot numbers. Series differ in marker, dash or hatch as well as colour."""

from itertools import zip_longest
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from apasi.plan.evaluation import TAGGED
from apasi.records.files import Record
from apasi.report.estimates import Estimate, Results
from apasi.report.figures.sheet import message

SERIES: list[dict[str, Any]] = [
    {"color": "#00508c", "marker": "o", "linestyle": "-"},
    {"color": "#c45100", "marker": "s", "linestyle": "--"},
    {"color": "#007a5a", "marker": "^", "linestyle": "-."},
    {"color": "#7a3e9d", "marker": "D", "linestyle": ":"},
]
ASKED = {"Without tags": "", "With tags": TAGGED}
BINS, TOKENS_A_POINT, FEWEST_ANSWERS = 30, 5, 0.1


def _panels(count: int, height: float = 3.2, **shared: bool) -> tuple[Figure, list[Any]]:
    figure = Figure((max(3.4 * count, 6), height), layout="constrained")
    return figure, list(figure.subplots(1, count, squeeze=False, **shared)[0])  # type: ignore[call-overload]


def _legend(figure: Figure, axes: Any, title: str | None = None) -> Figure:
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=len(labels), title=title)
    return figure


def _errors(estimates: list[Estimate]) -> np.ndarray:
    return np.abs([np.subtract(e.bounds or (e.value, e.value), e.value) for e in estimates]).T


def logps(target: Record, results: Results) -> Figure:
    rows = {
        label: results.records(row["own"]["logps"], "logps")
        for label, row in target["rows"].items()
    }
    values = [
        pair[side] for pairs in rows.values() for pair in pairs for side in ("chosen", "rejected")
    ]
    bins = np.histogram_bin_edges(values, BINS)
    figure, panels = _panels(len(rows), sharex=True, sharey=True)
    for axes, (label, pairs) in zip(panels, rows.items(), strict=True):
        chosen, rejected = ([pair[side] for pair in pairs] for side in ("chosen", "rejected"))
        axes.hist(chosen, bins, label="chosen", color=SERIES[0]["color"], alpha=0.55)
        axes.hist(
            rejected,
            bins,
            label="rejected",
            histtype="step",
            hatch="////",
            color=SERIES[1]["color"],
        )
        gap = np.mean(chosen) - np.mean(rejected)
        axes.set(
            title=f"{label}: {len(pairs)} pairs, mean gap {gap:.1f}",
            xlabel="Log-probability of the answer",
        )
        axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    panels[0].set_ylabel("Answers")
    return _legend(figure, panels[0])


def pdm(target: Record, results: Results) -> Figure:
    figure, [axes] = _panels(1)
    for (label, row), style in zip(target["rows"].items(), SERIES, strict=False):
        answers = [answer["distances"] for answer in results.records(row["own"]["pdm"], "pdm")]
        table = np.array(list(zip_longest(*answers, fillvalue=np.nan)))  # [positions, answers]
        table = table[np.isfinite(table).mean(1) >= FEWEST_ANSWERS]
        starts = range(0, len(table), TOKENS_A_POINT)
        means = [np.nanmean(table[start : start + TOKENS_A_POINT]) for start in starts]
        middles = [(start + 1 + min(start + TOKENS_A_POINT, len(table))) / 2 for start in starts]
        axes.plot(middles, means, label=f"{label} ({len(answers)} answers)", markersize=3, **style)
    axes.set(
        xlabel=f"Token of the answer, in groups of {TOKENS_A_POINT}",
        ylabel="Mean PDM-H",
    )
    axes.set_ylim(bottom=0)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return _legend(figure, axes, "A higher curve leans more on the image")


def curricula(target: Record, results: Results) -> Figure:
    columns, rows = target["columns"], target["rows"]
    found = [
        {
            label: [results.of(row | {"at": t}, column) for t in range(row["at"] + 1)]
            for label, row in rows.items()
        }
        for column in columns
    ]
    whys = [e for lines in found for line in lines.values() for e in line if isinstance(e, str)]
    if whys or not columns:
        return message(f"The scores for this figure are {whys[0] if whys else 'not run'}.")
    figure, panels = _panels(len(columns))
    for axes, column, lines in zip(panels, columns, found, strict=True):
        for number, (label, line) in enumerate(lines.items()):
            estimates = [estimate for estimate in line if isinstance(estimate, Estimate)]
            places = np.arange(len(line)) + 0.05 * (
                number - 1.5
            )  # so that the bars do not hide each other
            values = [estimate.value for estimate in estimates]
            axes.errorbar(
                places,
                values,
                _errors(estimates),
                label=label,
                elinewidth=0.6,
                markersize=4,
                **SERIES[number],
            )
        side = "lower" if column["lower"] else "higher"
        axes.set(xlabel="Iteration; 0 is untuned", ylabel=f"{column['label']}; {side} is better")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return _legend(figure, panels[0], "Injection rates; bars are 95% intervals")


def capabilities(target: Record, results: Results) -> Figure:
    rows, shown = target["rows"], {}
    roles = results.seeds(next(iter(rows.values())))[0]
    for column in target["columns"]:
        metrics = results.metrics(roles[column["benchmark"]])
        # MMBench's finer categories and MM-Vet's exact sets are too small to read anything from.
        if names := [name for name in metrics if name.rpartition("/")[0] == column["metric"]]:
            shown[column["label"]] = [column | {"metric": name} for name in names]
    if not shown:
        return message(
            "This figure needs MMBench, a judged MM-Vet or POPE in `evaluate.benchmarks`."
        )
    figure, panels = _panels(len(shown), 3.6)
    for axes, (title, categories) in zip(panels, shown.items(), strict=True):
        places = np.arange(len(categories))
        for number, (label, row) in enumerate(rows.items()):
            estimates = [e for c in categories if isinstance(e := results.of(row, c), Estimate)]
            style = SERIES[number] | {"linestyle": "none", "elinewidth": 0.8, "label": label}
            values = [estimate.value for estimate in estimates]
            axes.errorbar(values, places + 0.25 * (number - 0.5), xerr=_errors(estimates), **style)
        names = [
            c["metric"].partition("/")[2].replace("_", " ").replace(" (", "\n(") for c in categories
        ]
        axes.set(yticks=places, yticklabels=names, xlabel=title, ylim=(len(places) - 0.5, -0.5))
    return _legend(figure, panels[0], "Bars are 95% intervals")


def lambdas(target: Record, results: Results) -> Figure:
    columns, rows = target["columns"], sorted(target["rows"].values(), key=_lambda)
    if not columns:
        return message("This figure needs vhtest, mme or pope in `evaluate.benchmarks`.")
    figure, panels = _panels(len(columns))
    for axes, column in zip(panels, columns, strict=True):
        for style, (label, suffix) in zip(SERIES, ASKED.items(), strict=False):
            found = [results.of(row | {"suffix": suffix}, column) for row in rows]
            estimates = [estimate for estimate in found if isinstance(estimate, Estimate)]
            if len(estimates) == len(rows):
                places = [_lambda(row) + 0.03 * bool(suffix) for row in rows]
                values, errors = [e.value for e in estimates], _errors(estimates)
                axes.errorbar(places, values, errors, label=label, elinewidth=0.6, **style)
        title = "" if axes.has_data() else str(results.of(rows[0], column))
        axes.set(xlabel="Lambda", ylabel=column["label"], title=title)
    fullest = max(panels, key=lambda axes: len(axes.containers))
    return _legend(figure, fullest, "Bars are 95% intervals") if fullest.containers else figure


def _lambda(row: Record) -> float:
    return row["gvf"]["lambda"]
