"""`apasi init`: a commented config and a SLURM profile to start from."""

import argparse
import json
import re
from pathlib import Path
from typing import Any

from apasi import WORKFLOW
from apasi.commands.options import OWN_CONFIG, STARTER, preset_of


def add(commands: Any) -> None:
    init = commands.add_parser(
        "init",
        help=f"write a commented {OWN_CONFIG} and a SLURM profile",
        description="A file that is already there is left as it is.",
        epilog="example: apasi init --images ~/photos --model llava-1.5-7b",
    )
    init.add_argument("folder", nargs="?", type=Path, default=Path(), help="default: this one")
    init.add_argument("--images", metavar="DIR", help="a folder of photos, or a manifest")
    init.add_argument("--model", metavar="ID_OR_DIR", help="a preset, hub id or folder")
    init.set_defaults(command=_init)


def _init(options: argparse.Namespace) -> None:
    from apasi.commands.naming import name_of
    from apasi.records.files import read_text, write_text

    values: dict[str, str] = {}
    if images := options.images:
        path = Path(images).expanduser().absolute()
        values |= {"study": name_of(path.resolve()), "images": str(path)}
    if model := options.model:
        values["model"] = str(Path(model).absolute()) if Path(model).is_dir() else preset_of(model)
    profile = read_text(WORKFLOW / "slurm" / "config.yaml")
    texts = {
        OWN_CONFIG: _with(read_text(STARTER), values),
        Path("slurm", "config.yaml"): _with(profile, {"configfile": f"../{OWN_CONFIG}"}),
        Path("slurm", "site.yaml"): read_text(WORKFLOW / "slurm" / "site.yaml"),
    }
    for name, text in texts.items():
        if (path := options.folder / name).exists():
            print(f"Kept {path}, which was already there.")
        else:
            write_text(path, text)
            print(f"Wrote {path}.")
    print(
        f"Edit {OWN_CONFIG}, and then start `apasi run` beside it. On a cluster, fill in "
        "slurm/site.yaml and start `apasi run --profile slurm`.\n"
        f"Every setting is described in {WORKFLOW / 'config' / 'README.md'}"
    )


def _with(text: str, values: dict[str, str]) -> str:
    """Its comments stay, which they would not if it were read as YAML."""

    def line(found: re.Match[str]) -> str:
        value = values.get(found[2])
        return f"{found[1]}{json.dumps(value, ensure_ascii=False)}" if value else found[0]

    return re.sub(r"^( *(\w+): )\S+", line, text, flags=re.MULTILINE)
