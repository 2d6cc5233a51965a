"""The folders outside the working folder that jobs read, and so must see inside the image."""

import os
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from apasi.cluster.site import Site
from apasi.errors import UserError
from apasi.plan.specs import Plan
from apasi.records.files import walk

MOST_HOPS = 40  # as in Linux; more is a loop


def bound_folders(plan: Plan, site: Site) -> list[Path]:
    if missing := [folder for folder in site.binds if not Path(folder).exists()]:
        raise UserError(f"{missing[0]} does not exist. Correct `binds` in slurm/site.yaml.")
    read, mirrors = set(map(Path, site.binds)), set[Path]()
    for spec in plan.unfinished():
        read.update(map(spec.path, spec.inputs.keys() & {"model", "published"}))
        for role in spec.inputs.keys() & {"photos", "extra_photos"}:
            # Links to a mirror, perhaps one that an earlier run named.
            mirrors.update(filter(Path.is_symlink, spec.path(role).parent.glob("*")))
        if "cache" in spec.hints:
            read.add(hub_cache(plan))
    # Photos lie at any depth, and any folder on the way can be a link.
    read.update(Path(at) for mirror in mirrors for at, _ in walk(mirror))
    # Photos, and the files of a hub model, are often links to somewhere else.
    entries = (entry for folder in read if folder.is_dir() for entry in os.scandir(folder))
    links = (entry.path for entry in entries if entry.is_symlink())
    targets = {hop.rpartition(os.sep)[0] for hop in _hops(links)}
    folders = set(map(Path, _hops(map(str, [plan.store, *read, *targets]))))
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


def _hops(paths: Iterable[str]) -> Iterator[str]:
    """Each path, and those that it leads to in turn, as the links spell them.

    As text, since there can be a link for each of 130,000 photos.
    """
    real = cache(os.path.realpath)
    for path in map(os.path.abspath, paths):
        yield path
        for _ in range(MOST_HOPS):
            try:
                target = os.readlink(path)  # noqa: PTH115
            except OSError:  # it is no link
                break
            yield (path := os.path.normpath(os.path.join(real(path.rpartition(os.sep)[0]), target)))  # noqa: PTH118


def _bindable(folder: Path) -> Path:
    if set(str(folder)) & set(',:"'):
        raise UserError(
            f"Apptainer cannot bind {folder}, whose path has a comma, colon or quotation mark. "
            "Rename that folder."
        )
    return folder
