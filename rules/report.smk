# What people read. Only the main process knows the study, and only it runs these.

if workflow.is_main_process:
    VIEW = LAUNCH.view

    rule view:
        """results/<study>: the score table, the report and links into the store."""
        input:
            [ancient(path) for path in VIEW.needs],
        output:
            VIEW_FILES,
        log:
            f"store/logs/view/{VIEW.key}.log",
        benchmark:
            f"store/benchmarks/view/{VIEW.key}.tsv"
        localrule: True
        shell:
            job(key=VIEW.key)
