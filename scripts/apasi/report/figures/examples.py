"""The figures that show photos and text."""

from itertools import islice
from pathlib import Path

from matplotlib.figure import Figure
from wordcloud import WordCloud

from apasi.records.files import Record, read_json
from apasi.report import samples
from apasi.report.estimates import Results
from apasi.report.figures.sheet import Sheet, message
from apasi.report.samples import CORRECT, INJECTED, PLAIN, REMOVED, WRONG, Pieces
from apasi.report.tables import labels_of, pairs_folder

PHOTO, COLUMN, GAP = 30, 52, 3
WIDTH = PHOTO + 2 * (GAP + COLUMN)
LEFT, RIGHT = PHOTO + GAP, PHOTO + 2 * GAP + COLUMN
PIXELS, ANSWERS_A_FIGURE, PAIRS_SEARCHED = 400, 3, 2000
NEIGHBOURS_SHOWN = 14
OBJECTS_KEY = [
    ("Underlined", CORRECT),
    (" words name an object of the photo's labels, and ", PLAIN),
]
OBJECTS_KEY += [("boxed", WRONG), (" ones another, as CHAIR reads them.", PLAIN)]
PAIRS_KEY = [("Underlined", REMOVED), (" text is replaced, and ", PLAIN)]
PAIRS_KEY += [("boxed", INJECTED), (" text is injected.", PLAIN)]
MARKS_KEY = [("Underlined", CORRECT), (" answers are judged right, and ", PLAIN)]
MARKS_KEY += [("boxed", WRONG), (" ones wrong. Each example is the first of its kind.", PLAIN)]
OUTCOMES = {
    "{} is wrong and {} right": (False, True),
    "{} is right and {} wrong": (True, False),
    "Both {} and {} are wrong": (False, False),
}
NO_CHAIR = "This figure needs chair in `evaluate.benchmarks`."
SOURCES = {
    "From people": ["The model answers", "People correct or rank the answers"],
    "From another model": ["The model answers", "Another model corrects or ranks them"],
    "APASI": ["The model answers: that is chosen", "The same model, blind, adds absent objects"],
}


def sources(_target: Record, _results: Results) -> Figure:
    sheet = Sheet(116)
    for row, (name, steps) in enumerate(SOURCES.items()):
        y = 3.5 * row
        sheet.text(0, y, 26, "", name)
        for x, step in zip(
            (30, 62, 94), [*steps, "Pairs of chosen and rejected, for DPO"], strict=True
        ):
            sheet.text(x, y, 23, step)
            if x > 30:
                sheet.arrow((x - 7.5, y), (x - 1.5, y))
    return sheet.finished(9.5)


def _beside_photo(sheet: Sheet, y: float, image: str, columns: list[tuple[str, Pieces]]) -> float:
    bottom = sheet.photo(0, y, PHOTO, samples.thumbnail(image, PIXELS))
    for first in range(0, len(columns), 2):
        placed = zip((LEFT, RIGHT), columns[first : first + 2], strict=False)
        y = max(sheet.text(x, y, COLUMN, pieces, title) for x, (title, pieces) in placed) + 1
    return max(bottom + 1, y)


def _with_key(sheet: Sheet, y: float, key: Pieces) -> Figure:
    return sheet.finished(sheet.text(0, y, WIDTH, key))


def _compared(sheet: Sheet, y: float, before: Record, after: Record) -> float:
    columns = [("Untuned", samples.objects_of(before)), ("After APASI", samples.objects_of(after))]
    return _beside_photo(sheet, y, before["image"], columns)


def _objects_key(row: Record, benchmark: str, results: Results) -> Pieces:
    labels = labels_of(results.seeds(row)[0][benchmark], results)
    return OBJECTS_KEY + [(f" The photo's objects are {labels}.", PLAIN)] * bool(labels)


def answers(target: Record, results: Results) -> Figure:
    if not target["columns"]:
        return message(NO_CHAIR)
    [row], sheet, y = target["rows"].values(), Sheet(WIDTH), 0.0
    most = target["first"] + ANSWERS_A_FIGURE
    found = samples.before_and_after(row, target["columns"][0]["benchmark"], results, most)
    for before, after in found[target["first"] :] or found[-1:]:
        y = _compared(sheet, y, before, after)
    return _with_key(sheet, y, _objects_key(row, target["columns"][0]["benchmark"], results))


