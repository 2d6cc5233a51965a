"""The specs of the user's own photos and pairs. Their files are read and checked here."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from apasi.errors import UserError
from apasi.own import listing
from apasi.own.copies import Copies
from apasi.own.division import divided
from apasi.own.listing import Sample
from apasi.own.pairs import read_pairs
from apasi.own.survey import Survey
from apasi.plan.linked import linked_entries
from apasi.plan.specs import Plan
from apasi.progress import log
from apasi.records.draws import at_most
from apasi.records.files import Record, value_digest
from apasi.records.own_labels import Labels, read_labels
from apasi.records.spec import Spec


@dataclass(frozen=True)
class OwnPhotos:
    splits: dict[str, Spec]
    held_out: list[Sample]
    labels: Labels | None

    def labels_of(self, photos: Spec) -> Labels:
        """Those of one held-out split."""
        assert self.labels
        names = (entry["id"] for entry in photos.hints["entries"])
        return Labels({name: self.labels.objects[name] for name in names}, self.labels.classes)


def plan_own_photos(plan: Plan, data: Record) -> OwnPhotos:
    settings = {key: value for key, value in data.items() if key not in ("extra_pairs", "prompts")}
    return plan.once(_own_photos, settings)


def _own_photos(plan: Plan, data: Record) -> OwnPhotos:
    images, root = _existing(data, "images"), data["root"] and _existing(data, "root")
    listing.check_outside(Path(), images, root)
    if images.is_dir():
        listed = listing.in_folder(images, [plan.store, plan.store.with_name("results")])
    else:
        listed = listing.in_manifest(images, root)
    samples, labels = _readable(plan, listed, data), None
    if data["labels"]:
        labels = read_labels(_existing(data, "labels"), {sample.name for sample in listed})
    sides = divided(samples, _copies(plan, data), data, labels.objects if labels else None)
    used = {sample.name for part in sides.values() for sample in part}
    sides["train"] = at_most(data["limit"], sides["train"], data["seed"])
    _tell(images, sides, sorted({sample.name for sample in samples} - used))
    folder = images if images.is_dir() else None
    splits = {side: _photos(plan, "own", part, folder) for side, part in sides.items() if part}
    return OwnPhotos(splits, sides["test"] + sides["dev"], labels)


def _tell(images: Path, sides: dict[str, list[Sample]], unused: list[str]) -> None:
    counts = ", ".join(f"{len(sides[s]):,} {s}" for s in ("train", "dev", "test") if sides[s])
    log.warning("Photos of %s: %s.", images, counts)
    if unused:
        log.warning(
            "Left out as copies of others, or as held out with no labels: %d, such as %s. "
            "With `data.copies: equal`, only equal files are copies.",
            len(unused),
            ", ".join(map(repr, unused[:3])),
        )


def plan_own_pairs(plan: Plan, data: Record) -> Spec:
    return plan.once(_own_pairs, data)


def _own_pairs(plan: Plan, data: Record) -> Spec:
    file = _existing(data, "extra_pairs", "none, povid or ")
    stated = [_existing(data, key) for key in ("root", "images") if data[key]]
    runs = [folder for folder in file.parents if (folder / "store").is_dir()]  # for their pairs
    pairs = read_pairs(file, [*filter(Path.is_dir, stated), file.parent, *runs, Path.cwd()])
    sides = {id(sample): both for sample, both in pairs}
    samples = readable = _readable(plan, [sample for sample, _ in pairs], data)
    if data["images"]:
        samples = _copies(plan, data).without(readable, plan_own_photos(plan, data).held_out)
    if not samples:
        raise UserError(f"Every pair of {file} is on a held-out photo. Add pairs on other photos.")
    if tested := len(readable) - len(samples):
        log.warning("Pairs of %s left out, since their photos are held out: %d.", file, tested)
    return _photos(plan, "own pairs", samples, None, [sides[id(sample)] for sample in samples])


def _existing(data: Record, key: str, names: str = "") -> Path:
    if not (path := Path(data[key]).expanduser().absolute()).exists():
        raise UserError(f"{path} does not exist. Set `data.{key}` to {names}a path that does.")
    return path.resolve() if path.is_dir() else path  # a linked list's paths start beside the link


def _survey(plan: Plan) -> Survey:
    return Survey(plan.store / "thumbnails.npz", plan.digests.of_files)


def _copies(plan: Plan, data: Record) -> Copies:
    return Copies(plan.once(_survey), only_equal=data["copies"] == "equal")


def _readable(plan: Plan, samples: list[Sample], data: Record) -> list[Sample]:
    try:
        return plan.once(_survey).readable(samples, data["skip_unreadable"])
    except (UserError, KeyboardInterrupt):
        plan.digests.save()  # so that the next try need not read them all again
        raise


def _photos(
    plan: Plan,
    source: str,
    samples: list[Sample],
    folder: Path | None,
    sides: list[Record] | None = None,
) -> Spec:
    """They enter the key by name and content, and are reached through links, so they can move."""
    ids = _ids(samples)
    if folder:
        links, start = {"mirror": folder}, len(str(folder))
        entries = [
            {"id": name, "sha256": s.sha256, "linked": True, "path": f"mirror{s.path[start:]}"}
            for name, s in zip(ids, samples, strict=True)
        ]
    else:
        paths = {name: Path(sample.path) for name, sample in zip(ids, samples, strict=True)}
        digests = {name: sample.sha256 for name, sample in zip(ids, samples, strict=True)}
        links, entries = linked_entries(paths, digests, plan.store)
    for entry, sample, both in zip(entries, samples, sides or [{}] * len(ids), strict=True):
        entry |= {"prompt": sample.prompt} | both
    content = value_digest([one if one["linked"] else one | {"path": ""} for one in entries])
    hints = {"entries": entries, "count": len(entries)}
    spec = plan.add("photos", {"source": source, "photos": content}, hints=hints)
    plan.links |= {spec.folder / name: target for name, target in links.items()}
    return spec


def _ids(samples: list[Sample]) -> list[str]:
    """A photo can have several prompts."""
    seen, ids = Counter[str](), []
    for sample in samples:
        seen[sample.name] += 1
        ids.append(sample.name + f"#{seen[sample.name]}" * (seen[sample.name] > 1))
    return ids
