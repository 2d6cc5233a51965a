"""What keeps large studies quick: streamed records, few flushes, and few looks at photos."""

import base64
import csv
import os
import resource
from pathlib import Path

import pytest

import servers
from apasi import jobs
from apasi.benchmarks import mmbench
from apasi.data import photo_downloads
from apasi.data.entries import Entry
from apasi.errors import UserError
from apasi.plan.mirror import Mirror
from apasi.plan.specs import Plan
from apasi.plan.study import pending
from apasi.records import files
from apasi.records.files import atomic, read_jsonl, stream_jsonl, write_jsonl, write_text
from apasi.records.spec import Spec
from apasi.report.estimates import Results
from apasi.report.samples import before_and_after


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def flushes(monkeypatch):
    """Each flush, with the photos that had their names by then. Three are flushed together."""
    found = []

    def noting(kind):
        return lambda *_: found.append((kind, len(list(Path().glob("photos/*.jpg")))))

    monkeypatch.setattr(files, "MOST_FILES_FLUSHED_SINGLY", 2)
    monkeypatch.setattr(os, "sync", noting("all"))
    monkeypatch.setattr(os, "fsync", noting("one"))
    return found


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


def test_more_shards_than_open_files_are_gathered_in_order(flushes, monkeypatch):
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


@pytest.mark.parametrize(("count", "expected"), [(2, ["one", "one"]), (3, ["all"])])
def test_a_folder_is_flushed_before_it_has_its_name(count, expected, flushes):
    with atomic(Path("photos")) as scratch:
        scratch.mkdir()
        for n in range(count):
            (scratch / f"{n}.jpg").touch()
    assert flushes == [(kind, 0) for kind in expected]


def test_downloads_are_flushed_by_the_round_and_outlast_a_failure(flushes, monkeypatch):
    monkeypatch.setattr(photo_downloads, "PHOTOS_A_ROUND", 4)
    urls = [tuple(f"http://example.org/{part}/{n}.jpg" for part in "ab") for n in range(8)]
    entries = [Entry(str(n), Path(f"photos/{n}.jpg"), urls[n], "coco") for n in range(8)]
    with servers.publishers(Path("served").absolute(), monkeypatch) as server:
        for n in range(7):
            server.path(urls[n][n % 2]).write_text(str(n))
        with pytest.raises(UserError, match=r"(?s)b/7.jpg: HTTP 404.*put coco/7.jpg in"):
            photo_downloads.download_missing(entries * 2)
        assert flushes == [("all", 0), ("all", 4)]
        server.path(urls[7][0]).write_text("7")
        photo_downloads.download_missing(entries)
    assert len(server.starts) == 8
    assert {path.name: path.read_text() for path in Path("photos").iterdir()} == {
        f"{n}.jpg": str(n) for n in range(8)
    }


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
