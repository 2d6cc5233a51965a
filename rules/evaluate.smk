# Benchmarks, before and after each iteration.


rule answer:
    """A model's answers to a benchmark."""
    input:
        needs,
    output:
        temp("store/answer/{key}/shard-{shard}-of-{shards}.jsonl"),
    log:
        "store/logs/answer/{key}-{shard}-of-{shards}.log",
    benchmark:
        "store/benchmarks/answer/{key}-{shard}-of-{shards}.tsv"
    container:
        IMAGE
    threads: model_threads
    resources:
        **MODEL_RESOURCES,
    shell:
        shard_job()


rule score:
    """Metrics with their intervals."""
    input:
        needs,
    output:
        "store/score/{key}/done",
    log:
        "store/logs/score/{key}.log",
    benchmark:
        "store/benchmarks/score/{key}.tsv"
    localrule: True
    shell:
        job()
