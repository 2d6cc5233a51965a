# What people read. Only the main process knows the study, and only it runs these.

from apasi.plan.experiments import target_names

if workflow.is_main_process:
    VIEW = LAUNCH.view

    rule view:
        """results/<study>: scores, tables, figures, the report and links into the store."""
        input:
            [ancient(path) for path in VIEW.needs],
        output:
            [report(str(path), category="Study") for path in VIEW_FILES[:-1]],
            [drawn(VIEW, target) for target in VIEW.settings["targets"]],
            VIEW_FILES[-1],
        log:
            f"store/logs/view/{VIEW.key}.log",
        benchmark:
            f"store/benchmarks/view/{VIEW.key}.tsv"
        localrule: True
        shell:
            job(key=VIEW.key)

    # The view holds whichever of them the command line names.
    for target in target_names():

        rule:
            name:
                target
            input:
                DOWNLOADS if "downloads" in TARGETS else VIEW_FILES,
            localrule: True
