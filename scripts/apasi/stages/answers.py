"""The `describe` and `answer` stages: one greedy answer for each photo of a split."""

from apasi.engine.generation import Generator, Request
from apasi.engine.model import Model
from apasi.engine.vision import Vision
from apasi.records.draws import generator
from apasi.records.files import Record
from apasi.records.photos import read_photos
from apasi.records.spec import Spec


def answer_photos(spec: Spec, shard: int, shards: int) -> list[Record]:
    settings = spec.settings
    photos = read_photos(spec.path("photos"))[shard::shards]
    prompts = [
        generator("prompt", settings.get("seed", 0), photo.id).choice(settings["prompts"])
        for photo in photos
    ]
    requests = [
        Request(prompt, photo, settings["max_new_tokens"])
        for prompt, photo in zip(prompts, photos, strict=True)
    ]
    model = Model.of_spec(spec)
    vision = Vision(model, spec.optional_path("features"))
    answers = Generator(model, vision, spec.hints["slots"]).answer(requests, spec.stage)
    return [
        {
            "id": photo.id,
            "image": photo.image,
            "prompt": prompt,
            "text": answer.text.strip(),
            "finished": answer.finished,
        }
        for photo, prompt, answer in zip(photos, prompts, answers, strict=True)
    ]
