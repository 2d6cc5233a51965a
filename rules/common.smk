# What the rules of every stage share.

import os

from apasi.cluster import requests
from apasi.jobs import SHARDED


wildcard_constraints:
    key=KEYS,
    shard=r"\d+",
    shards=r"\d+",


# Commands name these in braces. Their text is then the same in every launch, and triggers no rerun.
SPECS = LAUNCH.folder / "specs"
CODE = str(LAUNCH.folder.absolute() / "scripts")
HOST_PATH = os.pathsep.join(filter(None, [CODE, os.getenv("PYTHONPATH")]))
HOST_PYTHON = f"PYTHONPATH={shlex.quote(HOST_PATH)} {shlex.quote(sys.executable)}"
# The host's variables reach the image, where the compilers and Python that they name do not exist.
IMAGE_PYTHON = (
    f"env -u CC -u CXX -u PYTHONHOME PYTHONPATH={shlex.quote(CODE)} PYTHONNOUSERSITE=1 python3"
)
MODEL_PYTHON = f"HF_HUB_OFFLINE=1 {IMAGE_PYTHON if IN_IMAGE else HOST_PYTHON}"


def job(options="", key="{wildcards.key}", python="{HOST_PYTHON}"):
    return python + " -m apasi job {SPECS:q}/" + f"{key}.json {options}" + " 2>&1 | tee {log:q} >&2"


def model_job(options=""):
    return job(options, python="{MODEL_PYTHON}")


def shard_job():
    return model_job("--shard {wildcards.shard} --shards {wildcards.shards}")


def needs(wildcards):
    # Keys say what is up to date; file times must not.
    return [ancient(path) for path in LAUNCH.spec(wildcards.key).needs]


def shard_files(wildcards):
    spec = LAUNCH.spec(wildcards.key)
    shards = spec.hints["shards"]
    return [str(spec.shard_file(shard, shards)) for shard in range(shards)]


def image(wildcards):
    return str(LAUNCH.spec(wildcards.key).path("image"))


def ranks(wildcards, resources):
    """A process for each GPU, also where --set-resources changed their number."""
    given = resources.get("gpu") or resources.get("gres", "").rpartition(":")[2]
    return given if str(given).isdecimal() else gpus(wildcards)


def gpus(wildcards):
    return requests.gpus(LAUNCH.spec(wildcards.key), LAUNCH.site)


def model_threads(wildcards):
    if workflow.non_local_exec or workflow.remote_exec:
        return LAUNCH.site.cpus_per_gpu * gpus(wildcards)
    return workflow.cores  # which also keeps two such jobs off one GPU


def as_resource(request):
    return lambda wildcards, attempt: request(LAUNCH.spec(wildcards.key), attempt)


IMAGE = image if IN_IMAGE else None
MODEL_RESOURCES = {name: as_resource(one) for name, one in requests.requests(LAUNCH.site).items()}
