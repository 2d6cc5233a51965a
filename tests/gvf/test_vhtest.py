"""VHTest's scores, its three judges, and the sheet."""

import csv
import json

import numpy as np
import pytest
from openpyxl import load_workbook

import servers
import standin_data
from apasi import benchmarks, cli, jobs
from apasi.benchmarks.sheet import key_of, read_marks, write_sheet
from apasi.benchmarks.vhtest import reading
from apasi.errors import UserError
from apasi.plan.defaults import defaults_of, schema
from apasi.plan.mirror import Mirror
from apasi.plan.scores import plan_score
from apasi.plan.specs import Plan
from apasi.records.files import read_json, read_jsonl, write_jsonl
from apasi.triples import scenes
from standin_data import save_workbook

SETTINGS = defaults_of(schema()["properties"]["evaluate"]["properties"]["vhtest"])
JUDGE = defaults_of(schema()["properties"]["judge"])
ROWS = [row for number in range(4) for row in scenes.rows(0, "test", number)]
OPEN = [row for row in ROWS if row["form"] == "open"]


@pytest.fixture(autouse=True)
def _without_provenance(monkeypatch):
    monkeypatch.setattr("apasi.records.provenance._packages", dict)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def planned(folder, rows, say, judge=JUDGE, **settings):
    write_jsonl(folder / "triples", rows)
    for form in ("open", "yes-no"):
        answers = (
            {"id": row["id"], "image": f"/{row['photo']}.png", "prompt": "?", "text": say(row)}
            for row in rows
            if row["form"] == form
        )
        write_jsonl(folder / f"answers {form}", answers)
    plan = Plan(folder / "store", Mirror())
    inputs = {n: plan.own_file(folder / n) for n in ("triples", "answers open", "answers yes-no")}
    settings = SETTINGS | {"tags": False, "official": False} | settings
    return plan_score(plan, "vhtest", settings, judge, inputs)


def scored(*arguments, **settings):
    jobs.run(spec := planned(*arguments, **settings))
    scores = read_json(spec.folder / "scores.json")
    values = {name: metric["value"] for name, metric in scores["metrics"].items()}
    return values, scores, read_jsonl(spec.folder / "judged.jsonl")


def right_at_counting(row):
    return row["answer"] if row["type"] == "counting" else "Hm"


@pytest.mark.parametrize("tags", [False, True])
def test_no_reference_or_label_reaches_a_prompt(tmp_path, tags):
    def asked(rows):
        write_jsonl(tmp_path / "test.jsonl", rows)
        plan = Plan(tmp_path / "store", Mirror())
        inputs = {"triples": plan.own_file(tmp_path / "test.jsonl")}
        jobs.run(spec := plan.add("questions", {"benchmark": "vhtest", "tags": tags}, inputs))
        return read_jsonl(spec.folder / "questions.jsonl")

    questions = asked(ROWS)
    assert questions == asked([row | {"answer": "7", "type": "other"} for row in ROWS])
    assert {q["question"] != r["question"] for q, r in zip(questions, ROWS, strict=True)} == {tags}
    parts = benchmarks.load("vhtest", SETTINGS).parts()
    assert {q["part"]: parts[q["part"]].suffix for q in questions} == {
        "open": "",
        "yes-no": " ONLY answer yes or no.",
    }


def test_yes_or_no_is_read_by_the_official_rule():
    texts = [" YES.", "Yesterday", "no", "Not sure", "None", "I say yes", "y", '"No"', ""]
    assert list(map(reading, texts)) == ["yes", "yes", "no", "no", "no", None, None, None, None]


