"""What a job that runs a model asks SLURM for. A retry asks for more, up to the site's limits."""

import math
from collections.abc import Callable

from apasi.cluster.site import Site
from apasi.errors import UserError
from apasi.plan.models import training_engine, trains_all
from apasi.records.spec import Spec

Request = Callable[[Spec, int], int | str]

# For each photo and billion parameters: about a third of what the paper's V100s took. A guess that
# is too short costs only a wait in the queue, since the retry resumes.
SECONDS = {"features": 0.02, "describe": 0.08, "inject": 0.08, "answer": 0.08, "train": 0.12}
# Not from the paper: two forward passes a photo, set at twice the vision tower's one.
SECONDS |= {"logps": 0.04, "pdm": 0.04, "check": 0.04, "adapter": 0}
SECONDS |= {"detect": 0.8}  # a guess: a fifth of a second a photo, with its decoding
SLOW_CARD = 3
START_MINUTES = 20  # loading and compiling
PROCESS_GB = 6  # Python, CUDA and the compiler's workers
WORKING_GB = 5  # of a GPU: one checkpointed row, or a few answers' cache
# With the weights. LLaVA-1.6's photo takes 2,928 tokens, cached twice if it has several questions.
QUESTIONS_GB = {"llava-hf/llava-v1.6-vicuna-7b-hf": 22, "llava-hf/llava-v1.6-vicuna-13b-hf": 37}
# Of the model's size. LoRA of rank 128 and the projector are 4.9% of LLaVA-1.5-7B.
TRAINED_SHARE = 0.05


def gpus(spec: Spec, site: Site) -> int:
    return site.train_gpus if spec.stage == "train" and training_engine(spec) == "fast" else 1


def weights_gb(spec: Spec) -> float:
    return spec.hints["billions"] * (4 if spec.settings["precision"] == "fp32" else 2)


def state_gb(spec: Spec) -> float:
    """The trained weights and Adam's two moments in fp32."""
    share = 1 if trains_all(spec.settings) else TRAINED_SHARE
    return 12 * share * spec.hints["billions"] if spec.stage == "train" else 0


def checkpoint_gb(spec: Spec) -> float:
    return 0 if spec.hints["checkpoint_minutes"] is None else state_gb(spec)


def result_gb(spec: Spec) -> float:
    """Of training. An adapter grows with each iteration."""
    if trains_all(spec.settings):
        return weights_gb(spec)
    return state_gb(spec) / 3 * spec.settings.get("iteration", 0)


def gpu_memory_gb(spec: Spec, site: Site) -> float:
    """The least that works. Every rank loads the whole model before ZeRO shards anything."""
    sharing = gpus(spec, site) if spec.hints["zero"] else 1
    with_gradients = 0 if spec.hints["offload"] else state_gb(spec) * 5 / 3
    least = QUESTIONS_GB.get(spec.hints["model"], 0) if "questions" in spec.inputs else 0
    return max(least, weights_gb(spec) + WORKING_GB + with_gradients / sharing)


def estimated_minutes(spec: Spec, site: Site) -> float:
    is_training = spec.stage == "train"
    passes = spec.settings["epochs"] / gpus(spec, site) if is_training else 1 / spec.hints["shards"]
    seconds = SECONDS[spec.stage] * spec.hints["billions"] * spec.hints["photos"] * passes
    return START_MINUTES + seconds / 60


def resumes(spec: Spec) -> bool:
    return spec.stage != "train" or spec.hints["checkpoint_minutes"] is not None


def minutes(spec: Spec, site: Site, attempt: int) -> int:
    """A job that would have to start again asks for a slow card's time at once."""
    margin = 1 if resumes(spec) else SLOW_CARD
    first = spec.hints["minutes"] or margin * estimated_minutes(spec, site)
    return min(math.ceil(first * 2 ** (attempt - 1)), round(site.max_hours * 60))


