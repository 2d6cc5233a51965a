import os
import shutil
from pathlib import Path

import pytest

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # or TRL reports each trainer to the hub

SHARED = Path(__file__).resolve().parents[2] / "shared"
FAMILIES = ["smolvlm", "llava", "llava-next", "qwen2-vl"]


@pytest.fixture(scope="session")
def shared():
    """Third-party data and official scores, which the repository cannot hold."""
    if not (SHARED / "data").is_dir():
        pytest.skip("needs the folder `shared` beside the checkout")
    return SHARED


@pytest.fixture(scope="session")
def nltk_data(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("nltk")
    shutil.unpack_archive(shared / "data/nltk_data.tar.xz", folder, filter="data")
    return folder


@pytest.fixture(scope="session")
def model_folders(tmp_path_factory):
    import tiny

    return {name: tiny.save_model(name, tmp_path_factory.mktemp(name)) for name in FAMILIES}


@pytest.fixture(params=FAMILIES)
def folder(request, model_folders):
    """A tiny model of each family."""
    return model_folders[request.param]


@pytest.fixture(scope="session")
def other_folder(tmp_path_factory):
    """A tiny Gemma 3, which is of no family that the fast engine runs."""
    import tiny

    return tiny.save_gemma(tmp_path_factory.mktemp("gemma"))


@pytest.fixture(params=[*FAMILIES, "gemma"])
def any_folder(request, model_folders, other_folder):
    return model_folders.get(request.param, other_folder)


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    import tiny

    folder = tmp_path_factory.mktemp("photos")
    return [tiny.save_photo(folder / f"{n}.png", n) for n in range(7)]


@pytest.fixture(scope="module")
def on_this_cpu_alone():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("torch.cuda.is_available", lambda: False)
        patch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
        patch.setattr("datasets.config.HF_HUB_OFFLINE", True)
        patch.setenv("CUDA_VISIBLE_DEVICES", "")
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setenv("WANDB_MODE", "offline")
        patch.setenv("WANDB_ERROR_REPORTING", "false")
        yield
