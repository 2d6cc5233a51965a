"""transformers' own `generate()` and forward pass, for any model and with none of the engine."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import torch
import torch.nn.functional as F
import transformers
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from apasi.engine.asking import Draft, Request
from apasi.engine.decoding import Decoding, sampled
from apasi.engine.forward import logps_of
from apasi.engine.model import Model
from apasi.errors import UserError
from apasi.progress import log

BATCH = 8
# A processor's outputs that have one entry a token, with the entry for a token of text.
OF_TEXT = {"attention_mask": 1, "token_type_ids": 0, "mm_token_type_ids": 0}


def inputs_of(model: Model, requests: list[Request], tails: list[list[int]]) -> Any:
    """Each request's prompt and then its tail, padded on the left."""
    inputs = model.processor(
        text=[model.render(r.prompt, r.photo is not None, r.image_last) for r in requests],
        images=[[r.photo.open()] for r in requests if r.photo] or None,
        add_special_tokens=False,
        padding=True,
        padding_side="left",
        return_tensors="pt",
    )
    real = inputs["attention_mask"].bool()

    def extend(name: str, ends: list[list[int]], padding: int) -> None:
        rows = zip(inputs[name], real, ends, strict=True)
        joined = [torch.cat([row[kept], row.new_tensor(end)]) for row, kept, end in rows]
        inputs[name] = pad_sequence(joined, True, padding, padding_side="left")

    extend("input_ids", tails, model.tokenizer.pad_token_id)
    for name in OF_TEXT.keys() & inputs.keys():
        extend(name, [[OF_TEXT[name]] * len(tail) for tail in tails], 0)
    return inputs.to(model.device, model.dtype)


def logits(model: Model, request: Request, answer: list[int]) -> Tensor:
    """Those that predict each token of an answer that follows the request's start."""
    inputs = inputs_of(model, [request], [Draft(model, 0, request).start + answer])
    with model.autocast():
        output = model.network(**inputs, use_cache=False, logits_to_keep=len(answer) + 1)
    return output.logits[0, -len(answer) - 1 : -1]


def logps(model: Model, request: Request, answer: list[int]) -> Tensor:
    targets = torch.tensor(answer, dtype=torch.long, device=model.device)
    return logps_of(targets, logits(model, request, answer))


def written(
    model: Model, drafts: list[Draft], batch: int | None, decoding: Decoding
) -> Iterator[Draft]:
    """Each draft once it has ended. A processor wants a photo for all of a batch or for none."""
    size = batch or BATCH
    order = sorted(drafts, key=lambda draft: (draft.request.photo is None, len(draft.start)))
    for _, alike in groupby(order, lambda draft: draft.request.photo is None):
        group, first = list(alike), 0
        while part := group[first : first + size]:
            try:
                _write(model, part, decoding)
            except torch.OutOfMemoryError as error:  # of an unknown family, only trying tells
                size = _halved(part, error)
            else:
                first += len(part)
                yield from part


def _halved(batch: list[Draft], error: Exception) -> int:
    if len(batch) == 1:
        raise UserError(
            "This GPU is too small to write even one answer at a time. Use a larger GPU, a smaller "
            "`model`, or `processor` options that make a photo smaller."
        ) from error
    log.warning("The GPU cannot hold %d answers at once, so it takes half as many.", len(batch))
    for draft in batch:
        draft.forget()
    return len(batch) // 2


def _write(model: Model, drafts: list[Draft], decoding: Decoding) -> None:
    inputs = inputs_of(model, [d.request for d in drafts], [d.start for d in drafts])
    ended = [False] * len(drafts)

    def have_ended(ids: Tensor, *_: Any, **__: Any) -> Tensor:
        for row, token in enumerate(ids[:, -1].tolist()):
            ended[row] = ended[row] or drafts[row].add(token)
        return torch.tensor(ended, device=ids.device)

    def draw(ids: Tensor, scores: Tensor) -> Tensor:
        """Leaves greedy search only the sampled token. An answer that has ended takes any."""
        lots = scores.new_tensor([d.lots[min(len(d.new), len(d.lots) - 1)] for d in drafts])
        return F.one_hot(sampled(scores, decoding.temperature, lots), scores.shape[1]).log()

    penalty = transformers.RepetitionPenaltyLogitsProcessor(
        float(decoding.repetition_penalty), prompt_ignore_length=inputs["input_ids"].shape[1]
    )
    model.network.generate(
        **inputs,
        max_new_tokens=max(draft.request.max_new_tokens for draft in drafts),
        eos_token_id=None,
        logits_processor=[penalty, draw] if decoding.temperature else [penalty],
        stopping_criteria=[have_ended],
    )
