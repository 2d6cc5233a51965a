"""The `score` stage."""

from apasi.benchmarks import chair
from apasi.errors import UserError
from apasi.progress import log
from apasi.records.files import Record, read_jsonl, write_json, write_jsonl
from apasi.records.labels import read_objects
from apasi.records.spec import Spec


def judge_answers(answers: list[Record], spec: Spec) -> list[Record]:
    """The labels are the spec's `objects` of each photo, or COCO's `instances` and `captions`."""
    scorer = chair.Chair(
        spec.path("vocabulary"), spec.settings["normaliser"], spec.optional_path("nltk")
    )
    ids = [answer["id"] for answer in answers]
    if labels := spec.optional_path("objects"):
        truth = {
            photo: scorer.classes(names, labels) for photo, names in read_objects(labels).items()
        }
    else:
        labels = spec.path("instances")
        truth = scorer.truth(ids, labels, spec.path("captions"))
    if unknown := [photo for photo in ids if photo not in truth]:
        raise UserError(
            f"{labels} has no labels for {len(unknown)} of the {len(ids)} photos, such as "
            f"{unknown[0]}. Put their coco/instances.json and coco/captions.json in the mirror."
        )
    judged = [answer | scorer.judge(answer["text"], truth[answer["id"]]) for answer in answers]
    if not any(answer["objects"] for answer in judged):
        log.warning("No answer names an object, so a CHAIR of 0 means nothing here.")
    return judged


def score(spec: Spec) -> None:
    judged = judge_answers(read_jsonl(spec.path("answers")), spec)
    write_jsonl(spec.folder / "judged.jsonl", judged)
    write_json(spec.folder / "scores.json", {"n": len(judged), "metrics": chair.metrics(judged)})
