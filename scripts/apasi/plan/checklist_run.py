"""The Checklist recipe as specs. It shares its descriptions with APASI's first iteration."""

from apasi.errors import UserError
from apasi.plan.apasi_run import DESCRIPTIONS, ApasiRun
from apasi.plan.config import OWN
from apasi.plan.model_jobs import Weights
from apasi.plan.specs import Plan
from apasi.records.files import Record
from apasi.records.spec import Spec

SHORT = {"max_new_tokens": 40}
OF_DPO = ("beta", "engine", "max_length")


class ChecklistRun(ApasiRun):
    def __init__(self, plan: Plan, settings: Record, image: Spec | None) -> None:
        _check(settings)
        super().__init__(plan, settings, image)

    def first_pairs(self) -> dict[str, Spec]:
        raise UserError(
            "A table or figure that was asked for shows the pairs of the run base, and `recipe: "
            "checklist` makes none. Set `recipe` to apasi there, and give Checklist its own run."
        )

    def _iteration(self, model: Weights, iteration: int) -> dict[str, Spec]:
        own = self.settings["checklist"]
        other = {"prompts": own["questions"], "own_prompts": False}
        # A manifest's prompt may be any question, and only a description is to open with a list.
        entries = self.photos.hints["entries"] if self.settings["data"]["source"] == OWN else []
        asking = {"own_prompts": False} if any(entry["prompt"] for entry in entries) else {}
        stages = {
            "describe": self._describe(model, asking),
            "glance": self._written(model, SHORT | asking | {"start": own["glance"]}),
            "rehearse": self._written(model, SHORT | other),
        }
        descriptions, glances, answers = (spec.output(DESCRIPTIONS) for spec in stages.values())
        check = self.jobs.check(model, self.photos, descriptions, glances)
        inputs = {"check": check.output(), "rehearsed": answers}
        edit = self.plan.add("edit", {"heading": own["heading"]}, inputs)
        training = {k: v for k, v in self.settings["train"].items() if k not in OF_DPO}
        data = {"checklists": edit.output("checklists.jsonl")}
        train = self._train(model, iteration, training | {"penalty": own["penalty"]}, data)
        return stages | {"check": check, "edit": edit, "train": train}


def _check(settings: Record) -> None:
    given = {
        "`inject.rates` with several iterations": len(settings["inject"]["rates"]) > 1,
        "`inject.templates`": settings["inject"]["templates"],
        "`data.extra_pairs`": settings["data"]["extra_pairs"] != "none",
        "`published`": any(settings["published"].values()),
        "`train.engine: trl`": settings["train"]["engine"] == "trl",
    }
    if unusable := [name for name, is_given in given.items() if is_given]:
        raise UserError(
            f"{unusable[0]} is for DPO on pairs, and `recipe: checklist` trains once, without "
            "pairs. Leave it out, or set `recipe` to apasi."
        )
