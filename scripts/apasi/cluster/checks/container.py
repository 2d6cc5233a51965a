"""Whether jobs can run in the image, see their files there, and fit on the GPUs."""

import json
import re
import shutil
from pathlib import Path

from apasi import PACKAGE
from apasi.cluster import slurm
from apasi.cluster.checks import Unsure
from apasi.cluster.image import image_file, inspect, plan_image
from apasi.cluster.launch import Launch
from apasi.cluster.requests import gpu_memory_gb
from apasi.errors import UserError
from apasi.records.files import Record

PACKAGES = ("torch", "transformers", "peft", "trl", "deepspeed")
SIZE_IN_NAME = re.compile(r"(?<![a-z\d])(\d\d)gb?\b", re.IGNORECASE)


def image(launch: Launch) -> str:
    inspect(file := _image(launch))
    versions = _inside(launch, "versions", *PACKAGES)
    if missing := [name for name, version in versions.items() if version is None]:
        raise UserError(
            f"{file} lacks {', '.join(missing)}. Build it from containers/apasi.def, "
            "or leave `image` out of slurm/site.yaml to have it built."
        )
    return f"{file} has {', '.join(map(' '.join, versions.items()))}."


def binds(launch: Launch) -> str:
    found = _inside(launch, "readable", *map(str, [Path.cwd(), *launch.binds]))
    if hidden := [folder for folder, readable in found.items() if not readable]:
        raise UserError(
            f"Jobs could not read {', '.join(hidden)} inside the image. Check its permissions, "
            "and ask the cluster's staff whether users may bind folders."
        )
    return f"The image sees {', '.join(found)}."


def gpu(launch: Launch, probe: bool) -> str:
    site, jobs = launch.site, launch.model_jobs()
    if not jobs:
        return "No job is left to submit."
    job = max(jobs, key=lambda job: gpu_memory_gb(job, site))
    needed = gpu_memory_gb(job, site)
    if probe:
        srun = ["srun", *slurm.gpu_job_options(job, site, 1), "--time=5"]
        card = _inside(launch, "card", job.settings["precision"], under=srun)
        name, sizes = card["name"], [card["gigabytes"]]
    else:
        name = site.card or site.constraint or _cards(launch)
        sizes = [float(size) for size in SIZE_IN_NAME.findall(name)]
        if "v100" in name.lower() and site.cuda != "12.6" and not site.image:
            raise UserError(
                f"Jobs may get a V100 ({name}), which torch's build for CUDA 13 cannot use. "
                "Set `cuda: 12.6` in slurm/site.yaml, or choose another `gpu_type`."
            )
    need = f"{job.stage} needs about {needed:.0f} GB on each GPU"
    if not sizes:
        raise Unsure(f"{need}. SLURM does not say what they have; --probe asks one.")
    if min(sizes) < needed:
        raise UserError(
            f"{need}, and {name} has {min(sizes):.0f}. Choose another `gpu_type`, or shard "
            "training with `execution.zero` and `train_gpus` or `execution.offload`."
        )
    return f"{need}, and {name} has {min(sizes):.0f}."


def _cards(launch: Launch) -> str:
    """The GPU types and node features of the partitions."""
    options = slurm.options(partition=launch.site.partition)
    names = slurm.ask("sinfo", "--noheader", "-o%G %f", *options).split()
    return " ".join(sorted(set(names) - {"(null)"}))


def _image(launch: Launch) -> Path:
    if not shutil.which("apptainer"):
        raise UserError("`apptainer` is not on PATH. Load it, as with `module load apptainer`.")
    if not (file := image_file(plan_image(launch.plan, launch.site))).exists():
        raise Unsure("The image is not built yet. `snakemake downloads --profile slurm` builds it.")
    return file


def _inside(launch: Launch, *question: str, under: list[str] | None = None) -> Record:
    """What `apasi.cluster.checks.inside` answers in the image, with the jobs' binds."""
    file, folders = _image(launch), [*launch.binds, PACKAGE.parent]
    apptainer = ["apptainer", "exec", "--nv", "--home", str(Path.cwd())]
    apptainer += [f"--bind={folder}" for folder in folders]
    python = ["env", f"PYTHONPATH={PACKAGE.parent}", "python3", "-m", "apasi.cluster.checks.inside"]
    output = slurm.ask(*under or [], *apptainer, str(file), *python, *question)
    return json.loads(output.splitlines()[-1])
