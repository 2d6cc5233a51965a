"""The papers' tables, by their kind in config/experiments*.yaml."""

from collections.abc import Callable
from pathlib import Path

from apasi.benchmarks.intervals import ratio
from apasi.inject.templates import TEMPLATES
from apasi.records.files import Record, read_json
from apasi.report import verdict
from apasi.report.cooccurrence import neighbour_shares
from apasi.report.cost import cost_of
from apasi.report.estimates import NOT_RUN, Estimate, Results, in_words
from apasi.report.grids import Cell, Grid

INTERVALS = (
    "Brackets hold 95% intervals. A change is from the row's own untuned model, on the same photos."
)
NOT_COMPARED = (
    "This study has another model or other data than the paper, whose figures are left out."
)
PAPER_GPUS = 8


def scores(target: Record, results: Results) -> Grid:
    columns, rows, records, notes = target["columns"], list[list[Cell]](), [], [INTERVALS]
    for label, row in target["rows"].items():
        found = [results.of(row, column) for column in columns]
        changes = [results.change(row, column) for column in columns]
        paper = [row["paper"].get(c["name"]) if row and c["own"] else None for c in columns]
        seeds = max((e.seeds for e in found if isinstance(e, Estimate)), default=1)
        name = label + f" ({seeds} seeds)" * (seeds > 1)
        rows.append([name, *(e if isinstance(e, str) else in_words(e) for e in found)])
        if any(changes):
            rows.append([" change", *(in_words(c, signed=True) if c else "" for c in changes)])
        if any(paper):
            rows.append(
                [" in the paper" + " (see below)" * bool(target["caveat"]), *map(_figure, paper)]
            )
        records += [
            _record(label, *cell) for cell in zip(columns, found, changes, paper, strict=True)
        ]
        for other in target.get("against", {}).get(label, []):
            gaps = [results.gap(row, target["rows"][other], column) for column in columns]
            rows.append([f" minus {other}", *(in_words(g, signed=True) if g else "" for g in gaps)])
            records += [
                _record(f"{label} minus {other}", column, gap or NOT_RUN, None, None)
                for column, gap in zip(columns, gaps, strict=True)
            ]
        if target["kind"] == "scores":
            notes += [f"{label}: {line}" for line in verdict.warnings(row, columns, results)]
    for label, figures in target.get("quoted", {}).items() if target["comparable"] else []:
        paper = [figures.get(column["name"]) if column["own"] else None for column in columns]
        rows.append([f"{label} (quoted)", *map(_figure, paper)])
        records += [
            _record(label, c, NOT_RUN, None, p) for c, p in zip(columns, paper, strict=True) if p
        ]
    if None in target["rows"].values():
        notes.append(
            "A row that is not run needs the paper's data, or settings under `experiments`."
        )
    if target["lacking"]:
        notes.append(
            f"The paper's columns that this study does not score: {', '.join(target['lacking'])}."
        )
    if columns and not any(column["name"] in target["asked"] for column in columns):
        notes.append("CHAIR is shown in their place.")
    if labelled := _model_labelled(target, results):
        notes += dict.fromkeys(note for at in labelled.values() for note in results.notes(at))
        sources = {cell: labels_of(folder, results) for cell, folder in labelled.items()}
        records = [r | {"labels": sources.get((r["model"], r["benchmark"]))} for r in records]
    is_compared = any(row and row["comparable"] for row in target["rows"].values())
    notes += _judges(target, results) + (target.get("notes", []) if is_compared else [NOT_COMPARED])
    if is_compared and target["caveat"]:
        notes.append(target["caveat"])
        records = [
            record | {"paper_note": record["paper"] and target["caveat"]} for record in records
        ]
    header = [
        "Answers" if target["kind"] == "sentences" else "Model",
        *(column["label"] + "\u00a0\u2193" * column["lower"] for column in columns),
    ]
    return Grid(header, rows, notes, records)


def _figure(value: float | None) -> str:
    return "" if value is None else f"{value:.1f}"


def _record(
    label: str, column: Record, found: Estimate | str, change: Estimate | None, paper: float | None
) -> Record:
    def three(name: str, estimate: Estimate | None) -> Record:
        low, high = (estimate and estimate.bounds) or (None, None)
        return {name: estimate and estimate.value, f"{name}_low": low, f"{name}_high": high}

    place = {"model": label, "benchmark": column["benchmark"], "metric": column["metric"]}
    estimate, note = (None, found) if isinstance(found, str) else (found, None)
    rest = {"paper": paper, "seeds": estimate and estimate.seeds, "note": note}
    return place | three("value", estimate) | three("change", change) | rest


def labels_of(folder: str | None, results: Results) -> str | None:
    """Which model labelled the photos of these scores, in words, if one did."""
    return results.metrics(folder).get("labels", {}).get("value") if folder else None


def _model_labelled(target: Record, results: Results) -> dict[tuple[str, str], str]:
    """The folders of such scores, by row and benchmark."""
    folders = {
        (label, column["benchmark"]): results.seeds(row)[0].get(column["benchmark"])
        for label, row in target["rows"].items()
        if row
        for column in target["columns"]
    }
    return {cell: at for cell, at in folders.items() if at and labels_of(at, results)}


