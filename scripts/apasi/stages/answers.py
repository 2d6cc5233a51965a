"""The `describe` and `answer` stages: answers, one a photo or one a question."""

from collections.abc import Iterator
from dataclasses import replace

from apasi.engine.generation import Generator, Request
from apasi.engine.model import Model
from apasi.engine.vision import Vision
from apasi.records.draws import generator
from apasi.records.files import Record, read_jsonl, value_digest
from apasi.records.journal import resumed
from apasi.records.photos import Photo, read_photos
from apasi.records.spec import Spec

Sample = tuple[str, Photo, str]  # its id, photo and prompt


def answer_photos(spec: Spec, shard: int, shards: int) -> list[Record]:
    """Shards divide the photos, so that a photo's questions share its prefix."""
    photos = read_photos(spec.path("photos"))[shard::shards]
    samples = _questions(spec, photos) if "questions" in spec.inputs else _one_each(spec, photos)
    # POPE's three splits have 8,910 questions, of which 5,043 differ.
    asked = list(dict.fromkeys((photo, prompt) for _, photo, prompt in samples))
    limit, start = spec.settings["max_new_tokens"], spec.settings.get("start", "")

    def answers(missing: list[int]) -> Iterator[tuple[int, Record]]:
        requests = [
            Request(prompt, photo, limit, start, image_last=photo.image_last)
            for photo, prompt in (asked[place] for place in missing)
        ]
        model = Model.of_spec(spec)
        vision = Vision(model, spec.optional_path("features"))
        temperature = spec.settings.get("temperature", 0)
        engine = Generator(model, vision, spec.hints["slots"], temperature=temperature)
        for index, answer in engine.as_they_end(requests, spec.stage):
            yield index, {"text": (start + answer.text).strip(), "finished": answer.finished}

    keys = [value_digest([photo.id, prompt]) for photo, prompt in asked]
    found = dict(zip(asked, resumed(spec.work, keys, answers), strict=True))
    return [
        {"id": sample, "image": photo.image, "prompt": prompt} | found[photo, prompt]
        for sample, photo, prompt in samples
    ]


def _one_each(spec: Spec, photos: list[Photo]) -> list[Sample]:
    seed, prompts = spec.settings.get("seed", 0), spec.settings["prompts"]
    if not spec.settings.get("own_prompts", True):
        photos = [replace(photo, prompt=None) for photo in photos]
    return [(p.id, p, p.prompt or generator("prompt", seed, p.id).choice(prompts)) for p in photos]


def _questions(spec: Spec, photos: list[Photo]) -> list[Sample]:
    by_id = {photo.id: photo for photo in photos}
    return [
        (row["id"], by_id[row["photo"]], row["question"] + spec.settings["suffix"])
        for row in read_jsonl(spec.path("questions"))
        if row["part"] == spec.settings["part"] and row["photo"] in by_id
    ]
