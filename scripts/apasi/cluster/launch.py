"""One start of the workflow: its plan, and the copy of code and settings that its jobs run."""

import shutil
import subprocess
import time
import uuid
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Self

from apasi import PACKAGE, WORKFLOW
from apasi.cluster.binds import bound_folders
from apasi.cluster.claims import PLANNED
from apasi.cluster.image import plan_image
from apasi.cluster.site import PROFILE, Site, load_site, place_store
from apasi.errors import UserError
from apasi.plan.config import load_study
from apasi.plan.experiments import ALL, DOWNLOADS, PAPER, target_names
from apasi.plan.specs import Plan
from apasi.plan.study import pending, plan_study
from apasi.plan.validation import refuse_repeated_keys
from apasi.records.files import Record, read_json, value_digest, write_json, write_text
from apasi.records.provenance import ORIGIN
from apasi.records.spec import Spec
from apasi.report.layout import folder_of, shown_before
from apasi.scoring.judge import Endpoint

STORE = Path("store")
# These run beside Snakemake, where there is a network, and so does a `score` that asks a judge.
ONLINE = ("fetch", "model", "triples", "photos", "image")
COPIED = ("rules", "config", "containers", "envs", "slurm")


class Launch:
    def __init__(
        self, config: Record, files: list[Path], in_image: bool, targets: Sequence[str] = ()
    ) -> None:
        """`config` is what Snakemake read from `files` and the command line."""
        for file in files:
            refuse_repeated_keys(file)
        self.study = load_study(config, files[-1])
        self.site = FrozenLaunch(WORKFLOW).site if ORIGIN.exists() else load_site()
        place_store(self.site, STORE)
        self.plan = Plan(STORE, self.study.mirror, self.site.hub_cache)
        image = plan_image(self.plan, self.site) if in_image else None
        self.view = plan_study(self.study, self.plan, image, targets, shown_before(self.study.name))
        self.folder = (
            STORE / "launches" / f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
        )
        # A run for other targets does not replace this one's plan.
        self.mark = folder_of(self.view) / f"{PLANNED}{value_digest(sorted(targets))[:8]}"

    @classmethod
    def of_options(
        cls, file: Path | None, overrides: list[str], in_image: bool, targets: Sequence[str] = ()
    ) -> Self:
        """As `snakemake --profile slurm` reads --configfile and --config."""
        from snakemake.cli import parse_config
        from snakemake.common.configfile import load_configfile
        from snakemake.exceptions import WorkflowError
        from snakemake.utils import update_config

        file = file or PAPER
        try:
            config = dict(load_configfile(file))
            update_config(config, parse_config(overrides))
        except (OSError, ValueError, WorkflowError) as error:
            raise UserError(f"Cannot read the config ({file} and --config): {error}") from error
        return cls(config, [file], in_image, targets)

    def spec(self, key: str) -> Spec:
        return self.plan.specs[key]

    def pending(self) -> list[Spec]:
        return [spec for spec in pending(self.plan, [self.view]) if spec is not self.view]

    def model_jobs(self) -> list[Spec]:
        return [spec for spec in self.pending() if "model" in spec.inputs]

    def downloads(self) -> list[Spec]:
        return [spec for spec in self.pending() if spec.stage in ONLINE]

    def judges(self) -> list[tuple[str, Endpoint]]:
        scores = (spec for spec in self.pending() if spec.stage == "score")
        found = ((spec.settings["judge"], Endpoint(**spec.hints["judge"])) for spec in scores)
        return list(dict.fromkeys(judge for judge in found if judge[0]))

    @cached_property
    def binds(self) -> list[Path]:
        return bound_folders(self.plan, self.site)

    def freeze(self) -> None:
        """Jobs may start days later, so they read this copy, never the checkout or config."""
        write_text(self.mark, "\n".join([self.folder.name, *self.plan.specs]))  # for `apasi clean`
        skipped = shutil.ignore_patterns("__pycache__", "workflow")
        shutil.copytree(PACKAGE, self.folder / "scripts" / "apasi", ignore=skipped)
        for name in COPIED:
            shutil.copytree(WORKFLOW / name, self.folder / name)
        shutil.copy(WORKFLOW / "Snakefile", self.folder)
        if PROFILE.is_file():  # the working folder's comes first, as it does for Snakemake
            shutil.copyfile(PROFILE, self.folder / PROFILE)
        digest = self.plan.digests.of_folder(self.folder, "**/*")
        code = {"commit": _commit(), "sha256": digest, "copy": str(self.folder)}
        write_json(
            self.folder / ORIGIN.name, {"code": code, "site": vars(self.site), "marked": True}
        )
        study = self.study.config | {"study": self.study.name}
        write_json(self.folder / "study.json", study | self.study.mirror.settings())
        for spec in self.plan.specs.values():
            if spec is self.view or not spec.done.exists():
                spec.save(self.folder / "specs" / f"{spec.key}.json")


class FrozenLaunch:
    """A launch as its submitted jobs see it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.site = Site(**read_json(folder / ORIGIN.name)["site"])

    def spec(self, key: str) -> Spec:
        return Spec.load(self.folder / "specs" / f"{key}.json")


def targets_in(arguments: list[str]) -> list[str]:
    """The tables and figures on a Snakemake command line, which the Snakefile is not told of."""
    if set(arguments).isdisjoint(target_names()):
        return []
    from snakemake.cli import get_argument_parser

    targets = get_argument_parser().parse_known_args(arguments)[0].targets
    return [name for name in targets if name in (*target_names(), ALL, DOWNLOADS)]


def _commit() -> str | None:
    """With `-dirty` if the checkout's code has been edited."""
    if ORIGIN.exists():
        return read_json(ORIGIN)["code"]["commit"]
    if not ((WORKFLOW / ".git").exists() and shutil.which("git")):
        return None

    def git(*arguments: str) -> str:
        done = subprocess.run(["git", *arguments], cwd=WORKFLOW, capture_output=True, text=True)
        return done.stdout.strip()

    edited = git(
        "status", "--porcelain", "--", "Snakefile", "scripts", "rules", "containers", "envs"
    )
    return git("rev-parse", "HEAD") + "-dirty" * bool(edited) or None
