"""Tests on real SLURM, Apptainer and DeepSpeed. `.ci/run` shows what they need installed."""

import shutil
import site
import sys
import sysconfig
from pathlib import Path

import pytest

import machines
from apasi import PACKAGE


@pytest.fixture(scope="session", autouse=True)
def one_thread_each():
    """Sums in another order would part runs that are compared, and ranks share the cores."""
    import torch

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(PACKAGE.parent))
        patch.setenv("CUDA_VISIBLE_DEVICES", "")
        for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS"):
            patch.setenv(name, "1")
        torch.set_num_threads(1)
        yield


@pytest.fixture(scope="session")
def slurm():
    missing = [name for name in machines.NEEDED if not shutil.which(name)]
    assert not missing, f"These tests need {', '.join(missing)} on PATH. See .ci/run."
    with pytest.MonkeyPatch.context() as patch, machines.running_slurm(patch) as folder:
        yield folder


@pytest.fixture(scope="session")
def base(slurm, pytestconfig):
    """Its Python borrows this one's packages, which spares the image 3 GB of downloads."""
    folder = machines.make_base(pytestconfig.cache.mkdir("image") / "base")
    # Not before the image has its own pip, or `venv` would take the borrowed one for it.
    borrowing = "import os, sys\nif os.path.exists('/opt/venv/bin/pip'):\n"
    borrowing += f"    sys.path += {site.getsitepackages()}\n"
    library = Path(sysconfig.get_path("stdlib")).relative_to(sys.base_prefix)
    (folder / machines.PYTHON / library / "sitecustomize.py").write_text(borrowing)
    return folder
