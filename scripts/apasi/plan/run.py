"""The stages of APASI as specs: what each result depends on, and nothing more."""

from apasi.plan import sources
from apasi.plan.evaluation import Evaluation
from apasi.plan.model_jobs import ModelJobs
from apasi.plan.specs import Plan
from apasi.plan.splits import PAPER_PHOTOS, plan_povid, plan_splits
from apasi.records.files import Record
from apasi.records.spec import Input, Spec


class Run:
    def __init__(self, plan: Plan, settings: Record, image: Spec | None) -> None:
        self.plan, self.settings = plan, settings
        splits = plan_splits(plan, settings["data"])
        self.photos = splits["train"].photos
        self.extra = plan_povid(plan) if settings["data"]["extra_pairs"] == "povid" else None
        self.jobs = ModelJobs(plan, settings, image)
        self.evaluation = Evaluation(self.jobs, splits)

    def iterations(self) -> list[dict[str, Spec]]:
        """Each iteration's results by role. Iteration 0 is the untuned model."""
        model = {"model": self.jobs.base}
        found = [self.evaluation.of(model) | self._overlap()]
        for iteration, rate in enumerate(self.settings["inject"]["rates"], 1):
            stages = self._iteration(model, iteration, rate)
            model = {"model": self.jobs.base, "adapter": stages["train"].output("adapter")}
            found.append(stages | self.evaluation.of(model))
        return found

    def _iteration(self, model: dict[str, Input], iteration: int, rate: float) -> dict[str, Spec]:
        settings, add, count = self.settings, self.jobs.add, self.photos.hints["count"]
        seeing = model | self.jobs.seeing(self.photos)
        prompts = {"prompts": settings["data"]["prompts"], "seed": settings["data"]["seed"]}
        describe = add("describe", settings["describe"] | prompts, seeing, photos=count)
        descriptions = {"descriptions": describe.output("descriptions.jsonl")}
        graph = self._graph(descriptions)

        draws = {"seed": settings["seed"], "iteration": iteration}
        injection = {k: v for k, v in settings["inject"].items() if k != "rates"} | {"rate": rate}
        blind = model | descriptions | {"graph": graph.output()}
        inject = add("inject", injection | draws, blind, photos=count)
        pairs = {"pairs": inject.output("pairs.jsonl")}
        if self.extra:
            pairs |= {f"extra_{n}": self.extra.output(f"{n}.jsonl") for n in ("pairs", "photos")}
            count += self.extra.hints["count"]
        train = add("train", settings["train"] | draws, seeing | pairs, photos=count)
        return {"describe": describe, "graph": graph, "inject": inject, "train": train}

    def _graph(self, descriptions: dict[str, Input]) -> Spec:
        objects = self.settings["objects"]
        settings = {"normaliser": objects["normaliser"]}
        if objects["vocabulary"] == "v3det":
            settings["has_synonyms"] = False
        words = {"vocabulary": sources.vocabulary(self.plan, objects["vocabulary"])}
        words |= sources.language_data(self.plan, objects["normaliser"])
        return self.plan.add("graph", settings, descriptions | words)

    def _overlap(self) -> dict[str, Spec]:
        """Not where one list was split into training and test photos, and nothing else is used."""
        source = self.settings["data"]["source"]
        tested = {
            f"test {name}": test.photos.output("photos.jsonl")
            for name, test in self.evaluation.tests.items()
            if source in PAPER_PHOTOS or self.extra or not test.benchmark.on_splits
        }
        if not tested:
            return {}
        sets = filter(None, [self.photos, self.extra])
        inputs = {f"train {n}": spec.output("photos.jsonl") for n, spec in enumerate(sets)}
        if source == "si-130k":
            inputs["genome"] = sources.unpacked(self.plan, sources.VISUAL_GENOME_IDS)
        return {"overlap": self.plan.add("overlap", {}, inputs | tested)}
