"""What keeps large studies quick: streamed records, and few looks at photos."""

import base64
import csv
import resource
from pathlib import Path

import pytest

from apasi import jobs
from apasi.benchmarks import mmbench
from apasi.errors import UserError
from apasi.plan.mirror import Mirror
from apasi.plan.specs import Plan
from apasi.plan.study import pending
from apasi.records.files import read_jsonl, stream_jsonl, write_jsonl, write_text
from apasi.records.spec import Spec
from apasi.report.estimates import Results
from apasi.report.samples import before_and_after


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_shard_of_a_file_counts_records_and_an_error_counts_lines():
    path = Path("rows.jsonl")
    path.write_bytes('\ufeff{"n": 0}\r\n\r\n{"n": "\u2028"}\r\n{"n": 2}\r\n{"n": 3}'.encode())
    assert list(stream_jsonl(path, 1, 2)) == [{"n": "\u2028"}, {"n": 3}] == read_jsonl(path)[1::2]
    path.write_text('{}\n\n{"n"\n')
    with pytest.raises(UserError, match=r"Line 3 of rows.jsonl is not valid JSON.*line 1 column 5"):
        read_jsonl(path)
    path.write_bytes(b"{}\n" * 9000 + b"\xe9")
    with pytest.raises(UserError, match="not UTF-8"):
        read_jsonl(path)


def test_more_shards_than_open_files_are_gathered_in_order(monkeypatch):
    monkeypatch.setattr(jobs, "BYTES_A_BLOCK", 30)
    spec, shards = Spec("describe", 1, {}), 150
    records = [{"id": str(n), "text": "\u2028\u00e9\n"} for n in range(4 * shards + 7)]
    for shard in range(shards):
        write_jsonl(spec.shard_file(shard, shards), records[shard::shards])
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (shards - 1, limits[1]))
    try:
        jobs.gather(spec, shards)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert read_jsonl(spec.folder / "descriptions.jsonl") == records


@pytest.mark.parametrize(
    ("deleted", "expected"),
    [
        ([], []),
        (["overlap"], ["overlap"]),
        (["features"], []),
        (["describe"], ["photos", "describe"]),
        (["describe", "features"], ["photos", "features", "describe"]),
    ],
)
def test_a_purged_photo_counts_only_if_a_pending_job_would_open_it(deleted, expected):
    plan = Plan(Path("store"), Mirror())
    listed = {"photos": (photos := plan.add("photos", {})).output("photos.jsonl")}
    features, overlap = (plan.add(stage, {}, listed) for stage in ("features", "overlap"))
    describe = plan.add("describe", {}, listed | {"features": features.output()})
    view = plan.add("view", {}, {spec.key: spec.output() for spec in (describe, overlap)})
    write_text(photos.folder / "images/1.jpg", "")
    images = [photos.folder / f"images/{n}.jpg" for n in (1, 2)]
    write_jsonl(photos.folder / "photos.jsonl", ({"image": str(image)} for image in images))
    for spec in plan.specs.values():
        if spec.stage not in deleted:
            spec.finish()
    plan.write()
    assert [spec.stage for spec in pending(plan, [view]) if spec is not view] == expected
    assert photos.done.exists() == ("photos" not in expected)


def test_mmbench_read_row_by_row_equals_the_same_table_in_another_layout(monkeypatch):
    one, two = (base64.b64encode(bytes([n]) * 60).decode() for n in (1, 2))
    lines = [["index", "question", "A", "B", "l2-category", "image"]]
    lines += [[1000002, 'Two\n"lines"', "a", "b", "x", 2], [1, "One", "a", "b", "y", one], [""] * 6]
    lines += [[2, "Two", "b", "a", "x", two, ""], [3, "Three", "a", "b", "", one]]

    def read(separator):
        with (path := Path("labels.tsv")).open("w", newline="") as file:
            csv.writer(file, delimiter=separator).writerows(lines)
        benchmark = mmbench.MMBench({}, {"labels": path})
        return benchmark.questions(), list(benchmark.embedded_photos())

    questions, photos = read(";")
    assert [dict(photos)[question["photo"]][0] for question in questions] == [2, 1, 2, 1]
    assert len(photos) == 2
    monkeypatch.delattr(mmbench, "read_rows")
    assert read("\t") == (questions, photos)
    lines[1].append("more")
    with pytest.raises(UserError, match="'1000002' has more cells than the header"):
        read("\t")


@pytest.mark.parametrize(("most", "expected"), [(1, [1]), (3, [1, 3, 0]), (9, [1, 3, 0, 2, 4])])
def test_the_report_shows_the_first_answers_where_either_model_hallucinates(most, expected):
    for name, wrong in {"before": 3, "after": 1}.items():
        rows = ({"id": n, "hallucinated": ["cat"] * (n == wrong)} for n in range(5))
        write_jsonl(Path(name, "judged.jsonl"), rows)
    run = {"group": "base", "iterations": [{"chair": "before"}, {"chair": "after"}]}
    row = {"group": "base", "at": 1, "own": {}}
    found = before_and_after(row, "chair", Results({"base": run}), most)
    assert [(before["id"], after["id"]) for before, after in found] == [(n, n) for n in expected]