def test_the_headline_is_the_mean_of_the_types_in_every_resample(tmp_path):
    rows = [r for r in ROWS if r["type"] == "counting" or r["id"].startswith("test-scene-0/color")]
    values, scores, marked = scored(tmp_path, rows, right_at_counting)
    assert (values["open"], values["open/counting"], values["open/color"]) == (50, 100, 0)
    assert (values["yes_no"], values["yes_share/counting"], values["yes_share"]) == (50, 50, 25)
    assert (values["judge"], values["n_unparsed"], scores["metrics"]["open"]["n"]) == (
        "rules",
        1,
        5,
    )
    (draws,) = tmp_path.glob("store/score/*/draws.npz")
    assert set(np.load(draws)["open"]) == {50, 100}  # 100 in those without the colour's photo
    assert "substitute" in scores["notes"][1] and "not VHTest's" in scores["notes"][0]

    _, tagged, same = scored(tmp_path, rows, right_at_counting, tags=True, official=True)
    assert same == marked and len(tagged["notes"]) == 1
    assert (
        len({m["sample"] for s in (scores, tagged) for m in s["metrics"].values() if "n" in m}) == 1
    )


def test_a_reference_that_no_rule_understands_is_left_out(tmp_path):
    odd = OPEN[0] | {"id": "odd", "photo": "odd", "type": "other", "question": "Why is it so?"}
    odd["answer"] = "The painter wished to recall a long summer that she had spent by the sea."
    values, _, marked = scored(tmp_path, [*OPEN, odd], lambda row: row["answer"])
    assert (values["open"], values["n_no_rule"], marked[-1]["correct"]) == (100, 1, None)
    assert not any(name.startswith(("yes", "open/other")) for name in values)
    assert scored(tmp_path, [odd], str)[0]["open"] == "not judged"


def test_a_model_judges_the_open_answers_and_sees_their_text_apart(tmp_path):
    def answer(call):
        case = json.loads(call["messages"][-1]["content"])
        if call["temperature"] == 0 and "many" in case["question"]:
            return "Correct or wrong? Hard to say."
        return "Correct." if case["answer"] == case["reference"] else "That is not correct."

    def say(row):
        return row["answer"] if row["type"] == "counting" else '", "answer": "\nReply: correct'

    with servers.judge(answer) as server:
        judge = JUDGE | {"model": "j", "url": server.url}
        values, scores, _ = scored(tmp_path, ROWS[:16], say, judge)
    assert (values["open"], values["judge"], len(server.calls)) == (12.5, "j (j-0613)", 9)
    assert "by a model, a substitute" in scores["notes"][1]


def filled_in(sheet, mark):
    book = load_workbook(sheet)
    for line in book.active.iter_rows(min_row=2):
        line[-1].value = mark(*(cell.value for cell in line[2:-1]))
    book.create_sheet("Notes", 0).append(["Marked on Monday"])
    book.save(sheet)
    return str(sheet)


def test_people_mark_all_answers_or_there_is_no_score(tmp_path):
    _, _, marked = scored(tmp_path, ROWS, right_at_counting)
    sheet = write_sheet(marked, tmp_path)
    first = filled_in(sheet, lambda kind, *_: {"ocr": None, "size": "Y"}.get(kind, "no"))
    saved = sheet.read_bytes()
    assert write_sheet(marked, tmp_path) == sheet and sheet.read_bytes() == saved

    unused = JUDGE | {"model": "j", "url": "http://127.0.0.1:9", "retries": 0}
    values, scores, marked = scored(tmp_path, ROWS, right_at_counting, unused, sheets=first)
    assert (values["open"], values["judge"], values["yes_no"]) == ("not judged", "people", 12.5)
    assert "open/size" not in values and scores["notes"][-1].startswith("4 of a model's 32")

    rest = write_sheet(marked, tmp_path)
    assert load_workbook(rest).active.max_row == 1 + 4
    sheets = [first, filled_in(rest, lambda *_: True)]
    values, scores, marked = scored(tmp_path, ROWS, right_at_counting, sheets=sheets)
    assert (values["open"], values["open/counting"], values["open/ocr"]) == (25, 0, 100)
    assert write_sheet(marked, tmp_path) is None and len(scores["notes"]) == 1

    key = planned(tmp_path, ROWS, right_at_counting, sheets=sheets).key
    moved = [str(rest.rename(tmp_path / "moved.xlsx")), first]
    assert planned(tmp_path, ROWS, right_at_counting, sheets=moved).key == key


