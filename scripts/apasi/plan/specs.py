"""The specs that a launch has planned."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from apasi import PACKAGE
from apasi.plan.digests import Digests
from apasi.plan.mirror import Mirror
from apasi.records.files import Record, existing, link, stream_jsonl, value_digest
from apasi.records.spec import Input, Spec

# Raise a number when that stage's output changes: users' stored results are then made anew.
# tests/test_stages.py fails if the output changes and the number does not.
VERSIONS = {
    "fetch": 1,
    "model": 1,
    "photos": 1,
    "questions": 1,
    "image": 1,
    "features": 1,
    "describe": 1,
    "graph": 1,
    "inject": 1,
    "train": 1,
    "answer": 1,
    "references": 1,
    "swap": 1,
    "check": 1,
    "edit": 1,
    "adapter": 1,
    "logps": 1,
    "pdm": 1,
    "detect": 1,
    "triples": 1,
    "examples": 1,
    "finetune": 1,  # GVF's `train`
}
# Settings that a stage gained later, each at the value that it behaved as before. At that value a
# setting is left out of the spec, so that stored results keep their keys.
IMPLIED: dict[str, Record] = {
    "inject": {"follow": "paper", "guide": "cooccurring", "weights": "position"},
    "train": {"share": 1},
}
# These cost seconds, so any edit of their source makes them anew.
SOURCES = {
    "score": (
        "benchmarks/*.py",
        "scoring/*.py",
        "triples/*.py",
        "text/**/*.py",
        "records/cells.py",
        "records/*labels.py",
        "records/tables.py",
    ),
    "overlap": ("data/overlap.py",),
    "view": ("report/**/*.py", "report/**/*.html", "benchmarks/sheet.py"),
}
# These read a list of photos, and do without the photos themselves.
BLIND = ("overlap", "questions", "references", "score", "view")


def all_settings(spec: Spec) -> Record:
    return IMPLIED.get(spec.stage, {}) | spec.settings


class Plan:
    def __init__(self, store: Path, mirror: Mirror, hub_cache: Path | None = None) -> None:
        self.store, self.mirror, self.hub_cache = store, mirror, hub_cache
        self.digests = Digests(store / "digests.json")
        self.versions: dict[str, int | str] = dict(VERSIONS)
        self.specs: dict[str, Spec] = {}
        self.parts: dict[tuple[object, str], Any] = {}
        self.links: dict[Path, Path] = {}

    def add(
        self,
        stage: str,
        settings: Record,
        inputs: dict[str, Input] | None = None,
        hints: Record | None = None,
    ) -> Spec:
        if stage not in self.versions:
            self.versions[stage] = self.digests.of_folder(PACKAGE, *SOURCES[stage])
        implied = IMPLIED.get(stage, {}).items()
        stated = {name: value for name, value in settings.items() if (name, value) not in implied}
        spec = Spec(stage, self.versions[stage], stated, inputs or {}, hints or {}, str(self.store))
        return self.specs.setdefault(spec.key, spec)

    def once[Part](self, planner: Callable[..., Part], *settings: Record) -> Part:
        """A part of the plan that a sweep's runs share, such as its splits."""
        if (key := (planner, value_digest(settings))) not in self.parts:
            self.parts[key] = planner(self, *settings)
        return self.parts[key]

    def own_file(self, path: Path) -> Input:
        return Input(str(path), self.digests.of_file(path))

    def mirrored(self, name: str) -> Path | None:
        return self.mirror.find(name)

    def write(self, dry_run: bool = False) -> None:
        """Bring the store up to date with what is on disk."""
        self.digests.save()
        for path, target in self.links.items():
            if not (dry_run and path.exists()):  # finished results reach their photos through it
                link(path, target)
        self._forget_purged()

    def unfinished(self) -> list[Spec]:
        return [spec for spec in self.specs.values() if not spec.done.exists()]

    def _forget_purged(self) -> None:
        """A purge can take files and leave `done`. They are made again if a job needs them."""
        specs = self.specs.values()
        made = {(i.path, i.made_in) for spec in specs for i in spec.inputs.values() if i.made_in}
        for path, folder in made:
            if not Path(path).exists():
                Path(folder, "done").unlink(missing_ok=True)
        # Photos are many, so only those that a pending job would open are looked for.
        needed = self.specs.keys() - {key for spec in specs for key in spec.upstream}
        opened, exists = set[str](), existing()
        for spec in reversed(specs):
            is_opened = spec.stage == "photos" and spec.key in opened
            if is_opened and spec.done.exists() and not all(map(exists, _losable(spec))):
                spec.done.unlink()
            if spec.key in needed and not spec.is_settled:
                needed.update(spec.upstream)
                opened.update([] if spec.stage in BLIND else spec.upstream)


def _losable(photos: Spec) -> Iterator[str]:
    """A benchmark's photos can move within a mirror and keep their key. The mirror's other photos
    are too many to look for, or have just been digested."""
    own = "" if "benchmark" in photos.settings else str(photos.folder / "images")
    images = (photo["image"] for photo in stream_jsonl(photos.folder / "photos.jsonl"))
    return (image for image in images if image.startswith(own))
