"""The `pdm` stage: PDM-H, the APASI paper's equations 4 and 5, at each token of an answer."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from apasi.engine import plain
from apasi.engine.asking import Request
from apasi.engine.forward import token_logits
from apasi.engine.memory import Size
from apasi.engine.model import Model
from apasi.engine.trees import Tree, pack
from apasi.engine.vision import Vision
from apasi.progress import Progress
from apasi.records.files import Record, read_jsonl
from apasi.records.journal import resumed
from apasi.records.photos import Photo, read_photos
from apasi.records.spec import Spec


def distances(spec: Spec, shard: int, shards: int) -> list[Record]:
    answers = read_jsonl(spec.path("answers"))[shard::shards]
    photos = {photo.id: photo for photo in read_photos(spec.path("photos"))}

    def computed(missing: list[int]) -> Iterator[tuple[int, list[float]]]:
        vision = Vision(Model.of_spec(spec), spec.optional_path("features"))
        left = [answers[place] for place in missing]
        vision.require("the longest answer", (_size(vision, answer) for answer in left))
        logits = _logits(vision, left, [photos[answer["id"]] for answer in left])
        for index, both in enumerate(Progress("pdm", len(left), "answer").over(logits)):
            yield index, hellinger(*both).tolist()

    ids = [answer["id"] for answer in answers]
    found = resumed(spec.work, ids, computed)
    return [{"id": sample, "distances": row} for sample, row in zip(ids, found, strict=True)]


def hellinger(first: Tensor, second: Tensor) -> Tensor:
    """Between the distributions of two rows of logits."""
    gap = first.float().softmax(-1).sqrt() - second.float().softmax(-1).sqrt()
    return gap.norm(dim=-1) / math.sqrt(2)


def _size(vision: Vision, answer: Record) -> Size:
    scored = len(vision.model.answer_ids(answer["text"], answer["finished"]))
    text = vision.model.text_tokens(answer["prompt"]) + scored
    return Size(vision.most_tokens() + 2 * text, 2 * scored)


@torch.no_grad()
def _logits(vision: Vision, answers: list[Record], photos: list[Photo]) -> Iterator[list[Tensor]]:
    """Each answer's with the image, and without it."""
    model, pictures = vision.model, vision.pictures(photos)
    for answer, photo in zip(answers, photos, strict=True):
        prompt, ids = answer["prompt"], model.answer_ids(answer["text"], answer["finished"])
        if not model.is_fast:
            yield [plain.logits(model, Request(prompt, seen, 0), ids) for seen in (photo, None)]
            continue
        trees = [Tree(model.prompt_ids(prompt, one), [ids], one) for one in (next(pictures), None)]
        yield list(token_logits(model, pack(model, trees)).tensor_split(2))
