"""The stages of APASI as specs: what each result depends on, and nothing more."""

from dataclasses import replace

from apasi.errors import UserError
from apasi.plan import models, sources
from apasi.plan.config import Study
from apasi.plan.specs import Plan
from apasi.plan.splits import Split, plan_splits
from apasi.records.files import Record
from apasi.records.spec import Input, Spec

IMAGE = "image.sif"


def plan_study(study: Study, plan: Plan, image: Spec | None = None) -> Spec:
    """Add the study's specs to the plan, and return that of its view, which needs the rest."""
    runs: Record = {}
    shown: dict[str, Input] = {}
    for name, settings in study.runs.items():
        iterations = _Run(plan, settings, image).iterations()
        runs[name] = {
            "settings": {key: value for key, value in settings.items() if key != "execution"},
            "iterations": [{role: str(s.folder) for role, s in t.items()} for t in iterations],
        }
        shown |= {spec.key: spec.output() for t in iterations for spec in t.values()}
    return plan.add("view", {"study": study.name, "runs": runs}, shown)


class _Run:
    def __init__(self, plan: Plan, settings: Record, image: Spec | None) -> None:
        self.plan, self.settings = plan, settings
        self.container = {"image": replace(image.output(IMAGE), identity=None)} if image else {}
        self.hints = settings["execution"] | {
            "model": settings["model"],
            "billions": models.billions_of_parameters(settings),
        }
        self.splits = plan_splits(plan, settings["data"])
        self.base = models.model(plan, settings)

    def iterations(self) -> list[dict[str, Spec]]:
        """Each iteration's results by role. Iteration 0 is the untuned model."""
        model = {"model": self.base}
        found = [self._evaluation(model)]
        for iteration, rate in enumerate(self.settings["inject"]["rates"], 1):
            stages = self._iteration(model, iteration, rate)
            model = {"model": self.base, "adapter": stages["train"].output("adapter")}
            found.append(stages | self._evaluation(model))
        return found

    def _iteration(self, model: dict[str, Input], iteration: int, rate: float) -> dict[str, Spec]:
        settings, split = self.settings, self.splits["train"]
        seeing = model | self._photos(split)
        prompts = {"prompts": settings["data"]["prompts"], "seed": settings["data"]["seed"]}
        describe = self._on_model("describe", settings["describe"] | prompts, seeing, split)
        descriptions = {"descriptions": describe.output("descriptions.jsonl")}
        graph = self._graph(descriptions)

        draws = {"seed": settings["seed"], "iteration": iteration}
        injection = {k: v for k, v in settings["inject"].items() if k != "rates"} | {"rate": rate}
        inject = self._on_model(
            "inject", injection | draws, model | descriptions | {"graph": graph.output()}, split
        )
        pairs = {"pairs": inject.output("pairs.jsonl")}
        train = self._on_model("train", settings["train"] | draws, seeing | pairs, split)
        return {"describe": describe, "graph": graph, "inject": inject, "train": train}

    def _graph(self, descriptions: dict[str, Input]) -> Spec:
        objects = self.settings["objects"]
        settings = {"normaliser": objects["normaliser"]}
        return self.plan.add("graph", settings, descriptions | self._words(objects))

    def _evaluation(self, model: dict[str, Input]) -> dict[str, Spec]:
        evaluate = self.settings["evaluate"]
        chair = evaluate["chair"]
        if self.settings["data"]["source"] == "demo" and chair["vocabulary"] != "everyday":
            raise UserError(
                "The demo's photos are labelled with everyday objects, not COCO's. "
                "Set `evaluate.chair.vocabulary` to everyday."
            )
        asking = {"prompts": [chair["prompt"]], "max_new_tokens": chair["max_new_tokens"]}
        found: dict[str, Spec] = {}
        for name in sorted(self.splits.keys() & evaluate["splits"]):
            split = self.splits[name]
            answer = self._on_model("answer", asking, model | self._photos(split), split)
            inputs = {"answers": answer.output("answers.jsonl")} | split.labels | self._words(chair)
            score = self.plan.add("score", {"normaliser": chair["normaliser"]}, inputs)
            benchmark = "chair" if name == "test" else f"chair-{name}"
            found |= {benchmark: score, f"{benchmark} answers": answer}
        if not found:
            raise UserError("`evaluate.splits` names only dev, but `data.dev` is 0. Raise it.")
        return found

    def _words(self, section: Record) -> dict[str, Input]:
        vocabulary = sources.vocabulary(self.plan, section["vocabulary"])
        return {"vocabulary": vocabulary} | sources.language_data(self.plan, section["normaliser"])

    def _photos(self, split: Split) -> dict[str, Input]:
        photos = {"photos": split.photos.output("photos.jsonl")}
        if not self.settings["execution"]["store_features"]:
            return photos
        features = self._on_model("features", {}, {"model": self.base} | photos, split)
        return photos | {"features": replace(features.output(), identity=None)}

    def _on_model(
        self, stage: str, settings: Record, inputs: dict[str, Input], split: Split
    ) -> Spec:
        loading = {key: self.settings[key] for key in ("precision", "processor")}
        hints = self.hints | {"photos": split.photos.hints["count"], "ranks": 1}
        return self.plan.add(stage, settings | loading, inputs | self.container, hints)
