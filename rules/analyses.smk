# The analyses that run a model.


rule logps:
    """How likely the untuned model finds chosen and rejected."""
    input:
        needs,
    output:
        temp("store/logps/{key}/shard-{shard}-of-{shards}.jsonl"),
    log:
        "store/logs/logps/{key}-{shard}-of-{shards}.log",
    benchmark:
        "store/benchmarks/logps/{key}-{shard}-of-{shards}.tsv"
    threads: model_threads
    resources:
        **MODEL_RESOURCES,
    shell:
        shard_job()


rule pdm:
    """How much each token of an answer depends on the image."""
    input:
        needs,
    output:
        temp("store/pdm/{key}/shard-{shard}-of-{shards}.jsonl"),
    log:
        "store/logs/pdm/{key}-{shard}-of-{shards}.log",
    benchmark:
        "store/benchmarks/pdm/{key}-{shard}-of-{shards}.tsv"
    threads: model_threads
    resources:
        **MODEL_RESOURCES,
    shell:
        shard_job()
