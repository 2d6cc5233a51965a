"""Data that the user already has: a folder in our layout, and paths for what lies elsewhere."""

import difflib
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from apasi.errors import UserError
from apasi.records.files import Record


@dataclass
class Mirror:
    folder: Path | None = None
    paths: dict[str, Path] = field(default_factory=dict)
    official: bool = False  # refuse a file that is not the published one
    asked: set[str] = field(default_factory=set)
    unofficial: set[str] = field(default_factory=set)

    def find(self, name: str) -> Path | None:
        """The longest of `paths` that leads to it comes first, and the folder last."""
        wanted = PurePosixPath(name)
        parts = [wanted, *wanted.parents[:-1]]
        self.asked.update(map(str, parts))
        places = [self.paths[str(p)] / wanted.relative_to(p) for p in parts if str(p) in self.paths]
        places += [self.folder / name] if self.folder else []
        return next(filter(Path.exists, places), None)

    def differs(self, path: Path, name: str, origin: str) -> None:
        """Its checksum is not the published one."""
        if self.official:
            raise UserError(
                f"{path} is not the official {name}: its checksum differs. Remove it, so that it "
                f"is downloaded from {origin}, or set `official: false` to use it as it is."
            )
        self.unofficial.add(name)

    def remarks(self) -> list[str]:
        names = ", ".join(sorted(self.unofficial))
        return [f"Not the official files, by their checksums: {names}."] if names else []

    def unused(self) -> list[str]:
        def remark(name: str) -> str:
            near = difflib.get_close_matches(name, self.asked, n=1)
            hint = f" Did you mean {near[0]}?" if near else ""
            return f"`paths` names {name}, which this study does not read.{hint}"

        return [remark(name) for name in self.paths if name not in self.asked]

    def settings(self) -> Record:
        paths = {name: str(path) for name, path in self.paths.items()}
        folder = self.folder and str(self.folder)
        return {"mirror": folder, "paths": paths, "official": self.official}


def load_mirror(study: Record) -> Mirror:
    folder = None if study.get("mirror") is None else _absolute(study["mirror"])
    if folder and not folder.is_dir():
        raise UserError(f"The mirror {folder} is not a folder. Correct `mirror`, or leave it out.")
    paths = {name.strip("/"): _absolute(path) for name, path in study.get("paths", {}).items()}
    for name, path in paths.items():
        if not path.exists():
            raise UserError(f"{path} does not exist. Correct {name} in `paths`, or leave it out.")
    return Mirror(folder, paths, study.get("official", False))


def _absolute(path: str) -> Path:
    return Path(path).expanduser().resolve()
