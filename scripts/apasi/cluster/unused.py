"""What in the store no study uses. In doubt, a thing counts as used."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from apasi.cluster.claims import FOLDERS, PLANNED
from apasi.errors import UserError
from apasi.plan.specs import SOURCES, VERSIONS
from apasi.records import provenance
from apasi.records.files import Record, read_json, read_text
from apasi.records.spec import KEY_LENGTH
from apasi.report.layout import RESULTS

# A record names another result by its key, alone or in a path, and a launch by its folder.
KEY = re.compile(rf"(?<![0-9a-f])[0-9a-f]{{{KEY_LENGTH}}}(?![0-9a-f])")
LAUNCH = re.compile(r"\d{8}-\d{6}-[0-9a-f]{4}")


@dataclass(frozen=True)
class Started:
    """A run that a launch's copy, or the specs of version 0.1.0, tell of."""

    study: str
    view: str
    is_older: bool  # than the marks that say where a study is, and what it has planned


def working_folders(store: Path) -> list[Path]:
    folders = {Path.cwd(), store.resolve().parent}
    for note in (store / FOLDERS).glob("[!.]*"):
        folder = Path(os.fsdecode(note.read_bytes()))
        if not os.access(folder, os.R_OK | os.X_OK):
            raise UserError(
                f"The working folder {folder} has used this store, and is gone or unreadable, so "
                "its studies are unknown. If it has moved, run `apasi clean --dry-run` in its new "
                f"place. Then, or if you have given it up, delete {note.resolve()}."
            )
        folders.add(folder)
    return sorted(folders)


class Store:
    def __init__(self, path: Path, folders: list[Path]) -> None:
        self.path, self.folders = path, folders
        stages = (path / stage for stage in VERSIONS | SOURCES)
        self.results = {at.name: at for stage in stages for at in _named(stage, KEY)}
        self.launches = {at.name: at for at in _named(path / "launches", LAUNCH)}
        self.specs: dict[str, list[Path]] = defaultdict(list)
        for file in sorted([*path.glob("specs/*.json"), *path.glob("launches/*/specs/*.json")]):
            self.specs[file.stem].append(file)
        self.started = list(self._started())

    def unused(self, older_too: bool) -> list[Path]:
        """Results, and then the launches, logs and other records that nothing refers to."""
        marks = "\n".join(mark for folder in self.folders for mark in self._marks(folder))
        roots = set(KEY.findall(marks)) | (set() if older_too else self._perhaps_wanted())
        used = self._with_sources(roots)
        named = set(LAUNCH.findall(marks)).union(*map(self._launches_of, used))
        found = [at for key, at in self.results.items() if key not in used and not _is_bare(at)]
        found += [at for name, at in self.launches.items() if name not in named]
        for pattern in ("logs/*/*", "benchmarks/*/*", "specs/*", "locks/*"):
            keyed = ((file, KEY.match(file.name)) for file in self.path.glob(pattern))
            found += [file for file, key in keyed if key and key[0] not in used]
        # A stage's whole folder can be a link to somewhere else.
        inside = self.path.resolve()
        return [
            at for at in found if at.parent.resolve() == inside / at.parent.relative_to(self.path)
        ]

    def _marks(self, folder: Path) -> Iterator[str]:
        """Text that names what the studies of a working folder show or have planned."""
        for study in _entries(folder / RESULTS):
            marks = [at for at in _entries(study) if at.name.startswith((".view-", PLANNED))]
            yield from (f"{mark.name}\n{read_text(mark)}" for mark in marks)
            for at, folders, files in os.walk(study):
                yield from _targets(Path(at, name) for name in folders + files)
            yield from _targets([study])
            if not marks:  # a run removed its stamp, and made no new one
                yield from (run.view for run in self.started if run.study == study.name)

    def _perhaps_wanted(self) -> set[str]:
        """Older runs left no mark of an unfinished study, nor of the folder that they ran in."""
        views = {run.view for run in self.started if run.is_older}
        if self.path.is_symlink():
            newer = {run.view for run in self.started if not run.is_older}
            return views | {at.name for at in _named(self.path / "view", KEY)} - newer
        return {view for view in views if not (self.path / "view" / view / "done").exists()}

    def _started(self) -> Iterator[Started]:
        for key, files in self.specs.items():
            if (spec := read_json(files[0]))["stage"] == "view":
                for origin in (file.parents[1] / provenance.ORIGIN.name for file in files):
                    is_older = not (origin.exists() and read_json(origin).get("marked"))
                    yield Started(spec["settings"]["study"], key, is_older)

    def _with_sources(self, roots: set[str]) -> set[str]:
        recipes = {
            key: read_json(at / "done")
            for key, at in self.results.items()
            if (at / "done").exists()
        }
        # An image's record is a link, and the image itself is not in the store.
        waiting = roots | {key for key, at in self.results.items() if at.parent.name == "image"}
        used = set[str]()
        while waiting:
            used |= waiting
            found = {other for key in waiting for other in KEY.findall(self._records(key))}
            readers = [recipes[key] for key in waiting & recipes.keys()]
            found |= {key for key in recipes.keys() - used if _is_read(recipes[key], readers)}
            waiting = found - used
        return used

    def _records(self, key: str) -> str:
        """All that is written of where a result came from."""
        files, links = list(self.specs.get(key, [])), []
        if at := self.results.get(key):
            files += [at / "done", at / provenance.FILE, *at.glob("work/process-*.json")]
            links = list(_targets(_entries(at)))
        return "\n".join([*(read_text(file) for file in files if file.exists()), *links])

    def _launches_of(self, key: str) -> set[str]:
        """Those whose code made it, or else the last that knows its inputs."""
        made_by = set(LAUNCH.findall(self._records(key))) & self.launches.keys()
        return made_by or {file.parents[1].name for file in self.specs.get(key, [])[-1:]}


def _is_read(recipe: Record, readers: list[Record]) -> bool:
    """A reader names a download by its checksum, and does not name the cache of features."""
    if recipe["stage"] == "fetch":
        return any(recipe["settings"].get("sha256") in one["inputs"].values() for one in readers)
    return recipe["stage"] == "features" and any(
        set(recipe["inputs"].values()) <= set(one["inputs"].values())
        and all(one["settings"].get(name) == value for name, value in recipe["settings"].items())
        for one in readers
    )


def _is_bare(result: Path) -> bool:
    """Every start links the mirror into the folder of a split, even one that no job reads."""
    entries = _entries(result)
    return bool(entries) and all(map(Path.is_symlink, entries))


def _entries(folder: Path) -> list[Path]:
    """Unlike a glob, it fails on a folder that it may not read."""
    try:
        return sorted(folder.iterdir())
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise UserError(
            f"Cannot read {folder}: {error.strerror}. Nothing is deleted while it is unknown "
            "what that folder uses."
        ) from error


def _named(folder: Path, name: re.Pattern[str]) -> list[Path]:
    return [path for path in _entries(folder) if name.fullmatch(path.name)]


def _targets(paths: Iterable[Path]) -> Iterator[str]:
    return (str(path.readlink()) for path in paths if path.is_symlink())
