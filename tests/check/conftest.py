import pytest

import tiny
from studies import changed, make_mirror, tiny_config


@pytest.fixture(scope="session")
def opinionated(model_folders, tmp_path_factory):
    return tiny.save_opinionated(model_folders["smolvlm"], tmp_path_factory.mktemp("opinionated"))


@pytest.fixture
def config(opinionated, tmp_path, monkeypatch):
    """Of a Checklist run, in a working folder of its own."""
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.chdir(tmp_path)
    make_mirror(tmp_path / "my mirror")
    return changed(tiny_config(opinionated), "inject", rates=[0.4]) | {"recipe": "checklist"}
