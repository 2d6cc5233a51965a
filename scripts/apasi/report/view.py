"""The `view` stage: scores, tables, figures, a report and links, in results/<study>."""

import os
from pathlib import Path

from apasi.benchmarks.sheet import write_sheet
from apasi.records.files import Record, link, write_json, write_text
from apasi.records.spec import Spec
from apasi.report import layout, page, tables
from apasi.report.estimates import Results
from apasi.report.grids import Grid
from apasi.report.notes import notes_of
from apasi.report.table import NOTES, benchmarks_of, score_rows, write_scores


def build_view(view: Spec) -> None:
    layout.clear_view(view)
    scores, report, stamp = layout.view_files(view)
    folder, targets = stamp.parent, view.settings["targets"]
    if targets:
        remembered = {*layout.shown_before(view.settings["study"]), *targets}
        write_json(folder / layout.REMEMBERED, sorted(remembered))
    for path, target in layout.links(view).items():
        link(path, Path(os.path.relpath(target, path.parent.resolve())))
    runs = view.settings["runs"]
    write_scores(scores, rows := score_rows(runs))
    notes, remarks = notes_of(runs), view.settings["remarks"]
    lines = [*remarks, *(f"{name}: {note}" for name, found in notes.items() for note in found)]
    write_text(scores.with_name(NOTES), "".join(f"{line}\n" for line in lines))

    results, grids, figures = Results(runs), dict[str, Grid](), dict[str, Path]()
    if asked := _on_triples(runs):
        write_sheet([row for one in asked for row in results.records(one, "judged")], folder)
    for name, shown in targets.items():
        files = layout.target_files(folder, name)
        if shown["kind"] in tables.BUILDERS:
            grids[name] = tables.BUILDERS[shown["kind"]](shown, results)
            grids[name].save(page.heading(name, shown), files)
        else:
            from apasi.report.figures import draw  # matplotlib takes a second to load

            draw(shown, results, files)
            figures[name] = files[0]
    write_text(report, page.render(view.settings, results, rows, notes, grids, figures))
    write_text(stamp, "\n".join(sorted(layout.contents(view))))


def _on_triples(runs: Record) -> list[str]:
    """The folders of the scores whose open answers people can mark."""
    found = (benchmarks_of(roles).items() for run in runs.values() for roles in run["iterations"])
    return sorted({str(at) for scores in found for name, at in scores if name.startswith("vhtest")})
