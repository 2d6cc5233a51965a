import json

import pytest

import standin_data
from apasi import cli


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="session")
def standins(tmp_path_factory):
    return standin_data.make(tmp_path_factory.mktemp("standins"))


@pytest.fixture
def score(cache, capsys, monkeypatch):
    """What `apasi score` prints. It can download nothing."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache))
    monkeypatch.delattr("requests.get")

    def run(mirror, *arguments):
        cli.main(["score", *map(str, arguments), "--mirror", str(mirror)])
        return json.loads(capsys.readouterr().out)

    return run
