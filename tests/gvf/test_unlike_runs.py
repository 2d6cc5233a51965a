"""The report of runs that were not asked the same, or are not all marked."""

from apasi.records.files import write_json, write_jsonl
from apasi.report.estimates import Results
from apasi.report.figures.examples import outcomes
from apasi.report.notes import notes_of
from apasi.report.samples import open_answers

ROWS = {name: {"group": name, "at": 0, "own": {}} for name in ("Plain", "GVF")}


def answer(name, reference, correct):
    asked = {"id": name, "form": "open", "type": "ocr", "question": "Read it.", "image": "gone"}
    return asked | {"reference": reference, "text": "A", "correct": correct}


def results_of(folder, **answers):
    runs = {name: {"group": name, "iterations": [{}]} for name in ROWS}
    for name, rows in answers.items():
        write_jsonl(folder / name / "judged.jsonl", rows)
        runs[name]["iterations"][0]["vhtest"] = str(folder / name)
    return Results(runs)


def words_of(results):
    figure = outcomes({"rows": ROWS, "columns": [{"benchmark": "vhtest"}]}, results)
    texts = [*figure.texts, *(text for axes in figure.axes for text in axes.texts)]
    return " ".join(" ".join(text.get_text() for text in texts).split())


def test_a_run_without_the_benchmark_has_no_outcomes(tmp_path):
    results = results_of(tmp_path, GVF=[answer("0", "A", True)])
    assert words_of(results) == "No open question is judged for both Plain and GVF."


def test_outcomes_are_counted_among_the_questions_that_are_judged(tmp_path):
    unjudged = answer("1", "B", None)
    plain, gvf = ([answer("0", "A", correct), unjudged] for correct in (False, True))
    found = words_of(results_of(tmp_path, Plain=plain, GVF=gvf))
    assert "Plain is wrong and GVF right: 1 of 1 questions" in found


def test_scenes_of_two_seeds_share_names_and_are_not_set_side_by_side(tmp_path):
    results = results_of(tmp_path, Plain=[answer("0", "B", False)], GVF=[answer("0", "A", True)])
    assert open_answers(ROWS, "vhtest", results) == []


def test_a_note_on_the_tuned_model_alone_is_shown(tmp_path):
    iterations = []
    for number, notes in enumerate([["Of both."], ["Of both.", "Some lack a mark."]]):
        write_json(tmp_path / f"score/{number}/scores.json", {"notes": notes})
        iterations.append({"vhtest": str(tmp_path / f"score/{number}")})
    found = notes_of({"gvf": {"iterations": iterations}})
    assert found == {"vhtest": ["Of both.", "Some lack a mark."]}
