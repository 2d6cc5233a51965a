"""`apasi plan`: what a study would still run, why, and at what cost."""

from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

from tabulate import tabulate

from apasi.cluster import requests
from apasi.cluster.checks.storage import to_write
from apasi.cluster.launch import Launch
from apasi.jobs import SHARDED
from apasi.plan.protocol import differences
from apasi.plan.specs import IMPLIED, all_settings
from apasi.records.files import Record, read_json
from apasi.records.provenance import FILE
from apasi.records.spec import Spec
from apasi.report.cost import cost_of

GUESS = "a guess: a third of the paper's time on V100s, by photos and weights, plus loading"
MOST_REASONS = 3


def forecast(launch: Launch) -> str:
    """Reads the store, and writes nothing."""
    waiting, finished = launch.pending(), cache(lambda stage: _finished(launch.plan.store / stage))
    if not waiting:
        return f"Study {launch.study.name}: no job is left to run."
    owners, rows, bases = _owners(launch.view), [], Counter[str]()
    hours_on, total = defaultdict[str, float](float), 0
    for spec in (spec for spec in waiting if "model" in spec.inputs):
        near = sorted(finished(spec.stage), key=lambda done: len(_changes(spec, done)))
        jobs = spec.hints["shards"] if spec.stage in SHARDED else 1
        hours, device, basis = _estimate(spec, near, jobs, launch)
        hours_on[device] += hours
        bases[basis] += 1
        total += jobs
        reasons = _changes(spec, near[0]) if near else ["none is finished"]
        why = "; ".join(reasons[:MOST_REASONS]) + "; ..." * (len(reasons) > MOST_REASONS)
        rows.append([spec.stage, owners.get(str(spec.folder), ""), jobs, f"{hours:.2f}", why])
    header = ["rule", "for", "jobs", "hours", "differs from the nearest finished result in"]
    local = Counter(spec.stage for spec in waiting if "model" not in spec.inputs)
    lines = [tabulate(rows, header, disable_numparse=True), ""] if rows else []
    lines += [f"Study {launch.study.name}: {total} jobs of a model to run."]
    lines += [
        f"Beside Snakemake: {', '.join(f'{n} {stage}' for stage, n in local.items())}."
    ] * bool(local)
    lines += [f"About {hours:.1f} {device} hours." for device, hours in hours_on.items()]
    lines += [f"  The time of {count} results is {basis}." for basis, count in bases.items()]
    places = defaultdict[Path, float](float)
    for place, gigabytes in to_write(launch):
        if place != launch.site.images:  # only a cluster needs it, and the doctor counts it
            places[place] += gigabytes
    disk = [f"{gigabytes:.1f} GB in {place}" for place, gigabytes in places.items() if gigabytes]
    lines += [f"About {' and '.join(disk)}, from the counts of photos and weights."] * bool(disk)
    return "\n".join(lines)


def _finished(folder: Path) -> list[Record]:
    return [read_json(done) | {"folder": done.parent} for done in sorted(folder.glob("*/done"))]


def _changes(spec: Spec, done: Record) -> list[str]:
    found = [
        f"{key} {ours!r:.40} (was {theirs!r:.40})"
        for key, ours, theirs in differences(
            all_settings(spec), IMPLIED.get(spec.stage, {}) | done["settings"]
        )
    ]
    found += [f"{key} unset" for key in sorted(done["settings"].keys() - all_settings(spec).keys())]
    ours, theirs = spec.recipe["inputs"], done["inputs"]
    found += [f"its {role}" for role in sorted(ours | theirs) if ours.get(role) != theirs.get(role)]
    return found + ["the stage's version"] * (spec.version != done["version"])


def _estimate(spec: Spec, near: list[Record], jobs: int, launch: Launch) -> tuple[float, str, str]:
    """Hours, of which kind of device, and what that rests on."""
    for done in near:
        is_alike = done["inputs"].get("model") == spec.recipe["inputs"]["model"] and all(
            done["settings"].get(key) == spec.settings.get(key)
            for key in ("part", "suffix", "max_new_tokens")
        )
        if is_alike and spec.hints["photos"] and (cost := cost_of(done["folder"])):
            photos = read_json(done["folder"] / FILE)["photos"]
            then = photos * done["settings"].get("epochs", 1)
            now = spec.hints["photos"] * spec.settings.get("epochs", 1)
            basis = f"scaled from that of the nearest finished one, on {cost['hardware']}"
            return cost["minutes"] / 60 * now / then, "GPU" if cost["on_gpu"] else "CPU job", basis
    minutes = requests.estimated_minutes(spec, launch.site)
    return minutes / 60 * jobs * requests.gpus(spec, launch.site), "GPU", GUESS


def _owners(view: Spec) -> dict[str, str]:
    """For each result's folder, the first run or target that shows it."""
    found: dict[str, str] = {}
    for name, run in view.settings["runs"].items():
        for number, roles in enumerate(run["iterations"]):
            for role, folder in roles.items():
                benchmark = f" {role.replace(' answers', '')}" * ("answers" in role)
                found.setdefault(folder, f"{name}/iter{number}{benchmark}")
    for name, target in view.settings["targets"].items():
        for row in filter(None, target["rows"].values()):
            for folder in row["own"].values():
                found.setdefault(folder, name)
    return found
