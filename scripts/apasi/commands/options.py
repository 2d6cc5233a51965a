"""The options that say which study is meant."""

import argparse
from pathlib import Path

from apasi import WORKFLOW

OWN_CONFIG = Path("apasi.yaml")  # `apasi init` writes it
STARTER = WORKFLOW / "config" / "starter.yaml"


def add_study_options(parser: argparse.ArgumentParser, otherwise: str) -> None:
    parser.add_argument(
        "--configfile",
        type=_config_file,
        default=OWN_CONFIG if OWN_CONFIG.is_file() else None,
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


def _config_file(name: str) -> Path:
    shipped = WORKFLOW / "config" / ("config.yaml" if name == "demo" else f"studies/{name}.yaml")
    return shipped if shipped.is_file() and not Path(name).is_file() else Path(name)
