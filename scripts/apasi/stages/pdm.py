"""The `pdm` stage: PDM-H, the APASI paper's equations 4 and 5, at each token of an answer."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from apasi.engine import plain
from apasi.engine.asking import Request
from apasi.engine.forward import token_logits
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
        for index, place in enumerate(Progress("pdm", len(missing), "answer").over(missing)):
            answer = answers[place]
            yield index, hellinger(*_logits(vision, answer, photos[answer["id"]])).tolist()

    ids = [answer["id"] for answer in answers]
    found = resumed(spec.work, ids, computed)
    return [{"id": sample, "distances": row} for sample, row in zip(ids, found, strict=True)]


def hellinger(first: Tensor, second: Tensor) -> Tensor:
    """Between the distributions of two rows of logits."""
    gap = first.float().softmax(-1).sqrt() - second.float().softmax(-1).sqrt()
    return gap.norm(dim=-1) / math.sqrt(2)


@torch.no_grad()
def _logits(vision: Vision, answer: Record, photo: Photo) -> list[Tensor]:
    """With the image, and without it."""
    model, prompt = vision.model, answer["prompt"]
    ids = model.answer_ids(answer["text"], answer["finished"])
    if not model.is_fast:
        return [plain.logits(model, Request(prompt, seen, 0), ids) for seen in (photo, None)]
    [picture] = vision.pictures([photo])
    trees = [Tree(model.prompt_ids(prompt, seen), [ids], seen) for seen in (picture, None)]
    return list(token_logits(model, pack(model, trees)).tensor_split(2))
