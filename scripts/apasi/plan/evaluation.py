"""The specs that take a model to its scores on each benchmark of a run."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from apasi import benchmarks
from apasi.benchmarks.base import ALL, Benchmark
from apasi.errors import UserError
from apasi.plan import sources
from apasi.plan.config import OWN
from apasi.plan.model_jobs import ModelJobs, Weights
from apasi.plan.own_photos import plan_own_photos
from apasi.plan.scores import plan_score
from apasi.plan.specs import Plan
from apasi.plan.splits import Split, plan_splits
from apasi.plan.triples import plan_triples
from apasi.records.detections import MODEL_LABELLED
from apasi.records.files import Record
from apasi.records.source import VAL2014, Source
from apasi.records.spec import Input, Spec

TAGGED, CHECKED = "-tagged", "-checked"


@dataclass(frozen=True)
class Test:
    """A benchmark on one set of photos."""

    name: str
    benchmark: Benchmark
    photos: Spec
    labels: dict[str, Input]
    questions: Spec | None = None  # CHAIR has none: it asks one thing of every photo
    detections: Spec | None = None
    is_checked: bool = False  # its answers are scored as the self-check would edit them


class Evaluation:
    def __init__(self, jobs: ModelJobs) -> None:
        self.plan, self.jobs, self.run = jobs.plan, jobs, jobs.run
        evaluate = self.run["evaluate"]
        self.tests: dict[str, Test] = {}
        if self.run["data"]["labels"] and self.run["data"]["source"] != OWN:
            raise UserError(
                "`data.labels` labels your own photos, and `data.images` names none. "
                "Set that too, or leave `data.labels` out."
            )
        for name in evaluate["benchmarks"]:
            benchmark = benchmarks.load(name, evaluate[name])
            if benchmark.on_splits:
                splits = plan_splits(self.plan, self.run["data"])
                for split in sorted(splits.keys() & evaluate["splits"]):
                    test = self._on_split(name, benchmark, splits[split])
                    shown = name + f"-{MODEL_LABELLED}" * bool(test.detections)
                    end = f"-{split}" * (split != "test")
                    self.tests[shown + end] = test
                    if name == "chair" and evaluate["self_check"]:
                        self.tests[shown + CHECKED + end] = replace(test, is_checked=True)
            elif "test" in evaluate["splits"] and benchmark.on_triples:
                self.tests |= self._on_triples(name, dict(evaluate[name]))
            elif "test" in evaluate["splits"]:
                self.tests[name] = _published(self.plan, name, benchmark)
        if evaluate["self_check"] and "objects" not in self.run:
            raise UserError(
                "`evaluate.self_check` needs the `objects` of `method: apasi`. Set it to false."
            )
        if not self.tests:
            raise UserError(
                "`evaluate.splits` names only dev, but `data.dev` is 0 or `evaluate.benchmarks` "
                "has neither chair nor pope-style. Raise the one, or add to the other. For vhtest, "
                "which has no dev split, name test."
            )

    def of(self, model: Weights) -> dict[str, Spec]:
        """By role: each benchmark's score, its answers, and any labels that a detector made."""
        found: dict[str, Spec] = {}
        for shown, test in self.tests.items():
            answers = self._answers(test, model)
            inputs = {role: spec.output("answers.jsonl") for role, spec in answers.items()}
            if test.is_checked:
                answers = {"check": self.jobs.check(model, test.photos, inputs["answers"])}
                inputs = {"answers": answers["check"].output("checked.jsonl")}
            settings, judge = test.benchmark.settings, self.run["judge"]
            found[shown] = plan_score(self.plan, test.name, settings, judge, inputs | test.labels)
            found |= {f"{shown} {role}": spec for role, spec in answers.items()}
            if test.detections:
                found[f"{shown} labels"] = test.detections
        return found

    def descriptions(self, photos: Spec, model: Weights) -> Spec:
        """The answers to CHAIR's prompt."""
        chair, count = self.run["evaluate"]["chair"], photos.hints["count"]
        asking = {"prompts": [chair["prompt"]], "max_new_tokens": chair["max_new_tokens"]}
        is_published = "list" in photos.inputs
        hints = {"shards": self.jobs.shards_for(count)} if is_published else {}
        inputs = model | self.jobs.seeing(photos, "weights" in model, **hints)
        return self.jobs.add("answer", asking, inputs, photos=count, **hints)

    def _answers(self, test: Test, model: Weights) -> dict[str, Spec]:
        count = test.photos.hints["count"]
        if test.questions is None:
            return {"answers": self.descriptions(test.photos, model)}
        shards = self.jobs.shards_for(count)
        inputs = model | self.jobs.seeing(test.photos, "weights" in model, shards=shards)
        inputs["questions"] = test.questions.output("questions.jsonl")
        found = {}
        for name, part in test.benchmark.parts().items():
            asking = {"part": name, "suffix": part.suffix, "max_new_tokens": part.max_new_tokens}
            asking |= part.asking
            work = part.work or count
            role = "answers" if name == ALL else f"answers {name}"
            found[role] = self.jobs.add(
                "answer", asking, inputs, photos=work, shards=self.jobs.shards_for(work)
            )
        return found

    def _on_triples(self, name: str, settings: Record) -> Iterator[tuple[str, Test]]:
        """Without type tags, and with. Only VHTest's own questions bear its name."""
        triples = plan_triples(self.plan, self.run["triples"], self.run["data"])
        labels = {"triples": triples.rows.output("test.jsonl")}
        for tags in [False, True][: 1 + settings.pop("tagged")]:
            own = settings | {"tags": tags, "official": triples.is_vhtest}
            questions = self.plan.add("questions", {"benchmark": name, "tags": tags}, labels)
            shown = name + "-style" * (not triples.is_vhtest) + TAGGED * tags
            yield shown, Test(name, benchmarks.load(name, own), triples.test, labels, questions)

    def _on_split(self, name: str, benchmark: Benchmark, split: Split) -> Test:
        source = self.run["data"]["source"]
        if name == "chair":
            return self._chair(benchmark.settings, split)
        if source in ("demo", OWN):
            whose = "your own" if source == OWN else "the demo's"
            remedy = "" if source == OWN else ", or set `data.source` to coco-small"
            raise UserError(
                f"{name} is made from COCO's labels, which {whose} photos lack. "
                f"Take it out of `evaluate.benchmarks`{remedy}."
            )
        labels = {
            "instances": split.labels["instances"],
            "photos": split.photos.output("photos.jsonl"),
        }
        return Test(name, benchmark, split.photos, labels, _questions(self.plan, name, labels))

    def _chair(self, settings: Record, split: Split) -> Test:
        data, name, detections = self.run["data"], settings["vocabulary"], None
        if data["source"] == "demo" and name == "coco":
            raise UserError(
                "The demo's photos are labelled with everyday objects, not COCO's. "
                "Set `evaluate.chair.vocabulary` to everyday."
            )
        files = split.labels | {"vocabulary": sources.vocabulary(self.plan, name)}
        if name in ("lvis", "v3det"):
            raise UserError(
                f"`evaluate.chair.vocabulary` cannot be {name}, which is for `objects.vocabulary`. "
                "Set it to coco, common, everyday or the path of your own."
            )
        own = {"own_vocabulary": True} if data["source"] == OWN else sources.reading_of(name)
        if data["labels"]:
            own |= {"labels": vars(plan_own_photos(self.plan, data).labels_of(split.photos))}
        elif data["source"] == OWN:
            detections, detector = self.jobs.detections(split.photos), self.run["detector"]
            files["detections"] = detections.output("objects.jsonl")
            own |= {"detector": detector["model"], "threshold": detector["threshold"]}
        benchmark = benchmarks.load("chair", settings | own)
        return Test("chair", benchmark, split.photos, files, detections=detections)


