"""The module that `Trainer` wraps."""

import torch

from apasi.engine.model import Model


class TrainedParts(torch.nn.Module):
    """A subclass's one `forward` covers all that trains, since `Trainer` wraps nothing else."""

    def __init__(self, model: Model, trains_tower: bool = False) -> None:
        super().__init__()
        self.engine, inner = model, model.network.model
        if trains_tower or not model.is_fast:
            self.network = model.network
            # ZeRO-3 gathers a weight when its module is called, and `inner` never is.
            for name, weight in inner.named_parameters(recurse=False):
                self.register_parameter(name, weight)
        else:  # ranks run a frozen tower unequally often, which ZeRO-3 would wait on for ever
            self.projector = inner.get_submodule(model.fast.projector)
            self.decoder, self.head = model.decoder, model.network.lm_head
