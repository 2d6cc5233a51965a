"""The folders outside the working folder that jobs read, and so must see inside the image."""

import os
from collections.abc import Iterator
from pathlib import Path

from apasi.cluster.site import Site
from apasi.errors import UserError
from apasi.plan.specs import Plan


def bound_folders(plan: Plan, site: Site) -> list[Path]:
    if missing := [folder for folder in site.binds if not Path(folder).exists()]:
        raise UserError(f"{missing[0]} does not exist. Correct `binds` in slurm/site.yaml.")
    read = {*plan.links.values(), *map(Path, site.binds)}
    for spec in plan.unfinished():
        if "model" in spec.inputs:
            read.add(spec.path("model"))
        if spec.stage == "model":
            read.add(hub_cache(plan))
    # Photos, and the files of a hub model, are often links to somewhere else.
    links = (Path(e.path) for f in read if f.is_dir() for e in os.scandir(f) if e.is_symlink())
    files = {hop.parent for link in links for hop in _hops(link)}
    folders = {hop for path in [plan.store, *read, *files] for hop in _hops(path)}
    folders |= {folder.resolve() for folder in folders}
    seen = {Path.cwd()}  # Snakemake binds it
    for folder in sorted(filter(Path.exists, folders)):
        if seen.isdisjoint([folder, *folder.parents]):
            seen.add(folder)
    return [_bindable(folder) for folder in sorted(seen - {Path.cwd()})]


def hub_cache(plan: Plan) -> Path:
    from huggingface_hub.constants import HF_HUB_CACHE

    (folder := plan.hub_cache or Path(HF_HUB_CACHE)).mkdir(parents=True, exist_ok=True)
    return folder


def _hops(path: Path) -> Iterator[Path]:
    """A path, and each one that it leads to in turn, as the links spell them."""
    yield path.absolute()
    while path.exists() and path.is_symlink():
        path = Path(os.path.normpath(path.parent.resolve() / path.readlink()))
        yield path


def _bindable(folder: Path) -> Path:
    if set(str(folder)) & set(',:"'):
        raise UserError(
            f"Apptainer cannot bind {folder}, whose path has a comma, colon or quotation mark. "
            "Rename that folder."
        )
    return folder
