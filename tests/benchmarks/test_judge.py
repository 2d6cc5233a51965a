"""Judges, against a server on loopback that also refuses, fails and talks nonsense."""

import json
from collections import Counter
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

import servers
from apasi.benchmarks.base import Call, Case
from apasi.benchmarks.mmvet import mark_in
from apasi.errors import UserError
from apasi.records.files import read_json, read_jsonl, write_json, write_jsonl, write_text
from apasi.scoring.judge import CachedJudge, Endpoint
from standin_data import MMVET_SCRIPT

KEY = "sk-a-key-for-this-test"
CASES = [Case((Call(f"0.{n}", 0.0, 3),) * 2, mark_in) for n in range(10)]


def message(call):
    return call["messages"][-1]["content"]


@pytest.fixture
def serve(monkeypatch, tmp_path):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with ExitStack() as stack:

        def start(answer, key_variable=None, concurrency=3):
            server = stack.enter_context(servers.judge(answer))
            monkeypatch.setenv("OPENAI_BASE_URL", server.url)
            endpoint = Endpoint(server.url, key_variable, concurrency, retries=3)
            return server, CachedJudge("gpt", endpoint, tmp_path / "cache")

        yield start


def marks(verdicts):
    return [verdict["value"] for verdict in verdicts]


def test_every_fault_is_tried_again_and_no_call_is_made_twice(serve):
    tries = Counter()
    faults = [429, 500, b"<html>", b'{"choices": []}', "I cannot say"]

    def answer(call):
        tries[message(call)] += 1
        return [*faults, message(call)][tries[message(call)] - 1]

    server, judge = serve(answer)
    server.seconds = 0.02
    assert marks(judge(CASES + CASES[:2])) == [n % 10 / 10 for n in range(12)]
    assert (len(server.calls), server.most_at_once) == (60, 3)

    moved, same_name = serve(lambda call: 500)
    assert marks(same_name(CASES)) == [n / 10 for n in range(10)] and not moved.calls


def test_another_judge_or_run_is_asked_anew(serve, tmp_path):
    server, judge = serve(message)
    judge(CASES[:1])
    judge([Case(CASES[0].calls, mark_in, run=1)])
    CachedJudge("other", judge.endpoint, tmp_path / "cache")(CASES[:1])
    assert [call["model"] for call in server.calls] == ["gpt", "gpt", "other"]


def test_a_failure_stops_the_calls_keeps_those_paid_for_and_hides_the_key(serve, tmp_path):
    server, judge = serve(lambda call: 401 if message(call) == "0.4" else KEY, "OPENAI_API_KEY", 1)
    with pytest.raises(
        UserError, match=r"gpt at 127.0.0.1 failed: .*401.*Bearer \[key\]"
    ) as caught:
        judge(CASES)
    assert (len(server.calls), server.keys, caught.value.__cause__) == (5, {f"Bearer {KEY}"}, None)
    assert not any(KEY in path.read_text() for path in tmp_path.rglob("*.journal"))
    server.answer = message
    judge([Case(case.calls[:1], str) for case in CASES])
    assert len(server.calls) == 5 + 6


def test_a_prompt_that_is_refused_is_unread_and_asked_again_next_time(serve):
    server, judge = serve(lambda call: 400 if message(call) == "0.4" else message(call))
    assert [n for n, mark in enumerate(marks(judge(CASES))) if mark is None] == [4]
    server.answer, before = message, len(server.calls)
    assert (marks(judge(CASES))[4], len(server.calls)) == (0.4, before + 1)


def test_openais_key_goes_to_no_other_address_unasked(serve, monkeypatch):
    server, judge = serve(message)
    judge(CASES[:1])
    assert server.keys == {"Bearer none"}
    monkeypatch.delenv("OPENAI_API_KEY")
    with pytest.raises(UserError, match="OPENAI_API_KEY, which is not set"):
        Endpoint(None, None, 1, 0).key()


