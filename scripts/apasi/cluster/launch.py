"""One start of the workflow: its plan, and the copy of code and settings that its jobs run."""

import shutil
import subprocess
import time
import uuid
from pathlib import Path

from apasi import PACKAGE, WORKFLOW
from apasi.cluster.image import plan_image
from apasi.cluster.site import Site, load_site, place_store
from apasi.plan.config import load_study
from apasi.plan.specs import Plan
from apasi.plan.study import plan_study
from apasi.plan.validation import refuse_repeated_keys
from apasi.records.files import Record, file_digest, read_json, value_digest, write_json
from apasi.records.spec import Spec

STORE = Path("store")
COPIED = ("rules", "containers", "envs")


class Launch:
    def __init__(self, config: Record, files: list[Path], in_image: bool) -> None:
        """`config` is what Snakemake read from `files` and the command line."""
        for file in files:
            refuse_repeated_keys(file)
        self.study, self.site = load_study(config, files[-1]), load_site()
        place_store(self.site, STORE)
        self.plan = Plan(STORE, self.study.mirror, self.site.hub_cache)
        self.image = plan_image(self.plan, self.site) if in_image else None
        self.view = plan_study(self.study, self.plan, self.image)
        self.folder = (
            STORE / "launches" / f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
        )

    def spec(self, key: str) -> Spec:
        return self.plan.specs[key]

    def model_jobs(self) -> list[Spec]:
        return [spec for spec in self.plan.unfinished() if "model" in spec.inputs]

    def freeze(self) -> None:
        """Jobs may start days later, so they read this copy, never the checkout or config."""
        skipped = shutil.ignore_patterns("__pycache__", "workflow")
        shutil.copytree(PACKAGE, self.folder / "scripts" / "apasi", ignore=skipped)
        for name in COPIED:
            shutil.copytree(WORKFLOW / name, self.folder / name)
        shutil.copy(WORKFLOW / "Snakefile", self.folder)
        paths = filter(Path.is_file, self.folder.rglob("*"))
        digests = {str(path.relative_to(self.folder)): file_digest(path) for path in paths}
        code = {"commit": _commit(), "sha256": value_digest(digests), "copy": str(self.folder)}
        found = {"code": code, "site": vars(self.site), "runs": self.study.runs}
        write_json(self.folder / "launch.json", found)
        for spec in self.plan.specs.values():
            if spec is self.view or not spec.done.exists():
                spec.save(self.folder / "specs" / f"{spec.key}.json")


class FrozenLaunch:
    """A launch as its submitted jobs see it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.site = Site(**read_json(folder / "launch.json")["site"])

    def spec(self, key: str) -> Spec:
        return Spec.load(self.folder / "specs" / f"{key}.json")


def _commit() -> str | None:
    """With `-dirty` if the checkout has been edited."""
    if not ((WORKFLOW / ".git").exists() and shutil.which("git")):
        return None
    command = ["git", "-C", str(WORKFLOW), "describe", "--always", "--dirty", "--abbrev=40"]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip() or None
