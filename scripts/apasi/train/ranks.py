"""The processes that train together. Without torchrun there is one, and these do nothing."""

import ctypes
import logging
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import torch
import torch.distributed as dist
from torch import Tensor

from apasi.engine.device import best_device
from apasi.progress import log

PR_SET_PDEATHSIG = 1
# Ranks wait for each other while one loads a model or writes a checkpoint on a busy disk.
PATIENCE = timedelta(hours=1)


@contextmanager
def joined() -> Iterator[None]:
    # The launcher holds the result's lock, so no rank may outlive it.
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    for name in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
        os.environ.setdefault(name, "lo")  # all ranks are on one node
    if on_gpu := torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl" if on_gpu else "gloo", timeout=PATIENCE)
    if rank():
        log.setLevel(logging.WARNING)
    yield
    dist.barrier()
    dist.destroy_process_group()


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def count() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def total(values: Tensor) -> Tensor:
    if dist.is_initialized():
        dist.all_reduce(values)
    return values


def least(value: float) -> float:
    """Ranks must all decide alike, or they would wait for each other for ever."""
    values = torch.tensor(float(value), device=best_device())
    if dist.is_initialized():
        dist.all_reduce(values, dist.ReduceOp.MIN)
    return float(values)