def _questions(plan: Plan, name: str, files: dict[str, Input]) -> Spec:
    return plan.add("questions", {"benchmark": benchmarks.first_name(name)}, files)


def _published(plan: Plan, name: str, benchmark: Benchmark) -> Test:
    files = sources.inputs(plan, benchmark.question_files())
    photos = _photos(plan, name, benchmark, files)
    return Test(name, benchmark, photos, files, _questions(plan, name, files))


def _photos(plan: Plan, name: str, benchmark: Benchmark, files: dict[str, Input]) -> Spec:
    wanted, inputs = benchmark.photos, {}
    hints = {"count": benchmark.photo_count, "downloads": {}}
    folder = wanted and plan.mirrored(wanted.name)
    # Published photos enter a key by their list: COCO's are too many to read, and an official
    # study takes the same key from a mirror as from a download.
    by_list = plan.mirror.official or wanted is VAL2014
    if folder and not by_list:
        inputs["images"] = Input(str(folder), plan.digests.of_tree(folder))
    elif wanted and not folder:
        if isinstance(wanted.origin, Source):
            archive = sources.file(plan, wanted.origin)
            inputs["archive"] = replace(archive, identity=None) if by_list else archive
        if wanted is VAL2014:
            hints["downloads"] = dict([sources.coco_photos(benchmark.photo_count)])
    settings = {"source": "benchmark", "benchmark": benchmarks.first_name(name)}
    spec = plan.add("photos", settings, files | inputs, hints)
    if folder:
        plan.links[spec.folder / "mirror"] = folder
    return spec
