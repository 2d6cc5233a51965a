"""DeepSpeed's ZeRO: its config, and its shards of training's state."""

import warnings
from typing import Any

import deepspeed
import torch.nn.functional as F
from deepspeed import utils
from deepspeed.runtime.zero.linear import zero3_linear_wrap
from torch import Tensor

from apasi.records.files import Record
from apasi.train import ranks
from apasi.train.execution import Execution
from apasi.train.state import WEIGHT, State

# We use none of its own kernels. On a CPU it would compile one for work that gloo does too.
deepspeed.ops.__compatible_ops__ = {}
# torch would repeat this for each weight that ZeRO-3 gathers, and bury the log.
warnings.filterwarnings("ignore", r"`torch\.distributed\.\w+` is deprecated", FutureWarning)


def config(execution: Execution, width: int) -> Record:
    layer = 12 * width**2  # about its number of weights
    # Sized by the model, so that a tiny one releases and gathers its weights as a large one does.
    stage: Record = {
        "stage": execution.zero,
        "reduce_bucket_size": layer // 4,
        "stage3_prefetch_bucket_size": layer // 4,
        "stage3_max_reuse_distance": layer,
        "stage3_max_live_parameters": 3 * layer,
        "stage3_param_persistence_threshold": width,
    }
    if execution.offload:
        parts = ["offload_optimizer", "offload_param"][: execution.zero - 1]
        stage |= {part: {"device": "cpu"} for part in parts}
    return {
        "zero_optimization": stage,
        # torch's fused AdamW runs on a CPU too, and needs no compiler.
        "zero_force_ds_cpu_optimizer": False,
        "data_types": {"grad_accum_dtype": "fp32"},
        "communication_data_type": "fp32",
        # `Trainer` fills these in.
        "train_micro_batch_size_per_gpu": "auto",
        "gradient_accumulation_steps": "auto",
        "gradient_clipping": "auto",
        "bf16": {"enabled": "auto"},
        # As torch's scaler does, so that the same steps are skipped.
        "fp16": {"enabled": "auto", "hysteresis": 1, "loss_scale_window": 2000},
    }


def _linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """ZeRO-3's own rounds twice unless its input is a matrix, and so unlike the reference pass."""
    rows = zero3_linear_wrap(input.reshape(-1, input.shape[-1]), weight, bias)
    return rows.reshape(*input.shape[:-1], rows.shape[-1])


class ShardedState(State):
    def restore(self, saved: Record) -> None:
        super().restore(saved)
        if self._shards_weights:
            F.linear = _linear  # DeepSpeed has just put its own there

    @property
    def _zero(self) -> Any:
        return self.trainer.model_wrapped.optimizer

    @property
    def _shards_weights(self) -> bool:
        return self.trainer.model_wrapped.zero_optimization_partition_weights()

    def _start_adam(self, steps: int) -> None:
        super()._start_adam(steps)
        if not self._shards_weights:
            # Left to its first step, ZeRO-2 would link the moments of the first group alone.
            self._zero._lazy_init_hp_params_optimizer_state()

    def _stepped(self) -> list[Tensor]:
        if self._shards_weights:
            return self._zero.fp32_partitioned_groups_flat
        return self._zero.single_partition_of_fp32_groups

    def _get(self, weight: Tensor, part: str) -> Tensor:
        if part == WEIGHT:
            return utils.safe_get_full_fp32_param(weight)
        return utils.safe_get_full_optimizer_state(weight, part)

    def _set(self, weight: Tensor, part: str, value: Tensor) -> None:
        setters = utils.safe_set_full_fp32_param, utils.safe_set_full_optimizer_state
        if self._shards_weights:
            # The setters of whole tensors fail on a size that the ranks do not divide.
            padded = F.pad(value.flatten(), (0, -value.numel() % ranks.count()))
            value = padded.chunk(ranks.count())[ranks.rank()]
            setters = utils.safe_set_local_fp32_param, utils.safe_set_local_optimizer_state
        if part == WEIGHT:
            setters[0](weight, value)
        else:
            setters[1](weight, value, part)

    def _loss_scale(self) -> float | None:
        return self._zero.loss_scale if self._zero.dynamic_loss_scale else None

    def _set_loss_scale(self, scale: float | None) -> None:
        if scale and self._zero.dynamic_loss_scale:
            self._zero.loss_scale = scale
