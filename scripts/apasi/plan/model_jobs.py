"""What the specs of all jobs that run a model share."""

import math
from dataclasses import replace

from apasi.plan import models, sources
from apasi.plan.specs import Plan
from apasi.records.files import Record
from apasi.records.spec import Input, Spec

IMAGE = "image.sif"
WORK_A_SHARD = 1000  # photos
Weights = dict[str, Input]  # `model` and, once it is tuned, `adapter` or `weights`


class ModelJobs:
    def __init__(self, plan: Plan, run: Record, image: Spec | None) -> None:
        self.plan, self.run = plan, run
        self.container = {"image": replace(image.output(IMAGE), identity=None)} if image else {}
        self.hints = run["execution"] | {
            "model": run["model"],
            "billions": models.billions_of_parameters(run),
            "ranks": 1,
        }
        self.base = models.model(plan, run)

    def add(self, stage: str, settings: Record, inputs: dict[str, Input], **hints: int) -> Spec:
        """`hints` has `photos`, which says how long the job may take."""
        loading = {key: self.run[key] for key in ("precision", "processor")}
        return self.plan.add(stage, settings | loading, inputs | self.container, self.hints | hints)

    def detections(self, photos: Spec) -> Spec:
        """Nothing of the run's own model decides them."""
        detector, count = self.run["detector"], photos.hints["count"]
        inputs = {"model": models.detector(self.plan, detector)}
        inputs |= {"photos": photos.output("photos.jsonl")} | self.container
        hints = {"model": detector["model"], "billions": models.DETECTOR_BILLIONS}
        hints |= {"photos": count, "shards": self.shards_for(count)}
        return self.plan.add("detect", {"precision": "fp32"}, inputs, self.hints | hints)

    def graph(self, texts: Input, objects: Record) -> Spec:
        settings = {"normaliser": objects["normaliser"]} | sources.reading_of(objects["vocabulary"])
        inputs = {"descriptions": texts}
        inputs["vocabulary"] = sources.vocabulary(self.plan, objects["vocabulary"])
        inputs |= sources.language_data(self.plan, objects["normaliser"])
        return self.plan.add("graph", settings, inputs)

    def check(
        self, model: Weights, photos: Spec, texts: Input, glances: Input | None = None
    ) -> Spec:
        """Of the objects in these texts, by the study's vocabulary and never by CHAIR's."""
        objects, count = self.run["objects"], photos.hints["count"]
        inputs = {"descriptions": texts, "graph": self.graph(texts, objects).output()}
        if glances:
            inputs |= {"glances": glances, "glance graph": self.graph(glances, objects).output()}
        shards = self.shards_for(count)
        inputs |= model | self.seeing(photos)
        return self.add("check", {}, inputs, photos=count, shards=shards)

    def shards_for(self, work: int) -> int:
        """Each job loads the model, so short work gets fewer than `execution.shards`."""
        return min(self.run["execution"]["shards"], math.ceil(work / WORK_A_SHARD))

    def seeing(self, photos: Spec, own_tower: bool = False, **hints: int) -> dict[str, Input]:
        """The inputs of a job that looks at these photos. Features are the untuned tower's."""
        listed = {"photos": photos.output("photos.jsonl")}
        if own_tower or not self.run["execution"]["store_features"]:
            return listed
        inputs = {"model": self.base} | listed
        features = self.add("features", {}, inputs, photos=photos.hints["count"], **hints)
        return listed | {"features": replace(features.output(), identity=None)}
