"""The stages of APASI as specs: what each result depends on, and nothing more."""

import math
from collections.abc import Iterator
from itertools import islice

from apasi.errors import UserError
from apasi.own.templates import read_templates
from apasi.plan import published, sources
from apasi.plan.model_jobs import Weights
from apasi.plan.run import Run
from apasi.plan.specs import IMPLIED, Plan
from apasi.plan.splits import (
    PAPER_PHOTOS,
    plan_extra_pairs,
    plan_published,
    plan_splits,
    plan_test2017,
)
from apasi.records.files import Record
from apasi.records.spec import Input, Spec

DESCRIPTIONS = "descriptions.jsonl"
LOGPS_PAIRS = 1000
OF_PAIRS = ("sizes", "pipeline", "variants")


class ApasiRun(Run):
    def __init__(self, plan: Plan, settings: Record, image: Spec | None) -> None:
        _check(settings)
        self.splits = plan_splits(plan, settings["data"])
        self.photos = self.splits["train"].photos
        if name := settings["published"]["pairs"]:
            self.photos = plan_published(plan, settings["data"], published.pairs(plan, name))
        self.extra = plan_extra_pairs(plan, settings["data"])
        super().__init__(plan, settings, image)

    def analyses(self, kind: str, iteration: int) -> dict[str, Spec]:
        if kind in OF_PAIRS:
            return self.first_pairs()
        if kind == "logps":
            return {kind: self.logps()}
        if kind == "pdm":
            return {kind: self.pdm(iteration)}
        if kind in ("cooccurrence", "cloud") and "chair" in self.settings["evaluate"]["benchmarks"]:
            return {"graph": self.chair_graph()}
        return {}

    def first_pairs(self) -> dict[str, Spec]:
        """Iteration 1's results by role, up to its pairs."""
        if not self.settings["inject"]["rates"]:
            raise UserError("`inject.rates` is empty, so this run has no pairs. Give it a rate.")
        return self._pairs(self.untuned, 1)

    def logps(self) -> Spec:
        """Of a sample of the first pairs, under the untuned model."""
        inputs = self.untuned | self.jobs.seeing(self.photos) | _pairs_file(self.first_pairs())
        count = min(LOGPS_PAIRS, self.photos.hints["count"])
        shards = self.jobs.shards_for(count)
        return self.jobs.add("logps", {"most": LOGPS_PAIRS}, inputs, photos=count, shards=shards)

    def pdm(self, iteration: int) -> Spec:
        """Along that iteration's answers to CHAIR's prompt. -1 is the last iteration."""
        planned = islice(self._models(), iteration + 1 if iteration >= 0 else None)
        _, model = list(planned)[iteration]
        evaluate = self.settings["evaluate"]
        if self.settings["data"]["source"] in PAPER_PHOTOS:
            photos = plan_test2017(self.plan)
        else:
            photos = self.splits["test" if "test" in evaluate["splits"] else "dev"].photos
        answers, count = self.evaluation.descriptions(photos, model), photos.hints["count"]
        inputs = model | self.jobs.seeing(photos) | {"answers": answers.output("answers.jsonl")}
        return self.jobs.add("pdm", {}, inputs, photos=count, shards=answers.hints["shards"])

    def chair_graph(self) -> Spec:
        """The graph of the first descriptions, with CHAIR's classes as its objects."""
        descriptions = self._describe(self.untuned).output(DESCRIPTIONS)
        return self.jobs.graph(descriptions, self.settings["evaluate"]["chair"])

    def _models(self) -> Iterator[tuple[dict[str, Spec], Weights]]:
        model, given = self.untuned, self.settings["published"]["adapter"]
        yield {}, model
        names = [given] if isinstance(given, str) else given
        for iteration in range(1, len(names or self.settings["inject"]["rates"]) + 1):
            if names:
                inputs = model | {"published": published.adapter(self.plan, names[iteration - 1])}
                made = self.jobs.add("adapter", {}, inputs, photos=0)
                stages = {"adapter": made}
            else:
                stages = self._iteration(model, iteration)
                made = stages["train"]
            model = self.untuned | {"adapter": made.output("adapter")}
            yield stages, model

    def _iteration(self, model: Weights, iteration: int) -> dict[str, Spec]:
        stages, own = self._pairs(model, iteration), self.settings["train"]
        return stages | {"train": self._train(model, iteration, own, _pairs_file(stages))}

    def _pairs(self, model: Weights, iteration: int) -> dict[str, Spec]:
        if self.settings["published"]["pairs"]:
            return {"pairs": self.photos}
        describe = self._describe(model)
        graph = self.jobs.graph(describe.output(DESCRIPTIONS), self.settings["objects"])
        inputs = {"descriptions": describe.output(DESCRIPTIONS), "graph": graph.output()}
        draws = self._draws(iteration) | {"follow": self.settings["follow"]}
        own = dict(self.settings["inject"])
        if templates := own.pop("templates"):
            own["templates"] = read_templates(templates)
        own["rate"] = own.pop("rates")[iteration - 1]
        if own.pop("replace") == "word":
            inject = self.plan.add("swap", draws, inputs)
        else:
            count = self.photos.hints["count"]
            inject = self.jobs.add("inject", own | draws, model | inputs, photos=count)
        return {"describe": describe, "graph": graph, "inject": inject}

    def _describe(self, model: Weights, asking: Record | None = None) -> Spec:
        photos, own = self.splits["train"].photos, dict(self.settings["describe"])
        if own.pop("source") == "reference":
            inputs = {"list": photos.inputs["list"], "photos": photos.output("photos.jsonl")}
            return self.plan.add("references", {}, inputs)
        return self._written(model, own | (asking or {}))

    def _written(self, model: Weights, asking: Record) -> Spec:
        """An answer for each training photo."""
        photos, data = self.splits["train"].photos, self.settings["data"]
        asking = {"prompts": data["prompts"], "seed": data["seed"]} | asking
        seeing = model | self.jobs.seeing(photos)
        return self.jobs.add("describe", asking, seeing, photos=photos.hints["count"])

    def _train(self, model: Weights, iteration: int, own: Record, data: dict[str, Input]) -> Spec:
        inputs = model | self.jobs.seeing(self.photos) | data
        count = math.ceil(own["share"] * self.photos.hints["count"])
        if self.extra:
            inputs |= {f"extra_{n}": self.extra.output(f"{n}.jsonl") for n in ("pairs", "photos")}
            count += self.extra.hints["count"]
        return self.jobs.add("train", own | self._draws(iteration), inputs, photos=count)

    def _draws(self, iteration: int) -> Record:
        return {"seed": self.settings["seed"], "iteration": iteration}

    def _overlap(self) -> dict[str, Spec]:
        """Not where one list was split into training and test photos, and nothing else is used.

        Nor for a published adapter, whose training photos would be downloaded for this alone.
        """
        source, given = self.settings["data"]["source"], self.settings["published"]
        from_elsewhere = source in PAPER_PHOTOS or self.extra or given["pairs"]
        tested = {
            f"test {name}": test.photos.output("photos.jsonl")
            for name, test in self.evaluation.tests.items()
            if from_elsewhere or not test.benchmark.on_splits
        }
        if given["adapter"] or not tested:
            return {}
        sets = filter(None, [self.photos, self.extra])
        inputs = {f"train {n}": spec.output("photos.jsonl") for n, spec in enumerate(sets)}
        if source == "si-130k":
            inputs["genome"] = sources.unpacked(self.plan, sources.VISUAL_GENOME_IDS)
        return {"overlap": self.plan.add("overlap", {}, inputs | tested)}


