"""Describing, blind completion and questions, beside batched `generate()`.

Each answer's length is drawn and the end token is ignored, so the work is the same for any weights.
"""

from dataclasses import replace
from functools import partial
from random import Random

from apasi.bench.standins import OBJECTS
from apasi.bench.subject import PROMPT, Subject, sentence
from apasi.engine import plain
from apasi.engine.asking import Draft, Request
from apasi.engine.generation import Generator
from apasi.engine.model import Model
from apasi.engine.vision import Vision, save_pictures
from apasi.records.files import Record

QUESTIONS_A_PHOTO = 18  # as in POPE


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


def _compare(
    subject: Subject, name: str, requests: list[Request], batches: list[int], stored: bool = False
) -> list[Record]:
    """With `stored`, ours is timed as the workflow runs it: the tower first, and then the rest."""
    model = subject.load()
    model.end_ids = []
    warm_up = [replace(requests[0], max_new_tokens=2)]
    _plain(model, warm_up, 1)
    peers = {batch: subject.timed(partial(_plain, model, requests, batch)) for batch in batches}
    best = min(peers, key=lambda batch: peers[batch][1])
    expected, peer_seconds = peers[best]

    tower_seconds, folder = 0.0, subject.scratch / name
    if stored:
        photos = [request.photo for request in requests if request.photo]
        pictures, file = Vision(model).pictures(photos), folder / "all.safetensors"
        tower_seconds = subject.timed(partial(save_pictures, photos, pictures, file))[1]
    generator = Generator(model, Vision(model, folder))
    if model.on_gpu:
        generator.answer(requests, "warm-up")  # compiles and captures for this cache's shape
    answers, seconds = subject.timed(partial(generator.answer, requests, name))

    same = sum(answer.ids == ids for answer, ids in zip(answers, expected, strict=True))
    notes = {"against": f"generate(), batch {best}", "check": f"{same} of {len(answers)} equal"}
    agrees = same >= 0.95 * len(answers)  # a near-tie can fall either way, even in fp32
    ours = {name: tower_seconds + seconds} | ({f"{name}-again": seconds} if stored else {})
    return [
        subject.result(label, "answers/s", len(answers), (taken, peer_seconds), agrees, **notes)
        for label, taken in ours.items()
    ]


def describe(subject: Subject) -> list[Record]:
    rng = Random(0)
    requests = [
        # LLaVA-1.5's descriptions average about 120 tokens.
        Request(PROMPT, photo, min(256, round(118 * rng.lognormvariate(0, 0.25))))
        for photo in subject.photos(subject.count(on_cpu=48, on_gpu=384))
    ]
    batches = subject.peer_batches(on_cpu=[24, 48], on_gpu=[48, 96])
    return _compare(subject, "describe", requests, batches, stored=not subject.on_gpu)


def inject(subject: Subject) -> list[Record]:
    rng = Random(0)
    requests = [
        Request(
            PROMPT,
            None,
            min(64, round(16 * rng.lognormvariate(0, 0.5))),
            " ".join(sentence(rng) for _ in range(rng.randint(1, 6))) + " the dog",
        )
        for _ in range(subject.count(on_cpu=96, on_gpu=2048))
    ]
    return _compare(subject, "inject", requests, [128, 256] if subject.on_gpu else [16, 48])


def questions(subject: Subject) -> list[Record]:
    rng = Random(0)
    requests = [
        Request(f"is a {rng.choice(OBJECTS)} near? {PROMPT}", photo, 2)
        for photo in subject.photos(subject.count(on_cpu=2, on_gpu=64))
        for _ in range(QUESTIONS_A_PHOTO)
    ]
    batches = subject.peer_batches(on_cpu=[6], on_gpu=[32, 64])
    return _compare(subject, "questions", requests, batches)
