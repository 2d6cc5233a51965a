"""The stages of GVF as specs: what each result depends on, and nothing more."""

from collections.abc import Iterator
from dataclasses import replace

from apasi.plan.model_jobs import Weights
from apasi.plan.models import trained_part, trains_all
from apasi.plan.run import Run
from apasi.plan.specs import VERSIONS, Plan
from apasi.plan.triples import plan_triples
from apasi.records.files import Record
from apasi.records.spec import Spec

OF_LORA = ("projector_lr", "rank", "alpha", "dropout")
EXAMPLES_A_TRIPLE = 3  # at most: its answer and two premises


class GvfRun(Run):
    def __init__(self, plan: Plan, settings: Record, image: Spec | None) -> None:
        super().__init__(plan, settings, image)
        self.triples = plan_triples(plan, settings["triples"], settings["data"])
        self.photos = self.triples.train

    def analyses(self, kind: str, iteration: int) -> dict[str, Spec]:
        return {"examples": self._examples(self.settings["gvf"])} if kind == "coverage" else {}

    def _models(self) -> Iterator[tuple[dict[str, Spec], Weights]]:
        yield {}, self.untuned
        train = self._train(examples := self._examples(self.settings["gvf"]))
        part = trained_part(train.settings)
        yield {"examples": examples, "train": train}, self.untuned | {part: train.output(part)}

    def _examples(self, gvf: Record) -> Spec:
        own = {key: gvf[key] for key in ("counterfactuals", "instructions", "position_prompt")}
        if own["counterfactuals"]:
            own["seed"] = self.settings["seed"]
        return self.plan.add("examples", own, {"triples": self.triples.rows.output("train.jsonl")})

    def _train(self, examples: Spec) -> Spec:
        gvf, own = self.settings["gvf"], dict(self.settings["finetune"])
        is_matched, is_whole = own.pop("match_steps"), trains_all(own)
        own = {key: value for key, value in own.items() if not (is_whole and key in OF_LORA)}
        own |= {"finetune": VERSIONS["finetune"], "seed": self.settings["seed"], "iteration": 1}
        own["lambda"] = gvf["lambda"]
        own["gamma"] = gvf["gamma"] if gvf["lambda"] else dict.fromkeys(gvf["gamma"], 1.0)
        inputs = self.untuned | self.jobs.seeing(self.photos, own_tower=is_whole)
        inputs["examples"] = examples.output("examples.jsonl")
        if is_matched and not gvf["counterfactuals"]:
            # Their number follows from the triples alone, whatever their wording.
            longer = self._examples(gvf | {"counterfactuals": True})
            inputs["matched"] = replace(longer.output("counts.json"), identity="counterfactuals")
        rows = EXAMPLES_A_TRIPLE if is_matched or gvf["counterfactuals"] else 1
        return self.jobs.add("train", own, inputs, photos=rows * self.triples.count)

    def _overlap(self) -> dict[str, Spec]:
        sets = {f"test {name}": test.photos for name, test in self.evaluation.tests.items()}
        sets["train 0"] = self.photos
        inputs = {role: spec.output("photos.jsonl") for role, spec in sets.items()}
        return {"overlap": self.plan.add("overlap", {}, inputs)}
