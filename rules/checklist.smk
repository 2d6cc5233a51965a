# The self-check, and what the Checklist recipe makes of it.


rule check:
    """The model is asked about each object that it named."""
    input:
        needs,
    output:
        temp("store/check/{key}/shard-{shard}-of-{shards}.jsonl"),
    log:
        "store/logs/check/{key}-{shard}-of-{shards}.log",
    benchmark:
        "store/benchmarks/check/{key}-{shard}-of-{shards}.tsv"
    threads: model_threads
    resources:
        **MODEL_RESOURCES,
    shell:
        shard_job()


rule edit:
    """A list of the confirmed objects, and the sentences that name no others."""
    input:
        needs,
    output:
        "store/edit/{key}/done",
    log:
        "store/logs/edit/{key}.log",
    benchmark:
        "store/benchmarks/edit/{key}.tsv"
    localrule: True
    shell:
        job()
