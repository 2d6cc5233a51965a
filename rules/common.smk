# Plans the study, and holds what the rules of every stage share.

import os
import shlex

from apasi.errors import UserError
from apasi.jobs import SHARDED
from apasi.plan.config import load_study, refuse_repeated_keys
from apasi.plan.specs import spec_file
from apasi.plan.study import plan_study
from apasi.records.spec import Spec
from apasi.report.view import clear_view, is_current, view_files

STORE = Path("store")

# A submitted job reads this file again, perhaps after the config has changed.
if workflow.is_main_process:
    try:
        for file in workflow.configfiles:
            refuse_repeated_keys(Path(file))
        STUDY = load_study(config, Path(workflow.configfiles[-1]))
        PLAN, VIEW = plan_study(STUDY, STORE)
        PLAN.write()
    except UserError as error:
        sys.exit(f"Error: {error}")
    # No rule matches a finished result, which makes it a source file that nothing reruns.
    KEYS = "|".join(spec.key for spec in PLAN.unfinished()) or "none"
    VIEW_FILES = view_files(VIEW)
    if not is_current(VIEW):
        VIEW_FILES[-1].unlink(missing_ok=True)
else:
    KEYS = "[0-9a-f]+"
    VIEW_FILES = []


wildcard_constraints:
    key=KEYS,
    shard=r"\d+",
    shards=r"\d+",


PYTHON_PATH = os.pathsep.join(filter(None, [str(SCRIPTS), os.getenv("PYTHONPATH")]))
PYTHON = f"PYTHONPATH={shlex.quote(PYTHON_PATH)} {shlex.quote(sys.executable)}"
# A job that runs a model takes every core, which also keeps two of them off one GPU.
MODEL_THREADS = workflow.cores


def job(options="", key="{wildcards.key}"):
    python = PYTHON.replace("{", "{{").replace("}", "}}")
    command = f"{python} -m apasi job {spec_file(STORE, key)} {options}"
    return command + " 2>&1 | tee {log:q} >&2"


def shard_job():
    return job("--shard {wildcards.shard} --shards {wildcards.shards}")


def spec_of(wildcards):
    return Spec.load(spec_file(STORE, wildcards.key))


def needs(wildcards):
    # Keys say what is up to date; file times must not.
    return [ancient(path) for path in spec_of(wildcards).needs]


def minutes(wildcards):
    return spec_of(wildcards).hints["minutes"]


def shard_files(wildcards):
    spec = spec_of(wildcards)
    shards = spec.hints["shards"]
    return [str(spec.shard_file(shard, shards)) for shard in range(shards)]
