"""A run as specs: the models that a method makes, and their scores."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from apasi.plan.evaluation import Evaluation
from apasi.plan.model_jobs import ModelJobs, Weights
from apasi.plan.specs import Plan
from apasi.records.files import Record
from apasi.records.spec import Spec


class Run(ABC):
    photos: Spec  # those that it trains on

    def __init__(self, plan: Plan, settings: Record, image: Spec | None) -> None:
        self.plan, self.settings = plan, settings
        self.jobs = ModelJobs(plan, settings, image)
        self.untuned: Weights = {"model": self.jobs.base}
        self.evaluation = Evaluation(self.jobs)

    def iterations(self) -> list[dict[str, Spec]]:
        """Each iteration's results by role. Iteration 0 is the untuned model."""
        found = [stages | self.evaluation.of(model) for stages, model in self._models()]
        found[0] |= self._overlap()
        return found

    @abstractmethod
    def analyses(self, kind: str, iteration: int) -> dict[str, Spec]:
        """By role, what a table or figure of this kind needs besides scores."""

    @abstractmethod
    def _models(self) -> Iterator[tuple[dict[str, Spec], Weights]]:
        """Each iteration's model, after the stages that make it."""

    @abstractmethod
    def _overlap(self) -> dict[str, Spec]: ...
