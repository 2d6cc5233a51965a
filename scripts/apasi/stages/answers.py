"""The `describe` and `answer` stages: one greedy answer for each photo of a split."""

from collections.abc import Iterator

from apasi.engine.generation import Generator, Request
from apasi.engine.model import Model
from apasi.engine.vision import Vision
from apasi.records.draws import generator
from apasi.records.files import Record
from apasi.records.journal import resumed
from apasi.records.photos import read_photos
from apasi.records.spec import Spec


def answer_photos(spec: Spec, shard: int, shards: int) -> list[Record]:
    settings = spec.settings
    photos = read_photos(spec.path("photos"))[shard::shards]
    prompts = [
        photo.prompt
        or generator("prompt", settings.get("seed", 0), photo.id).choice(settings["prompts"])
        for photo in photos
    ]

    def answers(missing: list[int]) -> Iterator[tuple[int, Record]]:
        requests = [Request(prompts[n], photos[n], settings["max_new_tokens"]) for n in missing]
        model = Model.of_spec(spec)
        engine = Generator(
            model, Vision(model, spec.optional_path("features")), spec.hints["slots"]
        )
        for index, answer in engine.as_they_end(requests, spec.stage):
            yield index, {"text": answer.text.strip(), "finished": answer.finished}

    found = resumed(spec.work, [photo.id for photo in photos], answers)
    return [
        {"id": photo.id, "image": photo.image, "prompt": prompt} | answer
        for photo, prompt, answer in zip(photos, prompts, found, strict=True)
    ]
