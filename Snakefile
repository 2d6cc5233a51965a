# From raw images to scores. config/README.md has the settings, and docs/workflow.md the rest.

import sys
from pathlib import Path

from snakemake.utils import min_version

min_version("9.27")

# The checkout's package comes first, so that no install can hold an older one.
sys.path.insert(0, str(Path(workflow.basedir, "scripts")))

# Snakemake merges config files, which would leak the demo's runs into every other study.
if workflow.is_main_process and not workflow.overwrite_configfiles:

    configfile: Path(workflow.basedir, "config", "config.yaml")


include: "rules/launch.smk"
include: "rules/common.smk"
include: "rules/fetch.smk"
include: "rules/apasi.smk"
include: "rules/checklist.smk"
include: "rules/gvf.smk"
include: "rules/evaluate.smk"
include: "rules/analyses.smk"
include: "rules/report.smk"


rule all:
    default_target: True
    input:
        VIEW_FILES,
    localrule: True


rule downloads:
    """Everything that needs the network, the image included."""
    input:
        DOWNLOADS,
    localrule: True
