"""Three epochs at rate 0.2, with vision and reference passes counted, beside TRL's DPOTrainer."""

from pathlib import Path
from random import Random
from tempfile import mkdtemp

from apasi.bench.clock import Timed, compared, timed
from apasi.bench.subject import PROMPT, Subject, sentence
from apasi.engine.vision import Vision, save_pictures
from apasi.inject.choices import draw_sentences
from apasi.records.files import Record
from apasi.records.photos import Photo
from apasi.train import fast, setup
from apasi.train.execution import Execution
from apasi.train.pairs import Pairs

PEER = "TRL, micro-batch {}"
# Dropout is off on both sides, so that their losses can be compared.
SHARED: Record = {
    "seed": 0,
    "iteration": 1,
    "beta": 0.1,
    "epochs": 3,
    "warmup": 0.05,
    "dropout": 0.0,
}
SHARED |= {"projector_lr": 2e-5, "max_grad_norm": 0.0, "max_length": 4096}
ON_CPU: Record = SHARED | {"batch": 4, "lr": 3e-5, "rank": 16, "alpha": 32}
ON_GPU: Record = SHARED | {"batch": 64, "lr": 4e-7, "rank": 128, "alpha": 256}


def pair_of(photo: Photo) -> Record:
    rng = Random(photo.id)
    chosen = [sentence(rng) for _ in range(rng.randint(4, 7))]
    replaced = draw_sentences(len(chosen), round(0.2 * len(chosen)), rng)
    rejected = [sentence(rng) if k in replaced else text for k, text in enumerate(chosen, 1)]
    sides = {"chosen": " ".join(chosen), "rejected": " ".join(rejected)}
    return {"id": photo.id, "prompt": PROMPT, "finished": True} | sides


def _train(
    subject: Subject, photos: list[Photo], settings: Record, peer_micro_batch: int | None
) -> Timed:
    from apasi.train import stock  # counting needs no TRL

    model, scratch = subject.load(), Path(mkdtemp(dir=subject.scratch))
    tuned = setup.add_adapter(model, settings)

    def losses() -> list[float]:
        if peer_micro_batch and model.compiles:
            fast.compile_layers(model)
        # As in the presets, features are stored on a CPU and computed anew on a GPU.
        if not (peer_micro_batch or model.on_gpu):
            save_pictures(photos, Vision(model).pictures(photos), scratch / "all.safetensors")
        records = [pair_of(photo) for photo in photos]
        pairs = Pairs(Vision(model, scratch), records, photos, settings["max_length"])
        engine = stock if peer_micro_batch else fast
        outcome = engine.train(tuned, pairs, settings, Execution(scratch, peer_micro_batch))
        return [step["loss"] for step in outcome.steps]

    return timed(losses)


def inputs(subject: Subject) -> tuple[list[Photo], Record, list[int]]:
    """The photos, the settings, and the micro-batches that the peer tries."""
    settings = ON_GPU if subject.on_gpu else ON_CPU
    photos = subject.photos(subject.count(on_cpu=4, on_gpu=128))
    return photos, settings, subject.peer_batches(on_cpu=[1, 2], on_gpu=[2, 4])


def train(subject: Subject) -> list[Record]:
    photos, settings, sizes = inputs(subject)
    # A short epoch warms each side up, and finds the peer's best micro-batch.
    trial = photos[: 16 if subject.on_gpu else 2], settings | {"epochs": 1}
    for size in (None, *sizes) if subject.on_gpu else (None,):
        _train(subject, *trial, size)
    best = min(sizes, key=lambda size: _train(subject, *trial, size).seconds)

    ours, peer = [], []
    for _ in range(subject.rounds):  # in turn, so that a busy minute slows both
        ours.append(_train(subject, photos, settings, None))
        peer.append(_train(subject, photos, settings, best))
    gap = max(abs(a - b) for a, b in zip(ours[0].value, peer[0].value, strict=True))
    notes = {"against": PEER.format(best), "check": f"losses within {gap:.1e}"}
    figures = compared(len(photos) * settings["epochs"], ours, peer)
    return [subject.result("train", figures, gap < 1e-3, unit="pairs/s", **notes)]
