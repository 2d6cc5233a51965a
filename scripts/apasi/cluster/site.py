"""slurm/site.yaml: what differs between machines, and never decides a result."""

import os
from dataclasses import dataclass
from pathlib import Path

import platformdirs
import yaml

from apasi import WORKFLOW
from apasi.errors import UserError
from apasi.plan.defaults import defaults_of
from apasi.plan.validation import checked, refuse_repeated_keys
from apasi.records.files import Record, link, read_json, read_text

SITE_FILE, PROFILE = Path("slurm", "site.yaml"), Path("slurm", "config.yaml")
MANUAL = "docs/cluster-reference.md"


@dataclass
class Site:
    """config/site.schema.json describes the fields. Paths are absolute."""

    account: str | None
    partition: str | None
    cpu_partition: str | None
    gpu_type: str | None
    gres: str | None
    constraint: str | None
    qos: str | None
    train_gpus: int
    cpus_per_gpu: int
    max_hours: float
    max_memory_gb: int
    scratch: str | None
    binds: list[str]
    image: str | None
    base_image: str
    cuda: str

    @property
    def card(self) -> str:
        """The GPU type, whichever key names it."""
        return self.gpu_type or (self.gres or "").partition(":")[2]

    @property
    def hub_cache(self) -> Path | None:
        """None leaves it to `HF_HOME`."""
        return Path(self.scratch, "models") if self.scratch else None

    @property
    def images(self) -> Path:
        """Outside the store, so that every working folder uses the same image."""
        return Path(self.scratch or platformdirs.user_cache_path("apasi"), "images")


def load_site() -> Site:
    """The working folder's file, or else the workflow's."""
    file = SITE_FILE.absolute() if SITE_FILE.exists() else WORKFLOW / SITE_FILE
    schema = read_json(WORKFLOW / "config" / "site.schema.json")
    site = defaults_of(schema) | checked(_read(file), schema, schema, str(file), MANUAL)
    if site["gres"] and site["gpu_type"]:
        raise UserError(f"{file} sets both `gres` and `gpu_type`. Put the type in `gres` alone.")
    for key in ("scratch", "image", "base_image"):
        if site[key] and not (key == "base_image" and "://" in site[key]):
            site[key] = _absolute(site[key], key, file)
    site["binds"] = [_absolute(folder, "binds", file) for folder in site["binds"]]
    return Site(**site)


def _read(file: Path) -> Record:
    refuse_repeated_keys(file)
    try:
        # All as text: YAML would read the account 0123 as 83, and 12:00:00 as 43,200.
        content = yaml.load(read_text(file), yaml.BaseLoader) or {}
    except yaml.YAMLError as error:
        raise UserError(f"{file} is not valid YAML: {error}") from error
    if not isinstance(content, dict):
        raise UserError(f"{file} should hold lines such as `account: name`. See {MANUAL}.")
    site = {key: value for key, value in content.items() if value not in ("", "~", "null")}
    if isinstance(site.get("partition"), list):
        site["partition"] = ",".join(map(str, site["partition"]))
    if isinstance(site.get("partition"), str):
        site["partition"] = ",".join(site["partition"].replace(",", " ").split())
    if isinstance(site.get("binds"), str):
        site["binds"] = [folder.strip() for folder in site["binds"].split(",")]
    return site


def _absolute(text: str, key: str, file: Path) -> str:
    path = os.path.expandvars(Path(text).expanduser())
    if "$" in path:
        raise UserError(f"{file}: `{key}` is {text}, but that variable is not set. Write it out.")
    return os.path.normpath(file.parents[1] / path)


def place_store(site: Site, store: Path) -> None:
    """With `scratch`, the store is a link to it, so that paths in results stay the same."""
    if site.scratch is None:
        if store.is_symlink() and not store.exists():
            raise UserError(f"{store} links to {store.readlink()}, which is gone. Delete the link.")
        return
    target = Path(site.scratch, "store")
    if store.exists() and store.resolve() != target.resolve():
        raise UserError(
            f"`scratch` puts the store in {target}, but there is one in {store.resolve()}. "
            f"Move that folder to {target} to keep its results, or delete it."
        )
    try:
        target.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"Cannot make {target}: {error.strerror}. Correct `scratch`.") from error
    if not store.exists():
        link(store, target)
