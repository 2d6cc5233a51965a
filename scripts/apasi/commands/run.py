"""`apasi run`: the whole workflow on the user's own photos."""

import argparse
import re
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

from apasi import WORKFLOW
from apasi.commands.options import OWN_CONFIG, STARTER, add_study_options
from apasi.errors import UserError

EXAMPLES = """\
Other arguments go to Snakemake. examples:
  apasi run --images ~/photos
  apasi run --images list.csv --root ~/photos --labels labels.csv --dry-run
  apasi run --images ~/photos --model llava-1.5-7b --profile slurm
  apasi run --images ~/photos --config 'inject={rates: [0.6, 0.4, 0.2]}'"""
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
LARGEST_CONFIG = 10 * 2**20
SETS_CORES = re.compile(r"(-[a-z]*[cj](\d*|all)|-e|--(cores|jobs|executor|profile)(=.*)?)")


def add(commands: Any) -> None:
    run = commands.add_parser(
        "run",
        help="tune a model on your photos, and score it before and after",
        description="Tunes a model on your photos, and scores it on some that are held out. "
        "It writes ./results and ./store.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    for name, (key, value, text) in (PATHS | NAMES_OR_PATHS).items():
        run.add_argument(f"--{name}", dest=key, metavar=value, help=text)
    run.add_argument("--skip-unreadable", action="store_true", help="leave such photos out")
    add_study_options(run, otherwise="the defaults")
    run.add_argument("--directory", "-d", type=Path, metavar="DIR", help="in place of this folder")
    run.add_argument("--profile", metavar="DIR", help="slurm runs it on a cluster")
    run.set_defaults(command=_run, for_snakemake=[])


def _run(options: argparse.Namespace) -> None:
    results = (options.directory or Path()) / "results"
    before = _written(results)
    code = _to_its_end([sys.executable, "-m", "snakemake", *_arguments(options)])
    if code:
        sys.exit(code if code > 0 else 128 - code)
    for scores, _ in sorted(_written(results) - before):
        from apasi.report.table import as_text

        print(as_text(scores.parent))


def _arguments(options: argparse.Namespace) -> list[str]:
    file, settings = options.configfile, _settings(options)
    if file is None:
        if not (images := vars(options)["data.images"]):
            raise UserError(
                f"Name your photos with --images DIR, or in the {OWN_CONFIG} of `apasi init`."
            )
        file, settings = STARTER, [f"study={_as_yaml(study_name(images))}", *settings]
    _check_syntax(file)
    arguments = [*options.for_snakemake, f"--snakefile={WORKFLOW / 'Snakefile'}"]
    if profile := options.profile:
        is_ours = profile == "slurm" and not Path(profile, "config.yaml").is_file()
        arguments.append(f"--profile={WORKFLOW / profile if is_ours else profile}")
    elif not any(map(SETS_CORES.fullmatch, options.for_snakemake)):
        arguments.append("--cores=all")
    if options.directory:
        arguments.append(f"--directory={options.directory}")
    arguments.append(f"--configfile={file.absolute()}")
    overrides = [*settings, *options.config]
    return arguments + ["--config", *overrides] * bool(overrides)


def _check_syntax(file: Path) -> None:
    """Snakemake's own message names neither the file nor the line."""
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


def _settings(options: argparse.Namespace) -> list[str]:
    given = {"data.skip_unreadable": "true"} if options.skip_unreadable else {}
    for name, (key, _, _) in (PATHS | NAMES_OR_PATHS).items():
        if (value := vars(options)[key]) == "":
            raise UserError(f"--{name} is empty. Give it a value, or leave it out.")
        if value:
            path = Path(value).expanduser()
            # Snakemake may change folder.
            given[key] = str(path.absolute()) if name in PATHS or path.exists() else value
    if model := given.get("model"):
        given["model"] = preset_of(model)
    nested = ((key.partition("."), value) for key, value in given.items())
    return [f"{top}={_as_yaml({key: value} if key else value)}" for (top, _, key), value in nested]


def _as_yaml(value: object) -> str:
    import yaml

    style = {"default_style": '"', "default_flow_style": True, "width": sys.maxsize}
    # Without the spaces, Snakemake would take the quotes off and read the rest as YAML.
    return f" {yaml.safe_dump(value, **style).strip()} "  # type: ignore[call-overload]


def study_name(images: str) -> str:
    path = Path(images).expanduser().resolve()
    name = path.stem if path.is_file() else path.name
    return re.sub(r"[^\w.-]+", "-", name)[:60].strip(".-") or "photos"


def preset_of(model: str) -> str:
    """A preset's hub id stands for it, so that it comes with its precision and settings."""
    import yaml

    for file in (WORKFLOW / "config" / "models").glob("*.yaml"):
        if yaml.safe_load(file.read_bytes())["model"].lower() == model.lower():
            return file.stem
    return model


def _written(results: Path) -> set[tuple[Path, int]]:
    return {(path, path.stat().st_mtime_ns) for path in results.glob("*/scores.csv")}


def _to_its_end(command: list[str]) -> int:
    """Snakemake stops its jobs on a signal, and has the last word."""
    with subprocess.Popen(command) as child:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # a terminal sends it to both
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda number, _: child.send_signal(number))
        return child.wait()
