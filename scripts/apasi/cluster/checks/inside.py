"""The doctor's questions, as answered inside the image."""

import json
import os
import sys
from importlib.metadata import distributions

from apasi.errors import UserError, explained


def versions(*names: str) -> dict[str, str | None]:
    return {
        name: next((found.version for found in distributions(name=name)), None) for name in names
    }


def readable(*folders: str) -> dict[str, bool]:
    return {folder: os.access(folder, os.R_OK) for folder in folders}


def card(precision: str) -> dict[str, object]:
    import torch

    from apasi.engine.device import check_device

    check_device(precision)
    if not torch.cuda.is_available():
        raise UserError("torch sees no GPU in the job. Check `partition` in slurm/site.yaml.")
    return {"name": torch.cuda.get_device_name(), "gigabytes": torch.cuda.mem_get_info()[1] / 1e9}


if __name__ == "__main__":
    with explained():
        print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
