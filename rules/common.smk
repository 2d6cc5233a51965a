# What the rules of every stage share.

import os

from apasi.cluster import requests
from apasi.jobs import SHARDED
from apasi.report.layout import folder_of, target_files
from apasi.screen import RELAYED


wildcard_constraints:
    key=KEYS,
    shard=r"\d+",
    shards=r"\d+",


CODE = str(LAUNCH.folder / "scripts")
HOST_PATH = os.pathsep.join(filter(None, [CODE, os.getenv("PYTHONPATH")]))
HOST_PYTHON = f"PYTHONPATH={shlex.quote(HOST_PATH)} {shlex.quote(sys.executable)}"
# The host's variables reach the image, where the compilers and Python that they name do not exist.
IMAGE_PYTHON = (
    f"env -u CC -u CXX -u PYTHONHOME PYTHONPATH={shlex.quote(CODE)} PYTHONNOUSERSITE=1 python3"
)
MODEL_PYTHON = f"HF_HUB_OFFLINE=1 {IMAGE_PYTHON if IN_IMAGE else HOST_PYTHON}"
# What differs between launches is set here. A command's text is then the same in each, and triggers
# no rerun.
shell.prefix(
    "set -euo pipefail; export {RELAYED}=1; launch={LAUNCH.folder:q}; "
    'host_python() {{ {HOST_PYTHON} "$@"; }}; model_python() {{ {MODEL_PYTHON} "$@"; }}; '
)


def job(options="", key="{wildcards.key}", python="host_python"):
    command = f'{python} -m apasi job "$launch"/specs/{key}.json {options}'
    return f"{command} 2>&1 | {python} -m apasi.screen {{log:q}}"


def model_job(options=""):
    return job(options, python="model_python")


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
    """None for a job that runs in Snakemake's own environment, which envs/host.txt pins."""
    if not IN_IMAGE or "key" not in wildcards.keys() or "stage" in wildcards.keys():
        return None  # the view has no key, and only `gather` has a stage
    path = LAUNCH.spec(wildcards.key).optional_path("image")
    return path and str(path)


def drawn(view, target):
    """The first of a target's files also goes into `snakemake --report`."""
    first, *others = map(str, target_files(folder_of(view), target))
    labels = {"name": target, "title": view.settings["targets"][target]["title"]}
    return [report(first, category=Path(first).parent.name.title(), labels=labels), *others]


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


MODEL_RESOURCES = {name: as_resource(one) for name, one in requests.requests(LAUNCH.site).items()}


container: image
