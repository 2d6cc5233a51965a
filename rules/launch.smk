# Plans the study and starts it. A submitted job reads this file again, from the launch's copy.

import atexit
import shlex

from snakemake.settings.types import DeploymentMethod

from apasi.cluster import restart, slurm
from apasi.cluster.checks import models as model_checks
from apasi.cluster.claims import claim_outputs
from apasi.cluster.failures import Failures
from apasi.cluster.launch import FrozenLaunch, Launch, targets_in
from apasi.cluster.requests import check_memory, shortfall
from apasi.errors import explained
from apasi.report.layout import clear_outdated, is_current, view_files

IN_IMAGE = DeploymentMethod.APPTAINER in workflow.deployment_settings.deployment_method

if workflow.is_main_process:
    TARGETS = targets_in(sys.argv[1:])
    with explained():
        LAUNCH = Launch(config, list(map(Path, workflow.configfiles)), IN_IMAGE, TARGETS)
        model_checks.in_folders(LAUNCH)
        ALIVE = restart.take_over(LAUNCH.plan, workflow.output_settings.dryrun)
        LAUNCH.plan.write(workflow.output_settings.dryrun)
    FAILURES = Failures()
    # No rule matches a finished result, which makes it a source file that nothing reruns.
    KEYS = "|".join(spec.key for spec in LAUNCH.plan.unfinished()) or "none"
    DOWNLOADS = [spec.done for spec in LAUNCH.downloads()]
    VIEW_FILES = view_files(LAUNCH.view)
    if not is_current(LAUNCH.view):
        VIEW_FILES[-1].unlink(missing_ok=True)
else:
    LAUNCH = FrozenLaunch(Path(workflow.basedir))
    KEYS, DOWNLOADS, VIEW_FILES = "[0-9a-f]+", [], []


onstart:
    with explained():
        outputs = (path for planned in workflow.dag.needrun_jobs() for path in planned.output)
        ALIVE.enter_context(claim_outputs(map(Path, outputs)))
        model_checks.on_the_hub(LAUNCH)
        for _, endpoint in LAUNCH.judges():
            endpoint.key()
        if workflow.non_local_exec:
            slurm.fit_to_partition(LAUNCH.site)
            check_memory(LAUNCH.model_jobs(), LAUNCH.site)
            if short := shortfall(
                LAUNCH.model_jobs(), LAUNCH.site, workflow.execution_settings.retries
            ):
                logger.warning(short)
        LAUNCH.freeze()
        for folder in LAUNCH.binds if IN_IMAGE else []:
            workflow.deployment_settings.apptainer_args += f" --bind {shlex.quote(str(folder))}"
    if IN_IMAGE and "--nv" not in workflow.deployment_settings.apptainer_args.split():
        workflow.deployment_settings.apptainer_args += " --nv"
    # Snakemake has no setting for these: it would hand each job the live Snakefile and config.
    for planned in workflow.dag.needrun_jobs():
        workflow.scheduler.get_executor(planned).snakefile = (
            LAUNCH.folder.absolute() / "Snakefile"
        )
    workflow.config_settings.configfiles = workflow.config_settings.config_args = []
    clear_outdated(LAUNCH.view)
    FAILURES.listen(logger, since=LAUNCH.folder)


onsuccess:
    if is_current(LAUNCH.view):
        LAUNCH.mark.unlink(missing_ok=True)


onerror:
    failed = ((one.rule.name, str(log)) for one in workflow.scheduler.failed for log in one.log)
    # Snakemake has more to print after this hook.
    atexit.register(print, FAILURES.summary(failed), file=sys.stderr)
