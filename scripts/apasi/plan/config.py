"""Checks a study's config against the schema, and resolves each run's settings."""

import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, reduce
from pathlib import Path
from typing import Any

import yaml

from apasi import WORKFLOW
from apasi.errors import UserError
from apasi.plan.defaults import defaults_of, schema
from apasi.plan.experiments import METHODS, experiments
from apasi.plan.mirror import Mirror, load_mirror
from apasi.plan.validation import checked
from apasi.records.files import Record, read_text

MANUAL = "config/README.md"
STUDY_KEYS = ("study", "method", "mirror", "paths", "official", "runs", "experiments")
FOLDER_NAME = re.compile(r"\w[\w.+=-]*")
MOST_RUNS = 1000
OF_ONE_MODEL = ("revision", "precision", "processor")
OWN = "own"  # the `data.source` of a run with `data.images`
# With these, the user's own photos need no download but models.
_WORDS = {"vocabulary": "common", "normaliser": "inflect"}
OWN_DEFAULTS = {
    "objects": _WORDS,
    "evaluate": {"chair": _WORDS, "self_check": True},
    "train": {"max_length": 4096},
}

Seeds = dict[str, Record]  # one run's settings for each of its seeds, by the names of their folders


@dataclass(frozen=True)
class Study:
    name: str
    mirror: Mirror
    groups: dict[str, Seeds]  # its own runs
    config: Record  # as the user gave it, checked
    file: Path

    @property
    def runs(self) -> dict[str, Record]:
        return {name: run for seeds in self.groups.values() for name, run in seeds.items()}

    @property
    def paper(self) -> Record:
        return _paper(self.config)

    def experiment(self, name: str) -> Seeds:
        """A run of the paper, made from this study's settings. Empty if it cannot be."""
        if name in self.groups:
            return self.groups[name]
        listed, given, own = self.paper, self.config.get("experiments", {}), _own_runs(self.config)
        if name in own:
            raise UserError(
                f"{self.file}: the paper's tables and figures need one run named {name}, and "
                "`sweep` makes it several. Move the sweep to a run of another name."
            )
        base = listed["base"]
        runs = own if base in own else listed["runs"]
        layers = [_shared(self.config), self._layer(runs, base), self._layer(given, base)]
        on_papers_data = _resolved(layers, self.file)["data"]["source"].startswith("si-")
        if name in listed["need_the_papers_data"] and not (on_papers_data or name in given):
            return {}
        preset = listed["runs"][name].get("model")
        if name != base:
            # These would stand in for the very thing that this run changes.
            dropped = ("published", "recipe", *OF_ONE_MODEL * bool(preset))
            layers = [{k: v for k, v in layer.items() if k not in dropped} for layer in layers]
            layers += [self._layer(listed["runs"], name), self._layer(given, name)]
        return _seeded(name, _resolved(layers, self.file, preset))

    def _layer(self, runs: Record, name: str) -> Record:
        return _checked(runs.get(name), _run_schema(), self.file, f"experiments.{name}.")


def load_study(config: Record, file: Path) -> Study:
    """`config` is what Snakemake read from `file` and the command line."""
    method = str(_method(config)).lower()
    study, groups = _checked(config, schema(), file, method=method), dict[str, Seeds]()
    for name, own in _own_runs(study).items():
        layers = [_shared(study), _checked(own, _run_schema(), file, f"runs.{name}.", method)]
        for suffix, swept in _sweep(_resolved(layers, file)["sweep"], file, f"runs.{name}.sweep."):
            full = _folder_name(name, file) + suffix
            seeds = _seeded(full, _resolved([*layers, swept], file))
            names = [name for others in (*groups.values(), seeds) for name in others]
            if len(names) > MOST_RUNS or len(set(names)) < len(names):
                raise UserError(
                    f"{file}: with `{full}`, the study has over {MOST_RUNS} runs or two of one "
                    "name. Shorten `sweep` and `seeds`, and give each value once."
                )
            groups[full] = seeds
    for name, own in study.get("experiments", {}).items():
        if name not in (listed := _paper(study)["runs"]) or name in groups:
            raise UserError(
                f"{file}: `experiments.{name}` is not a run that a target adds to this study. "
                f"They are {', '.join(run for run in listed if run not in groups)}."
            )
        _checked(own, _run_schema(), file, f"experiments.{name}.", method)
    name = _folder_name(study.get("study", file.stem), file)
    return Study(name, load_mirror(study), groups, study, file)


@cache
def _run_schema() -> Record:
    of_run = {key: part for key, part in schema()["properties"].items() if key not in STUDY_KEYS}
    return schema() | {"properties": of_run}


def _method(study: Record) -> str:
    return study.get("method", defaults_of(schema()["properties"]["method"]))


def _paper(study: Record) -> Record:
    return experiments(_method(study))


def _own_runs(study: Record) -> Record:
    return study.get("runs", {_paper(study)["base"]: {}})


def _shared(study: Record) -> Record:
    shared = {key: value for key, value in study.items() if key not in STUDY_KEYS}
    return shared | {"method": _method(study)}


