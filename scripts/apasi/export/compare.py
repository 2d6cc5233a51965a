"""The same photos described before and after tuning."""

from collections.abc import Iterator

from apasi.engine import adapters
from apasi.engine.asking import Answer, Request
from apasi.engine.generation import Generator
from apasi.engine.model import Model
from apasi.engine.vision import Vision
from apasi.export import loading
from apasi.export.base import Base
from apasi.export.iteration import Iteration
from apasi.records.photos import Photo


def before_and_after(
    iteration: Iteration, base: Base, photos: list[Photo], prompt: str, max_new_tokens: int
) -> Iterator[tuple[Answer, Answer]]:
    requests = [Request(prompt, photo, max_new_tokens) for photo in photos]

    def answers(model: Model, label: str) -> list[Answer]:
        # A generator keeps a copy of the weights, so the tuned model needs a new one.
        return Generator(model, Vision(model)).answer(requests, label)

    model = loading.load(iteration, base)
    before = answers(model, "before")
    if iteration.tuned.name == "adapter":
        adapters.apply(iteration.tuned, model.network, model.family.projector)
    else:
        del model  # both need not fit in memory
        model = loading.load(iteration, base, iteration.tuned)
    return zip(before, answers(model, "after"), strict=True)