def _pairs_file(stages: dict[str, Spec]) -> dict[str, Input]:
    return {"pairs": (stages.get("pairs") or stages["inject"]).output("pairs.jsonl")}


def _check(settings: Record) -> None:
    """Refuses settings that cannot both hold."""
    source, inject, given = settings["data"]["source"], settings["inject"], settings["published"]
    if settings["describe"]["source"] == "reference" and source != "si-23k":
        raise UserError(
            f"`describe.source: reference` needs an answer for every photo, which `data.source: "
            f"{source}` lacks. Set `data.source` to si-23k, or `describe.source` to model."
        )
    for key in ("guide", "weights", "templates"):
        if inject["replace"] == "word" and inject[key] != IMPLIED["inject"].get(key):
            raise UserError(
                f"`inject.{key}: {inject[key]}` applies to sentences, and `inject.replace` is "
                "word. Leave one of them out."
            )
    if given["pairs"] and given["adapter"]:
        raise UserError(
            "`published.adapter` replaces training, so `published.pairs` would not be used. "
            "Give each a run of its own."
        )
    if given["pairs"] and len(inject["rates"]) != 1:
        raise UserError(
            f"`published.pairs` are those of one iteration, and `inject.rates` asks for "
            f"{len(inject['rates'])}. Give it one rate."
        )