@pytest.fixture
def judged(serve, score, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def run(answer, mirror, *arguments):
        server, _ = serve(answer)
        found = score(mirror, *arguments, "--judge", "gpt", "--records", tmp_path / "records")
        return SimpleNamespace(
            scores=found, calls=server.calls, records=read_jsonl(tmp_path / "records")
        )

    return run


def test_mmvet_with_the_stored_replies_gives_the_official_score(judged, shared, tmp_path):
    (mirror := tmp_path / "mirror").mkdir()
    write_json(
        mirror / "mmvet/mm-vet.json", questions := read_json(shared / "data/mmvet/mm-vet.json")
    )
    write_text(mirror / "mmvet/mm-vet_evaluator.py", MMVET_SCRIPT)
    answers = read_json(file := shared / "golden/mmvet/answers_llava-v1.5-13b.json")
    grades = read_json(shared / "golden/mmvet/grades_llava-v1.5-13b_1runs.json")
    replies = {}
    for id, row in questions.items():
        truth = row["answer"].replace("<AND>", " <AND> ").replace("<OR>", " <OR> ")
        line = " | ".join([row["question"], truth, answers[id], ""])
        replies["Mark this.\n\n" + line] = grades[id]["content"][0]
    found = judged(lambda call: replies[message(call)], mirror, "mmvet", file)
    assert (found.scores["score"], found.scores["judge"]) == (36.1, "gpt (gpt-0613)")
    assert {(c["temperature"], c["max_tokens"], len(c["messages"])) for c in found.calls} == {
        (0, 3, 1)
    }


def test_llava_bench_with_the_stored_replies_gives_the_official_score(judged, shared):
    file = shared / "golden/llava_bench/answers_llava-v1.5-13b.jsonl"
    reviews = read_jsonl(file.with_name("reviews_llava-v1.5-13b-eval1.jsonl"))
    replies = {
        f"[Assistant 2]\n{a['text']}\n": r["content"]
        for a, r in zip(read_jsonl(file), reviews, strict=True)
    }

    def answer(call):
        return next(reply for text, reply in replies.items() if text in message(call))

    found = judged(answer, shared / "data", "llava-bench", file, "--runs", 2)
    assert (found.scores["score"], len(found.calls)) == (72.8, 120)


def test_llava_benchs_message(judged, standins, tmp_path):
    write_jsonl(tmp_path / "a", [{"question_id": n, "text": f"{{{n}}}"} for n in range(3)])
    found = judged(lambda call: "8 4", standins, "llava-bench", tmp_path / "a")
    system = "You are a helpful and precise assistant for checking the quality of the answer."
    user = (
        "[Context]\nA dog.\nA cat.\n\n[Question]\nTell me 0.\n\n[Assistant 1]\nIt is 0.\n\n"
        "[End of Assistant 1]\n\n[Assistant 2]\n{0}\n\n[End of Assistant 2]\n\n"
        "[System]\nMark both.\n\n"
    )
    messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
    assert {
        "model": "gpt",
        "messages": messages,
        "temperature": 0.2,
        "max_tokens": 1024,
    } in found.calls
    assert found.scores["score"] == 50


def test_an_unreadable_reply_is_asked_again_and_then_reported(judged, tmp_path, caplog):
    row = {"imagename": "a.png", "answer": "x", "capability": ["rec"]}
    write_json(
        tmp_path / "mmvet/mm-vet.json", {f"v1_{n}": row | {"question": f"Q{n}"} for n in range(10)}
    )
    write_text(tmp_path / "mmvet/mm-vet_evaluator.py", MMVET_SCRIPT)
    write_jsonl(tmp_path / "a", [{"question_id": n, "text": "y"} for n in range(10)])
    found = judged(
        lambda call: None if "Q3" in message(call) else "1.0", tmp_path, "mmvet", tmp_path / "a"
    )
    assert (found.scores["score"], found.scores["n_unparsed"]) == (90, 1)
    assert [row["id"] for row in found.records if row["unparsed"]] == ["v1_3"]
    assert "1 of 10" in caplog.text
    again = [
        (c["temperature"], message(c).endswith("(digit): "))
        for c in found.calls
        if "Q3" in message(c)
    ]
    assert again == [(0, False), (0, True), (0.5, True), (1, True), (1.5, True)]

    write_jsonl(tmp_path / "a", [{"question_id": n, "text": "z"} for n in range(10)])
    with pytest.raises(SystemExit, match=r"10 of the 10 replies .* no mark.* 'Sure!'.* delete /"):
        judged(lambda call: "Sure!", tmp_path, "mmvet", tmp_path / "a")


def test_mmbench_asks_the_judge_only_what_the_rules_leave_open(judged, standins, tmp_path):
    texts = {7: "the {hound}", 1000007: "B", 9: "A", 1000009: "B", 2000009: "hmm"}
    (tmp_path / "a").write_text(json.dumps(texts))
    found = judged(
        lambda call: "A" if "hound" in message(call) else "?", standins, "mmbench", tmp_path / "a"
    )
    asked = "Match Which?? There are several options: \nA. dog\nB. =1+1\nthe {hound}"
    assert sorted(Counter(map(message, found.calls)).values()) == [1, 3]
    assert asked in map(message, found.calls)
    assert (found.scores["accuracy"], found.scores["n_unparsed"]) == (50, 1)
