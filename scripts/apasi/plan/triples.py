"""Which (image, question, answer) triples a study trains and tests on."""

from dataclasses import dataclass
from pathlib import Path

from apasi.errors import UserError
from apasi.plan import sources
from apasi.plan.linked import linked_entries
from apasi.plan.specs import Plan
from apasi.plan.splits import plan_splits
from apasi.records.files import Record, value_digest
from apasi.records.source import Source
from apasi.records.spec import Input, Spec
from apasi.triples import official
from apasi.triples.generated import divided
from apasi.triples.listing import check_opens, located
from apasi.triples.own import OwnFile, read_own
from apasi.triples.rows import OPEN, SIDES, TEST, TRAIN

QUESTIONS_A_SCENE, QUESTIONS_A_PHOTO = 8, 4
# Roughly, for the requests to a scheduler and the check of free space.
VHTEST_ROWS, VHTEST_IMAGES, VHTEST_GB = 1200, 900, 1.35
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
    return plan.once(_triples, triples, data)


def _triples(plan: Plan, triples: Record, data: Record) -> Triples:
    if triples["source"] == "generated":
        return _generated(plan, triples, data)
    return _official(plan, triples) if triples["source"] == "vhtest" else _own(plan, triples)


def workbooks(plan: Plan) -> dict[str, Input]:
    """VHTest's, by their roles."""
    return {
        role: sources.file(
            plan, Source(_in_mirror(plan, name), f"{official.ADDRESS}/{name}", page=official.PAGE)
        )
        for role, name in official.WORKBOOKS.items()
    }


def _in_mirror(plan: Plan, name: str) -> str:
    """A mirror may hold the whole repository, or the content of its Benchmark folder."""
    return deep if plan.mirrored(deep := f"vhtest/Benchmark/{name}") else f"vhtest/{name}"


def _official(plan: Plan, triples: Record) -> Triples:
    files, folder = workbooks(plan), plan.mirrored(_in_mirror(plan, "Images"))
    inputs = dict(files)
    # An official study takes the same key from a mirror as from a download.
    if folder and not plan.mirror.official:
        inputs["images"] = Input(str(folder), plan.digests.of_tree(folder))
    downloads = {} if folder else {official.image_address("counting/counting_0.png"): VHTEST_GB}
    hints = {"count": VHTEST_IMAGES, "downloads": downloads}
    pool = plan.add("photos", {"source": "vhtest"} | WATCHED, inputs, hints)
    plan.links |= {pool.folder / "mirror": folder} if folder else {}
    settings = {"source": "vhtest"} | _drawing(triples)
    rows = plan.add("triples", settings, files | {"pool": pool.output("photos.jsonl")})
    images, count = (divided(n, triples["test_share"]) for n in (VHTEST_IMAGES, VHTEST_ROWS))
    train, test = (_side(plan, rows, side, pool, max(1, images[side])) for side in SIDES)
    return Triples(rows, train, test, max(1, count[TRAIN]), is_vhtest=True)


def _drawing(triples: Record) -> Record:
    return {name: triples[name] for name in ("test_share", "seed")}


def _own(plan: Plan, triples: Record) -> Triples:
    """The file is read here too, so that its faults are named before anything is queued."""
    if not (path := Path(triples["source"]).expanduser().absolute()).is_file():
        raise UserError(
            f"`triples.source` is {triples['source']}, and {path} is no file. Set it to vhtest, "
            "generated, or the path of a CSV, JSONL or xlsx file."
        )
    file = read_own(path)
    pool, digests = _own_pool(plan, file)
    stated = file.sides(digests)
    sides = list(stated.values())
    if len(set(sides or digests.values())) < len(SIDES):
        raise UserError(
            f"{path} has {f'only {sides[0]} rows' if sides else 'only one distinct image'}. "
            "Training and testing each need an image of their own. Add more."
        )
    settings = {"source": "file"} | ({} if stated else _drawing(triples))
    inputs = {"file": plan.own_file(path), "pool": pool.output("photos.jsonl")}
    rows = plan.add("triples", settings, inputs)
    share = sides.count(TEST) / len(sides) if sides else triples["test_share"]
    images = divided(len(digests), share)
    count = divided(sum(row["form"] == OPEN for row in file.triples), share)[TRAIN]
    train, test = (_side(plan, rows, side, pool, max(1, images[side])) for side in SIDES)
    return Triples(rows, train, test, max(1, count))


def _own_pool(plan: Plan, file: OwnFile) -> tuple[Spec, dict[str, str]]:
    """And each photo's digest. A photo enters the key by its content, so its folder can move."""
    paths = {photo: located(photo, row) for photo, row in file.first_rows.items()}
    digests = {photo: plan.digests.of_file(path) for photo, path in paths.items()}
    links, entries = linked_entries(paths, digests, plan.store)
    settings = {"source": "own triples", "photos": value_digest(digests)} | WATCHED
    pool = plan.add("photos", settings, hints={"entries": entries, "count": len(entries)})
    if not pool.done.exists():
        for photo, path in paths.items():
            check_opens(path, file.first_rows[photo])
    plan.links |= {pool.folder / name: folder for name, folder in links.items()}
    return pool, digests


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
    settings = {"source": "triples", "side": side, "seed": rows.settings.get("seed")} | WATCHED
    inputs = {"triples": rows.output(f"{side}.jsonl")}
    inputs |= {"pool": pool.output("photos.jsonl")} if pool else {}
    spec = plan.add("photos", settings, inputs, {"count": count})
    # A job's container is shown what the links beside its list of photos lead to.
    links = {
        path.name: to for path, to in plan.links.items() if pool and path.parent == pool.folder
    }
    plan.links |= {spec.folder / name: to for name, to in links.items()}
    return spec
