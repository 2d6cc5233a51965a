"""Which (image, question, answer) triples a study trains and tests on."""

from dataclasses import dataclass

from apasi.data.triples.generated import divided
from apasi.data.triples.rows import SIDES, TEST, TRAIN
from apasi.errors import UserError
from apasi.plan.specs import Plan
from apasi.plan.splits import plan_splits
from apasi.records.files import Record, value_digest
from apasi.records.spec import Spec

QUESTIONS_A_SCENE, QUESTIONS_A_PHOTO = 8, 4
# The plan checks that the photos of a benchmark are all still there, wherever they lie.
WATCHED = {"benchmark": "vhtest"}


@dataclass(frozen=True)
class Triples:
    rows: Spec
    train: Spec
    test: Spec
    count: int  # of training triples; roughly, since the files may not be downloaded yet
    is_vhtest: bool = False


def plan_triples(plan: Plan, triples: Record, data: Record) -> Triples:
    if (key := value_digest(["triples", triples, data])) not in plan.splits:
        plan.splits[key] = _generated(plan, triples, data)
    return plan.splits[key]


def _generated(plan: Plan, triples: Record, data: Record) -> Triples:
    scenes, photos = (divided(triples[n], triples["test_share"]) for n in ("scenes", "photos"))
    counts = {side: scenes[side] + photos[side] for side in SIDES}
    if not all(counts.values()):
        raise UserError(
            f"`triples` leaves {counts[TRAIN]} pictures to train on and {counts[TEST]} to test "
            "with. Raise `triples.scenes` or `triples.photos`, or change `triples.test_share`."
        )
    pools, inputs = {}, {}
    if triples["photos"]:
        if data["source"] != "coco-small":
            raise UserError(
                f"`triples.photos` are taken from coco-small, and `data.source` is "
                f"{data['source']}. Set that to coco-small, or `triples.photos` to 0."
            )
        splits = plan_splits(plan, data)
        pools = {side: splits[side].photos for side in SIDES}
        inputs = {f"pool {side}": pool.output("photos.jsonl") for side, pool in pools.items()}
        inputs["instances"] = splits[TRAIN].labels["instances"]
    settings = {"source": "generated", "seed": triples["seed"], "scenes": scenes, "photos": photos}
    rows = plan.add("triples", settings, inputs)
    train, test = (_side(plan, rows, side, pools.get(side), counts[side]) for side in SIDES)
    count = QUESTIONS_A_SCENE * scenes[TRAIN] + QUESTIONS_A_PHOTO * photos[TRAIN]
    return Triples(rows, train, test, count)


def _side(plan: Plan, rows: Spec, side: str, pool: Spec | None, count: int) -> Spec:
    """The photos that one side asks about, out of a pool of those that it might."""
    settings = {"source": "triples", "side": side, "seed": rows.settings["seed"]} | WATCHED
    inputs = {"triples": rows.output(f"{side}.jsonl")}
    inputs |= {"pool": pool.output("photos.jsonl")} if pool else {}
    spec = plan.add("photos", settings, inputs, {"count": count})
    # A job's container is shown what the links beside its list of photos lead to.
    links = {
        path.name: to for path, to in plan.links.items() if pool and path.parent == pool.folder
    }
    plan.links |= {spec.folder / name: to for name, to in links.items()}
    return spec
