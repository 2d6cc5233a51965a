"""Describing, blind completion and questions, beside batched `generate()`.

Each answer's length is drawn and the end token is ignored, so the work is the same for any weights.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path
from random import Random

from apasi.bench.clock import Timed, compared, timed
from apasi.bench.standins import WORDS
from apasi.bench.subject import PROMPT, Subject, sentence
from apasi.engine import plain
from apasi.engine.asking import Draft, Request
from apasi.engine.generation import Generator
from apasi.engine.model import Model
from apasi.engine.vision import Vision, save_pictures
from apasi.records.files import Record

Inputs = tuple[list[Request], list[int]]  # and the batch sizes that the peer tries
PEER = "generate(), batch {}"
QUESTIONS_A_PHOTO = 18  # as in POPE
PROMPTS, PROMPT_WORDS = 11, 9  # as the paper has. Blind prompts share any common start.


def _plain(model: Model, requests: list[Request], batch: int) -> list[list[int]]:
    answers = []
    for first in range(0, len(requests), batch):
        part = requests[first : first + batch]
        inputs = plain.inputs_of(model, part, [Draft(model, 0, r).start for r in part])
        longest = max(request.max_new_tokens for request in part)
        ids = model.network.generate(
            **inputs, do_sample=False, max_new_tokens=longest, eos_token_id=None
        )[:, -longest:]
        answers += [row[: r.max_new_tokens] for row, r in zip(ids.tolist(), part, strict=True)]
    return answers


def _ours(model: Model, requests: list[Request], scratch: Path | None) -> tuple[Timed, Timed]:
    """From the start, and less the tower if its features are stored in `scratch` first."""
    tower = Timed(None, 0, 0)
    if scratch:
        photos = [request.photo for request in requests if request.photo]
        file = scratch / "all.safetensors"
        tower = timed(partial(save_pictures, photos, Vision(model).pictures(photos), file))
    generator = Generator(model, Vision(model, scratch))
    if model.on_gpu:
        generator.answer(requests, "warm-up")  # compiles and captures for this cache's shape
    rest = timed(lambda: [answer.ids for answer in generator.answer(requests, "ours")])
    return rest.after(tower), rest


def compare(subject: Subject, name: str) -> list[Record]:
    # On a CPU, describing is timed as the workflow runs it: the tower first, and then the rest.
    stored = name == "describe" and not subject.on_gpu
    (requests, batches), model = INPUTS[name](subject), subject.load()
    model.end_ids = []
    _plain(model, [replace(requests[0], max_new_tokens=2)], 1)  # warms up
    tried = {batch: timed(partial(_plain, model, requests, batch)) for batch in batches}
    best = min(tried, key=lambda batch: tried[batch].seconds)
    ours, peer = [], [tried[best]]
    for number in range(subject.rounds):  # in turn, so that a busy minute slows both
        if number:
            peer.append(timed(partial(_plain, model, requests, best)))
        ours.append(_ours(model, requests, subject.scratch / name if stored else None))

    same = sum(a == b for a, b in zip(ours[0][0].value, peer[0].value, strict=True))
    notes = {"against": PEER.format(best), "check": f"{same} of {len(requests)} equal"}
    agrees = same >= 0.95 * len(requests)  # a near-tie can fall either way, even in fp32
    labels = [name, f"{name}-again"][: 1 + stored]
    return [
        subject.result(
            label, compared(len(requests), list(side), peer), agrees, unit="answers/s", **notes
        )
        for label, side in zip(labels, zip(*ours, strict=True), strict=False)
    ]


def _describe(subject: Subject) -> Inputs:
    rng = Random(0)
    requests = [
        # LLaVA-1.5's descriptions average about 120 tokens.
        Request(PROMPT, photo, min(256, round(118 * rng.lognormvariate(0, 0.25))))
        for photo in subject.photos(subject.count(on_cpu=48, on_gpu=384))
    ]
    return requests, subject.peer_batches(on_cpu=[24, 48], on_gpu=[48, 96])


def _inject(subject: Subject) -> Inputs:
    rng = Random(0)
    prompts = [" ".join(rng.sample(PROMPT.split(), PROMPT_WORDS)) for _ in range(PROMPTS)]
    requests = [
        Request(
            rng.choice(prompts),
            None,
            min(64, round(16 * rng.lognormvariate(0, 0.5))),
            " ".join(sentence(rng) for _ in range(rng.randint(1, 6))) + " the dog",
        )
        for _ in range(subject.count(on_cpu=96, on_gpu=2048))
    ]
    return requests, [128, 256] if subject.on_gpu else [16, 48]


def _questions(subject: Subject) -> Inputs:
    rng = Random(0)
    requests = [
        Request(f"is a {word} near? {PROMPT}", photo, 2)
        for photo in subject.photos(subject.count(on_cpu=2, on_gpu=64))
        for word in rng.sample(WORDS, QUESTIONS_A_PHOTO)  # equal ones would be computed once
    ]
    return requests, subject.peer_batches(on_cpu=[6, 18], on_gpu=[32, 64])


INPUTS = {"describe": _describe, "inject": _inject, "questions": _questions}
