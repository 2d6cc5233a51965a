"""Which device a job runs on, and what that device can do."""

import os
from enum import Enum, auto
from pathlib import Path

import torch

from apasi.errors import UserError
from apasi.progress import log

# Triton, which compiling and FlexAttention need, and bf16 both start with Ampere.
AMPERE = 8
DRIVER = Path("/proc/driver/nvidia")


class Device(Enum):
    CPU = auto()
    OLD_GPU = auto()  # such as a V100 or a T4
    GPU = auto()


def best_device() -> torch.device:
    if not torch.cuda.is_available():
        return torch.device("cpu")
    return torch.device("cuda", torch.cuda.current_device())


def kind_of(device: torch.device) -> Device:
    if device.type != "cuda":
        return Device.CPU
    return Device.GPU if torch.cuda.get_device_capability(device)[0] >= AMPERE else Device.OLD_GPU


def check_device(precision: str) -> None:
    """Stop a job that would crash on its card, change precision there, or leave it idle."""
    if torch.cuda.is_available():
        _check_card(precision)
    elif os.getenv("SLURM_JOB_ID") and os.getenv("CUDA_VISIBLE_DEVICES"):
        if DRIVER.exists():
            raise UserError(
                f"SLURM gave this job a GPU, but torch {torch.__version__} cannot use it. CUDA 13 "
                "needs driver 580 or newer; for an older one, set `cuda: 12.6` in slurm/site.yaml."
            )
        log.warning("This node has no NVIDIA driver, so the job runs on its CPUs.")


def _check_card(precision: str) -> None:
    name, (major, minor) = torch.cuda.get_device_name(), torch.cuda.get_device_capability()
    built = [int(a[3:].rstrip("af")) for a in torch.cuda.get_arch_list() if a.startswith("sm_")]
    if 10 * major + minor < min(built, default=0):
        raise UserError(
            f"torch {torch.__version__} has no kernels for the {name}. Its build for CUDA 12.6 "
            "does: set `cuda: 12.6` in slurm/site.yaml, or see docs/cluster-reference.md."
        )
    if precision == "bf16" and major < AMPERE:
        raise UserError(
            f"The study's precision is bf16, which the {name} lacks. Ask for an A100 or a newer "
            "card, or set `precision: fp16`, which gives other results."
        )
