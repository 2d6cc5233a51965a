"""Training's steps in TensorBoard and W&B, through `Trainer`'s own callbacks."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from transformers import TrainerCallback
from transformers.integrations import TensorBoardCallback, WandbCallback

from apasi.progress import log
from apasi.records.files import Record, read_json
from apasi.train import ranks
from apasi.train.launcher import TRACKING

WANDB_SETTINGS: Record = {
    # Left alone, it waits for ever for a key, or for the network at the end.
    "login_timeout": 30,
    "init_timeout": 60,
    "finish_timeout": 120,
    # The job's output and a repository's address could hold a key.
    "console": "off",
    "disable_git": True,
    "save_code": False,
}


class Trackers:
    """`Trainer` counts from the checkpoint, and its callbacks are told the whole run's step."""

    def __init__(self, work: Path) -> None:
        is_asked = ranks.rank() == 0 and (work / TRACKING).exists()
        self.run = read_json(work / TRACKING) if is_asked else {"report_to": []}
        self.callbacks: dict[str, TrainerCallback] = {}

    def begin(self, args: Any, state: Any, control: Any, steps_done: int) -> None:
        for name in self.run["report_to"]:
            with self._expendable(name):
                self.callbacks[name] = STARTERS[name](self.run, steps_done)
                self.callbacks[name].on_train_begin(args, state, control)

    def log(self, args: Any, state: Any, control: Any, step: int, values: Record) -> None:
        for name, callback in list(self.callbacks.items()):
            with self._expendable(name):
                callback.on_log(args, replace(state, global_step=step), control, logs=values)

    def end(self, failed: bool) -> None:
        for name, callback in list(self.callbacks.items()):
            with self._expendable(name):
                if isinstance(callback, TensorBoardCallback):
                    callback.tb_writer.close()
                else:
                    import wandb

                    wandb.finish(exit_code=int(failed))

    @contextmanager
    def _expendable(self, name: str) -> Iterator[None]:
        """No chart is worth a training run. An error's own text could quote a key."""
        try:
            yield
        except Exception as error:
            self.callbacks.pop(name, None)
            log.warning("%s failed (%s). Training goes on without it.", name, type(error).__name__)


def _tensorboard(run: Record, steps_done: int) -> TrainerCallback:
    from torch.utils.tensorboard import SummaryWriter

    folder = Path(run["logs"], "tensorboard")
    log.info("Follow this run, %s, with: tensorboard --logdir %s", run["name"], folder)
    # Steps that a killed job logged after its last checkpoint are hidden.
    return TensorBoardCallback(SummaryWriter(folder / run["name"], purge_step=steps_done + 1))


def _wandb(run: Record, _: int) -> TrainerCallback:
    import wandb

    def start(**mode: Any) -> None:
        wandb.init(
            project=os.getenv("WANDB_PROJECT", "apasi"),
            dir=run["logs"],
            id=run["id"],
            name=run["name"],
            config={"apasi": run["settings"]},
            resume="allow",
            settings=wandb.Settings(**WANDB_SETTINGS, **mode),
        )

    Path(run["logs"]).mkdir(parents=True, exist_ok=True)
    # The adapter is not the network that `Trainer` would upload.
    os.environ.update(WANDB_LOG_MODEL="false", WANDB_WATCH="false")
    try:
        start()
    except Exception as error:
        log.warning(
            "W&B has no login or no network here (%s), so this run is kept offline. Upload it "
            "later with: wandb sync %s/wandb/offline-run-*-%s",
            *(type(error).__name__, run["logs"], run["id"]),
        )
        wandb.teardown()
        start(mode="offline")
    return WandbCallback()


STARTERS: dict[str, Callable[[Record, int], TrainerCallback]] = {
    "tensorboard": _tensorboard,
    "wandb": _wandb,
}
