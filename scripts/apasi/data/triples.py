"""The `triples` stage: writes the questions to train on, and those to test with."""

from apasi.progress import log
from apasi.records.files import Record, write_jsonl
from apasi.records.photos import read_photos
from apasi.records.spec import Spec
from apasi.triples import generated, official
from apasi.triples.own import read_own
from apasi.triples.rows import OPEN, SIDES, TEST, TRAIN, Sides
from apasi.triples.split import drawn_sides


def list_triples(spec: Spec) -> None:
    sources = {"generated": generated.sides, "vhtest": _official, "file": _own}
    sides = sources[spec.settings["source"]](spec)
    train = [row for row in sides[TRAIN] if row.pop("form") == OPEN]
    write_jsonl(spec.folder / "train.jsonl", train)
    write_jsonl(spec.folder / "test.jsonl", sides[TEST])
    log.info("%d triples to train on, and %d questions to test with.", len(train), len(sides[TEST]))


def _official(spec: Spec) -> Sides:
    triples = official.read_workbooks({role: spec.path(role) for role in spec.inputs})
    return _by_content(spec, triples, _digests(spec), {})


def _own(spec: Spec) -> Sides:
    file, digests = read_own(spec.path("file")), _digests(spec)
    return _by_content(spec, file.triples, digests, file.sides(digests))


def _digests(spec: Spec) -> dict[str, str]:
    return {photo.id: photo.sha256 for photo in read_photos(spec.path("pool"))}


def _by_content(
    spec: Spec, triples: list[Record], digests: dict[str, str], stated: dict[str, str]
) -> Sides:
    """One image can have two names, which must not part."""
    sides = stated or drawn_sides(
        triples, digests, spec.settings["test_share"], spec.settings["seed"]
    )
    return {side: [r for r in triples if sides.get(digests[r["photo"]]) == side] for side in SIDES}
