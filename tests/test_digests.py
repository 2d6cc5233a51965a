"""The remembered digests of the user's files."""

import hashlib
import os
from pathlib import Path

import pytest

from apasi.errors import UserError
from apasi.plan import digests
from apasi.plan.digests import Digests
from apasi.records.files import MD5, read_json, value_digest, write_text

FILE = Path("store/digests.json")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for n in range(7):
        write_text(Path(f"launches/{n}.jpg"), str(n))
    return [f"launches/{n}.jpg" for n in range(7)]


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def saved(paths):
    found = (known := Digests(FILE)).of_files(paths)
    known.save()
    return found


def test_only_changed_files_are_read_again(files, monkeypatch):
    monkeypatch.setattr(digests, "FILES_A_ROUND", 3)
    expected = [sha256(str(n)) for n in range(7)]
    assert saved(files) == expected
    read, file_digest = [], digests.file_digest
    monkeypatch.setattr(digests, "file_digest", lambda p: read.append(str(p)) or file_digest(p))
    Path(files[4]).write_text("other")
    expected[4] = sha256("other")
    assert (saved(map(Path, files)), read) == (expected, [files[4]])


def test_what_cannot_be_read_has_no_digest_but_stops_that_of_its_folder(files):
    folder = Path("launches")
    assert Digests(FILE).of_tree(folder) == value_digest(
        {f"{n}.jpg": sha256(str(n)) for n in range(7)}
    )
    os.mkfifo("pipe.jpg")
    (folder / "lost.jpg").symlink_to("nowhere")
    assert saved(["pipe.jpg", folder, files[0], folder / "lost.jpg"]) == ["", "", sha256("0"), ""]
    with pytest.raises(UserError, match=r"Cannot read launches/lost\.jpg"):
        Digests(FILE).of_tree(folder)


def test_deleted_files_and_copies_of_the_code_are_forgotten(files):
    write_text(copy := Path("store/launches/one/jobs.py").absolute(), "code")
    (known := Digests(FILE)).of_file(Path(files[1]), like=MD5)
    known.of_files([*files[:3], copy])
    known.save()
    Path(files[0]).unlink()
    saved(files[3:4])
    assert read_json(FILE).keys() == {*files[1:4], MD5 + files[1]}
    before = FILE.stat().st_ino
    assert saved([copy]) == [sha256("code")]
    assert FILE.stat().st_ino == before


@pytest.mark.parametrize("a_round", [3, 7])
def test_no_bar_is_left_unfinished_on_a_terminal(files, a_round, monkeypatch, caplog, capsys):
    monkeypatch.setattr(digests, "FILES_A_ROUND", a_round)
    monkeypatch.setattr("apasi.screen.is_terminal", lambda: True)
    monkeypatch.setattr("apasi.screen.bar", str)
    with caplog.at_level("INFO", "apasi"):
        saved(files)
    drawn, finished = "digests" in capsys.readouterr().err, "7/7" in caplog.text
    assert drawn == finished == (a_round < len(files))