def _judges(target: Record, results: Results) -> list[str]:
    """Who judged each benchmark, and what must be known about that."""
    found = {
        line: None
        for row in filter(None, target["rows"].values())
        for benchmark, folder in results.seeds(row)[0].items()
        if any(column["benchmark"] == benchmark for column in target["columns"])
        and (judge := results.metrics(folder).get("judge"))
        for line in [f"The judge of {benchmark}: {judge['value']}.", *results.notes(folder)]
    }
    return list(found)


def coverage(target: Record, _results: Results) -> Grid:
    [row] = target["rows"].values()
    types = read_json(Path(row["own"]["examples"], "counts.json"))["types"]
    names = ("triples", "anchored", "examples", "yes", "no")
    types["all"] = {name: sum(counts[name] for counts in types.values()) for name in names}
    rows: list[list[Cell]] = [
        [kind, *(str(n[name]) for name in names), f"{100 * ratio(n['anchored'], n['triples']):.1f}"]
        for kind, n in types.items()
    ]
    header = ["Type", "Triples", "Anchored", "Examples", "True premises", "False premises"]
    note = "A triple that no rule understands has no premises, and keeps its cross-entropy."
    return Grid([*header, "Anchored, %"], rows, [note])


def templates(_target: Record, _results: Results) -> Grid:
    return Grid(["Template"], [[template.format("<object>")] for template in TEMPLATES])


def prompts(target: Record, _results: Results) -> Grid:
    [run] = target["rows"].values()
    return Grid(["Prompt"], [[prompt] for prompt in run["data"]["prompts"]])


def settings(target: Record, _results: Results) -> Grid:
    runs = list(filter(None, target["rows"].values()))
    keys = ("beta", "epochs", "lr", "batch", "rank", "alpha")
    rows: list[list[Cell]] = [[key, *(f"{run['train'][key]:g}" for run in runs)] for key in keys]
    return Grid(["Setting", *(Path(run["model"]).name for run in runs)], rows)


def sizes(target: Record, _results: Results) -> Grid:
    rows: list[list[Cell]] = []
    for label, row in target["rows"].items():
        pairs = row and read_json(Path(pairs_folder(row["own"]), "counts.json"))["pairs"]
        paper = target["sizes"][label] if row and row["comparable"] else ""
        rows.append([label, str(pairs or NOT_RUN), str(paper)])
    if target["comparable"]:
        return Grid(
            ["Data", "Pairs", "In the paper"],
            rows + [[k, "", v] for k, v in target["others"].items()],
        )
    return Grid(["Data", "Pairs"], [row[:2] for row in rows], [NOT_COMPARED])


def pairs_folder(roles: Record) -> str:
    return roles.get("inject") or roles["pairs"]


def cooccurrence(target: Record, results: Results) -> Grid:
    [row], header = target["rows"].values(), ["Among a correct object's neighbours", "Share, %"]
    if not target["columns"]:
        return Grid(header, [["any", NOT_RUN]], ["This needs chair in `evaluate.benchmarks`."])
    scored = results.seeds(row)[0][target["columns"][0]["benchmark"]]
    answers = results.records(scored, "judged")
    if labels := labels_of(scored, results):
        header[1] += f" ({labels})"
    found = neighbour_shares(answers, read_json(Path(row["own"]["graph"], "graph.json")))
    count = sum(len(set(answer["objects"]) - set(answer["truth"])) for answer in answers)
    rows: list[list[Cell]] = [
        [name, in_words(Estimate(share["value"], share["draws"])), _figure(target["shares"][name])]
        for name, share in found.items()
    ]
    note = (
        f"Of the {count} objects that the untuned model hallucinates, each counted once an answer. "
        "Neighbours are ranked by its descriptions of the training photos. "
        "Brackets hold 95% intervals."
    )
    if row["comparable"]:
        return Grid([*header, "In the paper"], rows, [note])
    return Grid(header, [cells[:2] for cells in rows], [note, NOT_COMPARED])


def cost(target: Record, results: Results) -> Grid:
    [row] = target["rows"].values()
    roles = results.seeds(row | {"at": min(row["at"], 1)})[0]
    stages = ("features", "describe", "graph", "inject", "glance", "rehearse", "check", "train")
    costs = {stage: cost_of(roles[stage]) for stage in stages if stage in roles}
    total = sum(found["minutes"] for found in costs.values() if found)
    rows: list[list[Cell]] = []
    for stage, found in costs.items():
        paper = target["minutes"].get(stage, 0) * (1 if stage == "graph" else PAPER_GPUS)
        cells = ["not recorded", "", "", ""]
        if found:
            share = 100 * found["minutes"] / total if total else 0
            cells = [
                f"{found['minutes']:.1f}",
                f"{share:.0f}",
                found["hardware"],
                f"{found['gibibytes']:.1f}",
            ]
        rows.append([stage, *cells, *[str(paper or "")] * row["comparable"]])
    header = ["Stage", "Minutes", "Share, %", "Hardware", "Peak memory, GiB"]
    notes = [
        "Minutes are summed over shards, GPUs and stopped attempts, and include loading the model."
    ]
    if row["comparable"]:
        notes.append(
            "The paper's are its times on eight V100s, times eight; its graph ran on one CPU."
        )
    return Grid(header + ["Minutes in the paper"] * row["comparable"], rows, notes)


BUILDERS: dict[str, Callable[[Record, Results], Grid]] = {
    "scores": scores,
    "sentences": scores,
    "templates": templates,
    "prompts": prompts,
    "settings": settings,
    "sizes": sizes,
    "cooccurrence": cooccurrence,
    "cost": cost,
    "coverage": coverage,
}
