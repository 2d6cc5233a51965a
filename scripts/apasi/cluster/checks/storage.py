"""Whether the study's data is here or can be fetched, and whether there is room."""

import shutil
from collections import defaultdict
from pathlib import Path

import requests

from apasi.cluster.binds import hub_cache
from apasi.cluster.image import image_file, plan_image
from apasi.cluster.launch import STORE, Launch
from apasi.cluster.requests import checkpoint_gb, result_gb
from apasi.errors import UserError
from apasi.records import locks

IMAGE_GB = 15  # while it is built
FEATURES_GB = 0.003  # a photo
ANNOTATIONS_GB = 0.5  # the largest single download, with what it unpacks to
TIMEOUT = 20


def disk(launch: Launch) -> str:
    with locks.open_lock(STORE / "locks" / "doctor") as lock:
        locks.held_by_others(lock)  # raises where the file system has no locks
    needs: dict[int, list[tuple[Path, float]]] = defaultdict(list)
    for place, gigabytes in to_write(launch):
        existing = next(filter(Path.exists, [place.resolve(), *place.resolve().parents]))
        needs[existing.stat().st_dev].append((existing, gigabytes))
    lines = []
    for places in needs.values():
        folder, needed = places[0][0], sum(gigabytes for _, gigabytes in places)
        free = shutil.disk_usage(folder).free / 1e9
        lines.append(f"{folder} needs about {needed:.1f} GB, and its disk has {free:.1f} free.")
        if free < needed:
            raise UserError(f"{lines[-1]} Set `scratch` in slurm/site.yaml to a larger disk.")
    return "\n".join([*lines, "Quotas are not checked."])


def to_write(launch: Launch) -> list[tuple[Path, float]]:
    """Gigabytes, and where."""
    plan, jobs = launch.plan, launch.model_jobs()
    store = sum(sum(spec.hints.get("downloads", {}).values()) for spec in launch.downloads())
    store += sum(ANNOTATIONS_GB for spec in launch.downloads() if spec.stage == "fetch")
    store += sum(FEATURES_GB * job.hints["photos"] for job in jobs if job.stage == "features")
    # A checkpoint is replaced only once its successor is whole.
    store += sum(2 * checkpoint_gb(job) + result_gb(job) for job in jobs)
    found = [(STORE, store)]
    models = {job.inputs["model"].made_in: 2 * job.hints["billions"] for job in jobs}
    found += [
        (hub_cache(plan), gb) for at, gb in models.items() if at and not Path(at, "done").exists()
    ]
    if not (launch.site.image or image_file(plan_image(plan, launch.site)).exists()):
        found.append((launch.site.images, IMAGE_GB))
    return found


def data(launch: Launch) -> str:
    downloads = launch.downloads()
    urls = {spec.settings["url"] for spec in downloads if "url" in spec.settings}
    urls |= {url for spec in downloads for url in spec.hints.get("downloads", {})}
    if failed := [f"{url}: {problem}" for url in sorted(urls) if (problem := _unreachable(url))]:
        raise UserError(
            "\n".join(["Cannot download:", *failed])
            + "\nCheck the network, or put these in a mirror, as docs/data.md describes."
        )
    return (
        f"All {len(urls)} sources to download answer." if urls else "Nothing is left to download."
    )


def _unreachable(url: str) -> str | None:
    try:
        status = requests.head(url, timeout=TIMEOUT, allow_redirects=True).status_code
    except requests.RequestException as error:
        return type(error).__name__
    return f"HTTP {status}" if status >= 400 else None
