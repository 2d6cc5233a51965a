# Benchmarks, before and after each iteration.


rule questions:
    """What a benchmark asks of each photo."""
    input:
        needs,
    output:
        "store/questions/{key}/done",
    log:
        "store/logs/questions/{key}.log",
    benchmark:
        "store/benchmarks/questions/{key}.tsv"
    localrule: True
    shell:
        job()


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
    threads: model_threads
    resources:
        **MODEL_RESOURCES,
    shell:
        shard_job()


rule detect:
    """A detector's labels for test photos that have none. Only scores read them."""
    input:
        needs,
    output:
        temp("store/detect/{key}/shard-{shard}-of-{shards}.jsonl"),
    log:
        "store/logs/detect/{key}-{shard}-of-{shards}.log",
    benchmark:
        "store/benchmarks/detect/{key}-{shard}-of-{shards}.tsv"
    threads: model_threads
    resources:
        **MODEL_RESOURCES,
    shell:
        shard_job()


rule score:
    """Metrics with their intervals. It asks the judge, if there is one."""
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


rule overlap:
    """How many training photos are also test photos."""
    input:
        needs,
    output:
        "store/overlap/{key}/done",
    log:
        "store/logs/overlap/{key}.log",
    benchmark:
        "store/benchmarks/overlap/{key}.tsv"
    localrule: True
    shell:
        job()
