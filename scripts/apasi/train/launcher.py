"""The `train` stage: one process, or one a GPU under torchrun."""

import os
import sys
import uuid
from pathlib import Path

from apasi.errors import UserError
from apasi.plan.models import trained_part, training_engine
from apasi.processes import imported
from apasi.records.adapter import checked_config
from apasi.records.files import read_json, remove_unfinished, write_json
from apasi.records.provenance import recorded
from apasi.records.spec import Spec

TRACKING = "tracking.json"  # in the job's work folder
TRAINERS = {  # by what is trained on
    "pairs": "apasi.train.stage:train_adapter",
    "checklists": "apasi.check.training:train_adapter",
    "examples": "apasi.gvf.stage:finetune",
}


def train(spec: Spec) -> None:
    remove_unfinished(spec.work)
    # This is written last. Snakemake deletes `done` if a job is killed as it exits.
    if not (result := spec.folder / trained_part(spec.settings)).exists():
        _name_tracked_run(spec)
        if training_engine(spec) == "fast" and (spec.hints["zero"] or spec.hints["ranks"] > 1):
            _torchrun(spec)
        else:
            _train_here(spec)
    if result.name == "adapter":
        checked_config(result)


def train_as_rank(spec: Spec) -> None:
    from apasi.train import ranks

    with ranks.joined(), recorded(spec, f"rank {ranks.rank()} of {ranks.count()}"):
        _train_here(spec)


def _name_tracked_run(spec: Spec) -> None:
    """Its id lasts as long as its checkpoint, so only a resumed job continues a run of W&B's."""
    path, settings = spec.work / TRACKING, spec.settings
    run = read_json(path) if path.exists() else {"id": f"{spec.key}-{uuid.uuid4().hex[:6]}"}
    method, model = "gvf" if "examples" in spec.inputs else "apasi", Path(spec.hints["model"]).name
    label = spec.hints.get("run", f"{model}/{method}-lr{settings['lr']:g}-seed{settings['seed']}")
    run |= {
        "name": f"{label}/iter{settings['iteration']}-{spec.key}",
        "report_to": spec.hints.get("report_to", []),
        "logs": str(Path(spec.store, "logs")),
        "settings": settings | {"model": model},
    }
    write_json(path, run)


def _train_here(spec: Spec) -> None:
    imported(next(TRAINERS[role] for role in TRAINERS if role in spec.inputs))(spec)


def _torchrun(spec: Spec) -> None:
    import torch.distributed.run
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

    ranks = spec.hints["ranks"]
    if 0 < (found := torch.cuda.device_count()) < ranks:
        raise UserError(
            f"Training is set to use {ranks} GPUs, and torch sees {found}. "
            "Lower `train_gpus` in slurm/site.yaml."
        )
    if spec.hints["zero"] and spec.settings["precision"] == "fp16" and not found:
        raise UserError("ZeRO in fp16 needs a GPU, and torch sees none. Set `execution.zero` to 0.")
    spec.save(file := spec.work / "spec.json")
    threads = max(1, torch.get_num_threads() // ranks)
    os.environ.update(OMP_NUM_THREADS=str(threads), MKL_NUM_THREADS=str(threads))
    # Port 0 is any free one, since two jobs can share a node.
    meeting = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = ["--no-python", sys.executable, "-m", "apasi", "job", str(file), "--as-rank"]
    try:
        torch.distributed.run.main([f"--nproc-per-node={ranks}", *meeting, *command])
    except ChildFailedError as error:
        rank, failure = error.get_first_failure()
        raise UserError(
            f"Rank {rank} of {ranks} ended with code {failure.exitcode}; its message is above. "
            "A rerun resumes from the last checkpoint."
        ) from None