def cloud(target: Record, results: Results) -> Figure:
    if not target["columns"]:
        return message(NO_CHAIR)
    [row], sheet = target["rows"].values(), Sheet(WIDTH)
    [(before, after)] = samples.before_and_after(row, target["columns"][0]["benchmark"], results, 1)
    key = _objects_key(row, target["columns"][0]["benchmark"], results)
    y = sheet.text(0, _compared(sheet, 0, before, after), WIDTH, key) + 1
    graph = read_json(Path(row["own"]["graph"], "graph.json"))
    linked = [name for name, node in graph.items() if node["neighbours"]]
    if not linked:
        return sheet.finished(sheet.text(0, y, WIDTH, "No description names two objects."))
    correct = set(before["objects"]) & set(before["truth"])
    name = max(linked, key=lambda name: (name in correct, len(graph[name]["neighbours"])))
    words = WordCloud(
        width=900,
        height=300,
        background_color="white",
        random_state=0,
        prefer_horizontal=1,
        max_words=50,
        color_func=lambda *_, **__: "#00508c",
    ).generate_from_frequencies(graph[name]["neighbours"])
    title = f'Named with the class "{name}" in the untuned descriptions; larger is more often'
    y = sheet.text(LEFT, y, WIDTH, "", title) - 0.5
    return sheet.finished(sheet.photo(LEFT, y, 75, words.to_image()))


def pipeline(target: Record, _results: Results) -> Figure:
    [row], sheet = target["rows"].values(), Sheet(WIDTH)
    pair = next(samples.records_in(pairs_folder(row["own"])))
    steps = [("1. The model describes the photo: chosen", samples.side_of(pair, "chosen"))]
    for injection in [one for one in pair["injections"] if one.get("template") and one["anchor"]][
        :1
    ]:
        graph = read_json(Path(row["own"]["graph"], "graph.json"))
        near = islice(graph[injection["anchor"]]["neighbours"].items(), NEIGHBOURS_SHOWN)
        listed = ", ".join(f"{graph[name]['synonyms'][0]} ({count})" for name, count in near)
        chosen = (
            f'"{graph[injection["anchor"]]["synonyms"][0]}" stays in the answer. Descriptions name '
            f"it most often with {listed or 'nothing'}. Of those that this answer does not name, "
            f'"{injection["guide"]}" is drawn as the guide.'
        )
        template = injection["template"].format("...")
        completed = [
            (f'From "{template}" and the text before it: ', PLAIN),
            (injection["replacement"], INJECTED),
        ]
        steps += [("2. The graph gives a guide", [(chosen, PLAIN)])]
        steps += [("3. The model writes on, without the photo", completed)]
    steps.append((f"{len(steps) + 1}. The result: rejected", samples.side_of(pair, "rejected")))
    return _with_key(sheet, _beside_photo(sheet, 0, pair["image"], steps), PAIRS_KEY)


def variants(target: Record, _results: Results) -> Figure:
    pairs = {
        label: {
            p["id"]: p for p in islice(samples.records_in(pairs_folder(row["own"])), PAIRS_SEARCHED)
        }
        for label, row in target["rows"].items()
    }
    guided = next(iter(pairs.values()))
    if (
        photo := next((p for p in guided if all(p in other for other in pairs.values())), None)
    ) is None:
        return message("No photo has a pair under all three ways to inject.")
    sheet, columns = Sheet(WIDTH), [("Chosen", samples.side_of(guided[photo], "chosen"))]
    columns += [
        (f"Rejected: {k.lower()}", samples.side_of(v[photo], "rejected")) for k, v in pairs.items()
    ]
    return _with_key(sheet, _beside_photo(sheet, 0, guided[photo]["image"], columns), PAIRS_KEY)


def outcomes(target: Record, results: Results) -> Figure:
    """The first question of each outcome, so that none is picked for how it looks."""
    if not target["columns"]:
        return message("This figure needs vhtest in `evaluate.benchmarks`.")
    found = samples.open_answers(target["rows"], target["columns"][0]["benchmark"], results)
    (*_, before, after), sheet, y = target["rows"], Sheet(WIDTH), 0.0
    found = [q for q in found if None not in (q[before]["correct"], q[after]["correct"])]
    if not found:
        return message(f"No open question is judged for both {before} and {after}.")
    for title, marks in OUTCOMES.items():
        alike = [q for q in found if (q[before]["correct"], q[after]["correct"]) == marks]
        heading = f"{title.format(before, after)}: {len(alike)} of {len(found)} questions"
        y = sheet.text(0, y, WIDTH, "", heading) + 0.3
        for question in alike[:1]:
            one = question[after]
            asked = [(f"{one['question']} Reference: {one['reference']}", PLAIN)]
            answers = [(label, samples.marked_answer(row)) for label, row in question.items()]
            y = _beside_photo(sheet, y, one["image"], [(f"Type: {one['type']}", asked), *answers])
    return _with_key(sheet, y, MARKS_KEY)