def shortfall(jobs: list[Spec], site: Site, retries: int) -> str | None:
    """A warning, if the longest job may outlast all its attempts on a slow card."""
    if not jobs:
        return None
    job = max(jobs, key=lambda job: estimated_minutes(job, site))
    hours = estimated_minutes(job, site) / 60
    attempts = [minutes(job, site, attempt + 1) / 60 for attempt in range(retries + 1)]
    allowed = sum(attempts) if resumes(job) else max(attempts)
    if SLOW_CARD * hours <= allowed:
        return None
    takes = f"A {job.stage} job may take {hours:.1f} hours, or {SLOW_CARD * hours:.1f} on a V100"
    if not resumes(job):
        return (
            f"{takes}, and its longest attempt allows {allowed:.1f}. It writes no checkpoint, so "
            "each starts again. Raise `train_gpus`, or set `execution.checkpoint_minutes`."
        )
    return (
        f"{takes}, and its {retries + 1} attempts allow {allowed:.1f}. Raise `train_gpus`, "
        "`execution.shards` or --retries. If it runs out, the same command resumes it."
    )


def memory_gb(spec: Spec, site: Site) -> float:
    """Each rank reads the whole model, and the first gathers a checkpoint and the result."""
    loading = gpus(spec, site) * (PROCESS_GB + weights_gb(spec))
    is_offloaded = spec.stage == "train" and spec.hints["offload"]
    if trains_all(spec.settings):  # too large to ask for twice over
        offloaded = weights_gb(spec) + state_gb(spec) * 4 / 3  # with the gradients
        return loading + checkpoint_gb(spec) + offloaded * is_offloaded
    return (
        loading + 2 * checkpoint_gb(spec) + (weights_gb(spec) + 2 * state_gb(spec)) * is_offloaded
    )


def memory_mb(spec: Spec, site: Site, attempt: int) -> int:
    return 1000 * math.ceil(min(memory_gb(spec, site) * 1.5 ** (attempt - 1), site.max_memory_gb))


def check_memory(jobs: list[Spec], site: Site) -> None:
    """Offloaded state is a certain need, and a job without room for it would fail an hour in."""
    for job in jobs:
        needed = memory_gb(job, site)
        if trains_all(job.settings) and job.hints["offload"] and needed > site.max_memory_gb:
            raise UserError(
                f"Training every weight with `execution.offload` takes about {needed:.0f} GB of a "
                f"node's memory, and a job may have {site.max_memory_gb:.0f}. Raise "
                "`max_memory_gb` in slurm/site.yaml, or raise `train_gpus` there and turn "
                "offloading off, or set `finetune.weights` to lora."
            )


def requests(site: Site) -> dict[str, Request]:
    """By the SLURM plugin's names. With `tasks` set, it would start a job once for each GPU."""
    named = {
        "slurm_account": site.account,
        "slurm_partition": site.partition,
        "constraint": site.constraint,
        "qos": site.qos,
        "nodes": 1,
    }
    return {name: _always(value) for name, value in named.items() if value} | {
        "runtime": lambda spec, attempt: minutes(spec, site, attempt),
        "mem_mb": lambda spec, attempt: memory_mb(spec, site, attempt),
        **_gpu_requests(site),
    }


def _gpu_requests(site: Site) -> dict[str, Request]:
    kind = site.card
    if "-" in kind:  # the plugin refuses a type such as a100-80gb; this option means --gres
        return {"slurm_extra": lambda spec, _: f"--gpus-per-node={kind}:{gpus(spec, site)}"}
    if site.gres:
        return {"gres": lambda spec, _: f"{site.gres}:{gpus(spec, site)}"}
    count: dict[str, Request] = {"gpu": lambda spec, _: gpus(spec, site)}
    return count | ({"gpu_model": _always(kind)} if kind else {})


def _always(value: int | str) -> Request:
    return lambda _spec, _attempt: value
