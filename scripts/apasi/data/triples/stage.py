"""The `triples` stage: writes the questions to train on, and those to test with."""

from apasi.data.triples import generated
from apasi.data.triples.rows import OPEN, TEST, TRAIN
from apasi.progress import log
from apasi.records.files import write_jsonl
from apasi.records.spec import Spec

SOURCES = {"generated": generated.sides}


def list_triples(spec: Spec) -> None:
    sides = SOURCES[spec.settings["source"]](spec)
    train = [row for row in sides[TRAIN] if row.pop("form") == OPEN]
    write_jsonl(spec.folder / "train.jsonl", train)
    write_jsonl(spec.folder / "test.jsonl", sides[TEST])
    log.info("%d triples to train on, and %d questions to test with.", len(train), len(sides[TEST]))
