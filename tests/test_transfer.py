"""Downloads that break, and archives that are not what they should be."""

import hashlib
import random
import zipfile

import pytest

import servers
from apasi.data import archives
from apasi.data.transfer import download_or_explain
from apasi.errors import UserError

URL = "https://example.org/data/file.zip"
CONTENT = random.Random(0).randbytes(2**20)
SHA256 = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def server(tmp_path, monkeypatch):
    with servers.publishers(tmp_path / "served", monkeypatch) as server:
        server.path(URL).write_bytes(CONTENT)
        yield server


@pytest.fixture
def path(tmp_path):
    return tmp_path / "store/file.zip"


def test_a_download_that_keeps_breaking_goes_on_where_it_stopped(server, path):
    server.most, server.faults = 2**17, [503]
    download_or_explain(URL, path, "a.zip", SHA256)
    assert [(file.name, file.read_bytes()) for file in path.parent.iterdir()] == [
        (path.name, CONTENT)
    ]
    assert [start for start in server.starts if start] == list(range(2**17, 2**20, 2**17))


@pytest.mark.parametrize("change", ["nothing", "the file", "no ranges"])
def test_a_later_run_resumes_only_the_same_file(change, server, path):
    server.most, server.faults = 2**19, [None, 503, 503, 503, 503]
    with pytest.raises(UserError, match="503"):
        download_or_explain(URL, path, "a.zip")
    assert not path.exists()
    server.most, server.ranges = None, change != "no ranges"
    server.path(URL).write_bytes(content := CONTENT[::-1] if change == "the file" else CONTENT)
    download_or_explain(URL, path, "a.zip")
    assert (path.read_bytes(), server.starts[-1]) == (content, 2**19 * (change == "nothing"))


def test_both_kinds_of_checksum_are_checked(server, path):
    for wrong in ("0" * 64, "md5:" + "0" * 32):
        with pytest.raises(UserError, match=f"does not match the published {wrong}"):
            download_or_explain(URL, path, "a.zip", wrong)
        assert not list(path.parent.iterdir())
    download_or_explain(URL, path, "a.zip", "md5:" + hashlib.md5(CONTENT).hexdigest())
    assert path.read_bytes() == CONTENT


def test_a_page_for_people_says_what_to_get_and_where_to_put_it(server, path):
    server.faults = ["<html>Sign in</html>"]
    message = r"(?s)a web page.*by hand from https://example.org/view, put amber/images.zip in"
    with pytest.raises(UserError, match=message):
        download_or_explain(URL, path, "amber/images.zip", page="https://example.org/view")


def test_an_archive_cannot_write_outside_its_folder_or_more_than_is_used(tmp_path, monkeypatch):
    with zipfile.ZipFile(archive := tmp_path / "a.zip", "w") as file:
        for name in ("deep/er/a.jpg", "../a.jpg", f"{tmp_path}/b.jpg", "unused.txt"):
            file.writestr(name, name)
    archives.unpack(archive, tmp_path / "x/y", lambda p: str(p) if p.suffix == ".jpg" else None)
    written = sorted(str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*.*"))
    assert written == ["a.zip", "x/y/a.jpg", "x/y/b.jpg"]
    assert (tmp_path / "x/y/a.jpg").read_text() == "../a.jpg"

    with pytest.raises(UserError, match=r"a.zip holds no labels/c.json"):
        archives.unpack_members(archive, tmp_path / "z", ["labels/c.json"])
    monkeypatch.setattr(archives, "LARGEST_MEMBER", 3)
    with pytest.raises(UserError, match=r"Cannot unpack .*unused.txt is over"):
        archives.unpack_members(archive, tmp_path / "z", ["unused.txt"])
    archive.write_bytes(archive.read_bytes()[:50])
    with pytest.raises(UserError, match=r"Cannot unpack .*a.zip.* Delete it"):
        archives.unpack_members(archive, tmp_path / "z", ["a.jpg"])
