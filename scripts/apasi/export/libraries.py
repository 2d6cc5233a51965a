"""A login node may have only the packages that planning needs."""

from typing import Any

from apasi import WORKFLOW
from apasi.errors import UserError
from apasi.processes import imported


def needing_torch(name: str) -> Any:
    try:
        return imported(name)
    except ModuleNotFoundError as error:
        raise UserError(
            f"This command loads a model, which needs {error.name}. Install it with the rest: "
            f"pip install -r {WORKFLOW / 'envs' / 'compute.txt'}"
        ) from error
