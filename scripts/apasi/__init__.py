"""Make a vision-language model hallucinate less, and measure whether it does."""

from pathlib import Path

__version__ = "0.5.0"

PACKAGE = Path(__file__).resolve().parent
# A wheel carries the workflow inside the package; a checkout has it at the top.
WORKFLOW = PACKAGE / "workflow" if (PACKAGE / "workflow").is_dir() else PACKAGE.parents[1]
