"""The options that say which study is meant, as a config file and Snakemake's overrides."""

import argparse
import sys
from pathlib import Path
from typing import Any, NamedTuple

from apasi import WORKFLOW
from apasi.errors import UserError

OWN_CONFIG = Path("apasi.yaml")  # `apasi init` writes it
STARTER = WORKFLOW / "config" / "starter.yaml"
LARGEST_CONFIG = 10 * 2**20
# Each option's key, the name of its value, and its help.
PATHS = {
    "images": ("data.images", "DIR", "a folder of photos, or a CSV, JSONL or LLaVA manifest"),
    "root": ("data.root", "DIR", "where a manifest's paths start; default: its own folder"),
    "labels": ("data.labels", "FILE", "each photo's objects; default: a detector's"),
}
NAMES_OR_PATHS = {
    "model": ("model", "ID_OR_DIR", "a preset, hub id or folder; default: smolvlm-256m"),
    "vocabulary": ("objects.vocabulary", "FILE", "the objects to inject, one a line"),
    "templates": ("inject.templates", "FILE", "one a line, such as: There is a {}"),
    "extra-pairs": ("data.extra_pairs", "FILE", "columns: image, prompt, chosen, rejected"),
}


class Chosen(NamedTuple):
    file: Path | None
    overrides: list[str]
    name: str  # of its folder in results/


def add_study_options(parser: argparse.ArgumentParser, otherwise: str) -> None:
    for name, (_, value, text) in (PATHS | NAMES_OR_PATHS).items():
        parser.add_argument(f"--{name}", dest=name, metavar=value, help=text)
    parser.add_argument("--skip-unreadable", action="store_true", help="leave such photos out")
    parser.add_argument("--study", metavar="NAME", help="default: after --images and --model")
    parser.add_argument(
        "--configfile",
        "--configfiles",
        type=_config_file,
        metavar="FILE",
        help=f"or a study's name, such as coco-small; default: ./{OWN_CONFIG}, or else {otherwise}",
    )
    parser.add_argument(
        "--config",
        "-C",
        nargs="+",
        action="extend",
        default=[],
        metavar="KEY=VALUE",
        help="as Snakemake's, such as seed=1 'train={lr: 1e-5}'",
    )


def chosen_study(options: argparse.Namespace, working: Path = Path()) -> Chosen:
    from apasi.commands.naming import free_name, name_of

    given = _given(options)
    if images := given.get("data.images"):
        from apasi.own.listing import check_outside

        check_outside(working, Path(images), options.root and Path(options.root))
    own = OWN_CONFIG if OWN_CONFIG.is_file() else STARTER if images else None
    if not (file := options.configfile or own):
        return Chosen(None, _as_overrides(given) + options.config, "")
    name = str(_read(file).get("study", file.stem))
    if not options.configfile:  # other photos or another model must not replace a study
        model = f"-{name_of(Path(given['model']))}" if options.model else ""
        name = free_name(Path(images), model, working) if images else name + model
    given["study"] = name = options.study or name
    for override in options.config:
        name = override[6:].strip("'\"") if override.startswith("study=") else name
    return Chosen(file, _as_overrides(given) + options.config, name)


def preset_of(model: str) -> str:
    """A preset's hub id stands for it, so that it comes with its precision and settings."""
    presets = (WORKFLOW / "config" / "models").glob("*.yaml")
    return next((f.stem for f in presets if _read(f)["model"].lower() == model.lower()), model)


def _config_file(name: str) -> Path:
    shipped = WORKFLOW / "config" / ("config.yaml" if name == "demo" else f"studies/{name}.yaml")
    return shipped if shipped.is_file() and not Path(name).is_file() else Path(name)


def _read(file: Path) -> dict[str, Any]:
    """Snakemake's own message about a faulty file names neither it nor the line."""
    import yaml

    from apasi.records.files import read_json, read_text

    if file.is_file() and file.stat().st_size > LARGEST_CONFIG:
        raise UserError(f"{file} is over {LARGEST_CONFIG >> 20} MB. Check that it is a config.")
    try:
        config = read_json(file) if file.suffix == ".json" else yaml.safe_load(read_text(file))
    except yaml.YAMLError as error:
        raise UserError(f"{file} is not valid YAML. Correct this: {error}") from error
    if not isinstance(config, dict):
        raise UserError(f"{file} should hold lines such as `seed: 1`. `apasi init` writes one.")
    return config


def _given(options: argparse.Namespace) -> dict[str, str]:
    given = {"data.skip_unreadable": "true"} if options.skip_unreadable else {}
    for name, (key, _, _) in (PATHS | NAMES_OR_PATHS).items():
        if (value := vars(options)[name]) == "":
            raise UserError(f"--{name} is empty. Give it a value, or leave it out.")
        if value:
            path = Path(value).expanduser()
            # Snakemake may change folder.
            given[key] = str(path.absolute()) if name in PATHS or path.exists() else value
    if options.model:
        given["model"] = preset_of(given["model"])
    return given | ({"study": options.study} if options.study else {})


def _as_overrides(given: dict[str, str]) -> list[str]:
    import yaml

    found = []
    for path, value in given.items():
        top, _, key = path.partition(".")
        nested = {key: value} if key else value
        text = yaml.safe_dump(nested, default_style='"', default_flow_style=True, width=sys.maxsize)
        # Without the spaces, Snakemake would take the quotes off and read the rest as YAML.
        found.append(f"{top}= {text.strip()} ")
    return found