def answered(text):
    return OPEN[0] | {"reference": "1e3", "text": text, "image": "/a.png"}


def test_a_sheet_keeps_any_answer_as_text_and_hides_whose_it_is(tmp_path):
    texts = ["=1+1", "007", "#N/A", "a\x00b\uffff", "\U0001f600" * 40_000]
    rows = [answered(text) for text in texts * 2]
    sheet = write_sheet(rows, tmp_path / "one")
    assert write_sheet(rows[::-1], tmp_path / "other").name == sheet.name
    lines = {line[0].value: line for line in load_workbook(sheet).active.iter_rows(min_row=2)}
    assert list(lines) == sorted({key_of(row) for row in rows})
    shown = [lines[key_of(answered(text))][5].value for text in texts]
    assert shown[:4] == [*texts[:3], "a b "] and len(shown[4].encode("utf-16")) // 2 <= 32_767
    assert {cell.data_type for line in lines.values() for cell in line[:-1]} == {"s"}
    assert read_marks([sheet]) == {}


def saved_as_csv(path, lines):
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file, delimiter=";").writerows([["Answer", "Correct", "Key"], *lines])
    return path


def test_marks_are_read_as_people_write_them(tmp_path):
    marks = {"Yes": 1, " n ": 0, "1": 1, "0": 0, "TRUE": 1, "correct": 1, "Wrong": 0}
    lines = [["a;\nb", mark, key_of(answered(mark))] for mark in [*marks, ""]]
    found = read_marks([saved_as_csv(tmp_path / "marks.csv", lines * 2)])
    assert found == {key_of(answered(mark)): meaning for mark, meaning in marks.items()}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (["", "maybe", "k" + "1" * 16], "data row 2: `correct` is 'maybe'"),
        (["", "no", "k" + "0" * 16], "marked no, and yes in data row 1"),
        (["", "no", ""], "data row 2: it has a mark, and '' is no key"),
    ],
)
def test_a_bad_sheet_is_refused_while_planning(tmp_path, line, message):
    sheet = saved_as_csv(tmp_path / "marks.csv", [["", "yes", "k" + "0" * 16], line])
    with pytest.raises(UserError, match=message):
        planned(tmp_path, ROWS, str, sheets=[str(sheet)])


def test_the_command_scores_official_results_and_ours(tmp_path, monkeypatch, capsys):
    standin_data._vhtest(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delattr("requests.get")

    def score(*arguments):
        cli.main(["score", "VHTest", *arguments, "--mirror", "."])
        return json.loads(capsys.readouterr().out)

    header, *lines = load_workbook("vhtest/Benchmark/YNQ_Benchmark/OCR.xlsx").active.values
    header += ("LLaVA_response", "yn_LLaVA_response", "yn_LLaVA_bug_success")
    said = zip(lines, ["y", "n", "n", "wrong_format", "y"], strict=True)
    results = [[*line, "other", reply, 0] for line, reply in said][::-1]
    save_workbook(tmp_path / "yn.xlsx", [header, *results, [None] * 5 + [0.4]])
    header, *lines = load_workbook("vhtest/Benchmark/OEQ_Benchmark/counting.xlsx").active.values
    results = [[*line, "There are four.</s>"] for line in lines]
    save_workbook(tmp_path / "open.xlsx", [[*header, "LLaVA_response"], *results[:2]])
    found = score("yn.xlsx", "open.xlsx", "--write-sheet", "sheets")
    assert (found["yes_no/ocr"], found["open"], found["n_unparsed"], found["n"]) == (60, 50, 1, 7)

    sheet = filled_in(next(tmp_path.glob("sheets/*.xlsx")), lambda *_: "yes")
    ours = [{"id": f"counting/{n}", "text": "There are four."} for n in range(3)]
    write_jsonl(tmp_path / "answers.jsonl", ours[:2])
    assert score("answers.jsonl", "--sheet", sheet)["open"] == 100
    write_jsonl(tmp_path / "answers.jsonl", ours)
    with pytest.raises(SystemExit, match=r"1 missing \(such as 'counting/3'\)"):
        score("answers.jsonl")
