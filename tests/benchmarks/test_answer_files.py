"""Files of answers as people save them, and as they get them wrong."""

import csv
import json
import os
import subprocess
import sys

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apasi import WORKFLOW
from apasi.benchmarks.pope import Pope
from apasi.records import tables
from apasi.records.files import write_jsonl

IDS = [offset + n for offset in (0, 10**7, 2 * 10**7) for n in (1, 2, 3, 4)]
TEXTS = ["Yes", 'No, "never";\nno', "", "Maybe"] * 3
ROWS = [{"question_id": id, "text": text} for id, text in zip(IDS, TEXTS, strict=True)]


def save_table(path, rows, mark=",", above=()):
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file, delimiter=mark).writerows([*above, [" Question ID", "Text"], *rows, []])


def save_workbook(path, rows):
    book = openpyxl.Workbook()
    for row in [["My answers"], [], ["question_id", "text", None], *rows]:
        book.active.append(row)
    book.save(path)


CELLS = [list(row.values()) for row in ROWS]
FORMS = {
    "a list": lambda path: path.write_text(json.dumps(ROWS[::-1], indent=1)),
    "by id": lambda path: path.write_text(json.dumps({f"{i}.0": text for i, text in CELLS})),
    "commas": lambda path: save_table(path, CELLS),
    "semicolons": lambda path: save_table(path, CELLS, ";", [["POPE, run 1"], []]),
    "tabs": lambda path: save_table(path, CELLS, "\t"),
    "a workbook": lambda path: save_workbook(path, CELLS),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_scores_the_same(form, standins, score, tmp_path):
    write_jsonl(tmp_path / "clean", ROWS)
    clean = score(standins, "pope", tmp_path / "clean")
    assert (clean["accuracy"], clean["n_empty"], clean["n_unparsed"]) == (75, 3, 6)
    FORMS[form](tmp_path / "other")
    assert score(standins, "pope", tmp_path / "other") == clean


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.text(st.sampled_from('a ,;|\t\n"{}[]\u2028é')), min_size=1), st.sampled_from(",;\t")
)
def test_any_text_comes_back_whole(tmp_path_factory, texts, mark):
    path, wanted = (
        tmp_path_factory.getbasetemp() / "any",
        [{"id": str(n), "text": t} for n, t in enumerate(texts)],
    )
    save_table(path, [list(row.values()) for row in wanted], mark)
    assert Pope({}).read(path) == wanted
    write_jsonl(path, wanted)
    assert Pope({}).read(path) == wanted


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (ROWS[2:], r"10 answers for 12 questions. Of the ids, 2 missing \(such as '1'\), 0 rep"),
        (ROWS + ROWS[:3], r"15 answers for 12 questions.* 0 missing, 3 repeated \(such as '1'\)"),
        ([*ROWS, {"question_id": 5, "text": ""}], r"0 repeated, 1 unknown \(such as '5'\)"),
        ([{"question": "Is it?", "answer": "yes"}] * 2, "answer 1 needs `question_id` and `text`"),
        ([row | {"text": None} for row in ROWS], "answer 1 needs"),
        ([], "holds no answers"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(rows, message, standins, score, tmp_path):
    write_jsonl(tmp_path / "my answers", rows)
    with pytest.raises(SystemExit, match=f"my answers.*{message}"):
        score(standins, "pope", tmp_path / "my answers")


def test_the_questions_are_not_taken_for_answers(shared, score):
    with pytest.raises(SystemExit, match="has the questions where the answers belong"):
        score(shared / "data", "pope", shared / "data/pope/llava_pope_test.jsonl")


def test_an_unquoted_separator_and_a_huge_file_are_refused(standins, score, tmp_path, monkeypatch):
    (tmp_path / "a").write_text("question_id,text\n1,Well, no\n")
    with pytest.raises(SystemExit, match="more cells than the header"):
        score(standins, "pope", tmp_path / "a")
    monkeypatch.setattr(tables, "LARGEST_FILE", 10)
    with pytest.raises(SystemExit, match="is over 0 MB"):
        score(standins, "pope", tmp_path / "a")


@pytest.mark.parametrize(
    ("option", "message"),
    [
        (["--parser", "exact"], "one of llava, apasi"),
        (["--runs", "2"], "pope has no --runs"),
        (["--judge", "gpt"], "needs no judge"),
        (["--judge-url", "http://127.0.0.1:1"], "The judge has no name"),
        (["--judge", "gpt", "--judge-key-variable", "sk-1"], "key_variable`: its value is not"),
    ],
)
def test_an_option_of_another_benchmark_is_refused(option, message, standins, score, tmp_path):
    write_jsonl(tmp_path / "a", ROWS)
    with pytest.raises(SystemExit, match=message):
        score(standins, "pope", tmp_path / "a", *option)


def test_records_replace_no_folder_and_no_answers(standins, score, tmp_path):
    (answers := tmp_path / "a").write_text(json.dumps([row | {"text": "\ud83d"} for row in ROWS]))
    for place in (tmp_path, answers, answers / "b"):
        with pytest.raises(SystemExit, match="Name a new file"):
            score(standins, "pope", answers, "--records", place)
    with pytest.raises(IsADirectoryError):
        write_jsonl(tmp_path, [])
    assert score(standins, "pope", answers, "--records", tmp_path / "new/b")["n_unparsed"] == 12
    assert len((tmp_path / "new/b").read_text().splitlines()) == 12


def test_the_command_loads_nothing_slow_and_says_that_the_files_are_not_official(
    standins, tmp_path
):
    write_jsonl(tmp_path / "a", ROWS)
    done = subprocess.run(
        [
            sys.executable,
            "-X",
            "importtime",
            "-m",
            "apasi",
            "score",
            "pope",
            tmp_path / "a",
            "--mirror",
            standins,
        ],
        env=os.environ | {"PYTHONPATH": str(WORKFLOW / "scripts"), "XDG_CACHE_HOME": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert json.loads(done.stdout)["n"] == 12
    assert not {"torch", "scipy", "nltk", "openai", "snakemake"} & set(done.stderr.split())
    assert "Not the official files, by their checksums: pope/" in done.stderr