def _sweep(sweep: Record, file: Path, where: str) -> Iterator[tuple[str, Record]]:
    """Each combination as the end of a run's name, and as settings."""
    if math.prod(map(len, sweep.values())) > MOST_RUNS:
        raise UserError(f"{file}: `{where[:-1]}` makes over {MOST_RUNS} runs. Shorten it.")
    for values in itertools.product(*sweep.values()):
        suffix, settings = "", dict[str, Any]()
        for key, value in zip(sweep, values, strict=True):
            steps = str(key).split(".")
            nested = reduce(lambda inner, step: {step: inner}, reversed(steps), value)
            settings = _merged(settings, nested := _checked(nested, _run_schema(), file, where))
            typed = reduce(dict.__getitem__, steps, nested)
            text = "-".join(map(str, typed)) if isinstance(typed, list) else str(typed)
            suffix += f"+{steps[-1]}=" + re.sub(r"[^\w.-]+", "-", text).strip("-")[-60:]
        yield suffix, settings


def _seeded(name: str, run: Record) -> Seeds:
    settings = {key: value for key, value in run.items() if key not in ("sweep", "seeds")}
    first, *others = run["seeds"] or [run["seed"]]
    return {name: settings | {"seed": first}} | {
        f"{name}+seed={seed}": settings | {"seed": seed} for seed in others
    }


def _check_execution(run: Record, file: Path) -> Record:
    if run["execution"]["offload"] and not run["execution"]["zero"]:
        raise UserError(f"{file}: `execution.offload` needs ZeRO. Set `execution.zero` to 2 or 3.")
    if run["execution"]["zero"] and run.get("train", {}).get("engine") == "trl":
        raise UserError(
            f"{file}: `train.engine: trl` runs on one GPU, without ZeRO. "
            "Set `execution.zero` to 0, or use the fast engine."
        )
    return run


@cache
def _preset(file: Path) -> Record:
    return _checked(yaml.safe_load(read_text(file)), schema(), file)


def _resolved(layers: list[Record], file: Path, like: str | None = None) -> Record:
    """Defaults, then the model's preset, then the study, then the run.

    A model that is no preset takes the settings of the one that it is `like`.
    """
    method = layers[0]["method"]
    foreign = _foreign(method)
    if unused := [key for layer in layers for key in layer if key in foreign]:
        raise UserError(
            f"{file}: `{unused[0]}` is a setting of `method: {foreign[unused[0]]}`, and this "
            f"study has `method: {method}`, whose settings are "
            f"{', '.join(experiments(method)['sections'])}. Change the one or the other."
        )
    defaults = _merged(defaults_of(_run_schema()), experiments(method)["defaults"])
    if any(layer.get("data", {}).get("images") for layer in layers):
        defaults = _merged(defaults, OWN_DEFAULTS)
    settings = reduce(_merged, layers, defaults)
    if settings["recipe"] == "checklist":
        # DPO's defaults, and a preset's, are not made for learning a new form of answer.
        layers = [{"train": experiments(method)["runs"]["checklist"]["train"]}, *layers]
        settings = reduce(_merged, layers, defaults)
    presets = {path.stem: path for path in (WORKFLOW / "config" / "models").glob("*.yaml")}
    if path := presets.get(settings["model"].lower()):
        preset = _preset(path)
        settings = reduce(_merged, [preset, *layers, {"model": preset["model"]}], defaults)
    elif "/" not in settings["model"] and not Path(settings["model"]).is_dir():
        raise UserError(
            f"`model: {settings['model']}` is not a preset, a folder or a hub id. "
            f"The presets are {', '.join(sorted(presets))}."
        )
    elif like:
        preset = {key: value for key, value in _preset(presets[like]).items() if key != "revision"}
        settings = reduce(_merged, [preset, *layers], defaults)
    settings["data"] = _with_source(settings["data"], method, file)
    return _check_execution({k: v for k, v in settings.items() if k not in foreign}, file)


def _with_source(data: Record, method: str, file: Path) -> Record:
    if data["images"] and method == "gvf":
        raise UserError(
            f"{file}: `method: gvf` trains on questions and answers, not on `data.images`. "
            "Set `triples.source` to your file of them, or `method` to apasi."
        )
    if data["test"] and not data["images"]:
        raise UserError(f"{file}: `data.test` divides your own photos. Set `data.images` too.")
    return data | {"source": OWN} if data["images"] else data


def _merged(under: Record, over: Record) -> Record:
    return under | {
        key: _merged(under[key], value) if isinstance(under.get(key), dict) else value
        for key, value in over.items()
    }


def _folder_name(name: object, file: Path) -> str:
    if not FOLDER_NAME.fullmatch(str(name)):
        raise UserError(
            f"{file}: {name!r} cannot name a folder of results. Use letters, digits and . _ - + = "
            "in the names of runs and of the study (`study`, or else the file's name)."
        )
    return str(name)


def _foreign(method: str) -> dict[str, str]:
    """The sections of the other methods, each with its method."""
    return {key: m for m in METHODS if m != method for key in experiments(m)["sections"]}


def _checked(config: Any, part: Record, file: Path, prefix: str = "", method: str = "") -> Record:
    """A wrong key is not taken for one of another method than `method`."""
    foreign = _foreign(method or _method({}))
    own = {"properties": {k: v for k, v in schema()["properties"].items() if k not in foreign}}
    return checked(config, part, own, f"The config ({file} and --config)", MANUAL, prefix)
