"""The `image` stage: builds containers/apasi.def, or takes the site's ready image."""

import os
import shutil
import subprocess
from pathlib import Path

from apasi import WORKFLOW
from apasi.cluster.site import Site
from apasi.errors import UserError
from apasi.plan.model_jobs import IMAGE
from apasi.plan.specs import Plan
from apasi.records import locks
from apasi.records.files import Record, atomic, file_digest, link, remove_unfinished, write_json
from apasi.records.spec import Spec

DEFINITION, PINS = "containers/apasi.def", "envs/compute.txt"


def plan_image(plan: Plan, site: Site) -> Spec:
    if site.image is None:
        files = {name: plan.digests.of_file(WORKFLOW / name) for name in (DEFINITION, PINS)}
        settings = files | {"base": site.base_image, "cuda": site.cuda}
        return plan.add("image", settings, hints={"folder": str(site.images)})
    if not (ready := Path(site.image)).exists():
        raise UserError(
            f"The image {ready} does not exist. Correct `image` in slurm/site.yaml, "
            "or leave it out to build one."
        )
    # Not by its digest: that would make a dry run read gigabytes.
    status = ready.stat()
    return plan.add("image", {"ready": site.image, "size": status.st_size, "time": status.st_mtime})


def image_file(spec: Spec) -> Path:
    return Path(spec.settings.get("ready") or Path(spec.hints["folder"], spec.key, "apasi.sif"))


def make_image(spec: Spec) -> None:
    image = image_file(spec)
    if not image.exists():
        _build(spec, image)
    digest = file_digest(image) if image.is_file() else None  # a sandbox is a folder
    found = {"path": str(image), "sha256": digest, "labels": inspect(image)}
    write_json(spec.folder / "image.json", found)
    link(spec.folder / IMAGE, image)


def inspect(image: Path) -> Record:
    from spython.main import Client

    found = Client.inspect(str(image))
    if "attributes" not in found:
        message = "".join(found.get("message", [])).strip()
        raise UserError(
            f"Apptainer cannot read the image {image}: {message}\n"
            "Copy it again, or delete it and leave `image` out of slurm/site.yaml to build one."
        )
    return found["attributes"].get("labels", {})


def _build(spec: Spec, image: Path) -> None:
    scheme, _, base = spec.settings["base"].rpartition("://")
    values = {"BOOTSTRAP": scheme or "localimage", "BASE": base, "CUDA": spec.settings["cuda"]}
    arguments = [f"--build-arg={name}={value}" for name, value in values.items()]
    # Base layers and the unpacked image are large, and would go to the home folder and /tmp.
    temporary = image.with_name("building")
    room = {"APPTAINER_TMPDIR": str(temporary), "APPTAINER_CACHEDIR": str(temporary)}
    with locks.open_lock(image.with_name("lock")) as lock:
        if not locks.take(lock, 0):
            raise UserError(f"Another run is building {image}. Wait for it, and then run again.")
        remove_unfinished(image.parent)
        temporary.mkdir(exist_ok=True)
        try:
            with atomic(image) as scratch:
                command = ["apptainer", "build", *arguments, str(scratch), DEFINITION]
                subprocess.run(command, cwd=WORKFLOW, env=room | dict(os.environ), check=True)
        except (FileNotFoundError, subprocess.CalledProcessError) as error:
            raise UserError(
                f"Cannot build the image {image}; Apptainer's message is above. If this machine "
                f"allows no builds, run `apptainer build apasi.sif {DEFINITION}` in a checkout on "
                "another, copy the file here, and name it as `image` in slurm/site.yaml."
            ) from error
        finally:
            shutil.rmtree(temporary, ignore_errors=True)
