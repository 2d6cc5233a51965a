# One iteration of APASI.


rule features:
    """The frozen vision tower, once a photo."""
    input:
        needs,
    output:
        temp("store/features/{key}/shard-{shard}-of-{shards}.jsonl"),
    log:
        "store/logs/features/{key}-{shard}-of-{shards}.log",
    benchmark:
        "store/benchmarks/features/{key}-{shard}-of-{shards}.tsv"
    threads: model_threads
    resources:
        **MODEL_RESOURCES,
    shell:
        shard_job()


rule describe:
    """The model's own descriptions, which become chosen."""
    input:
        needs,
    output:
        temp("store/describe/{key}/shard-{shard}-of-{shards}.jsonl"),
    log:
        "store/logs/describe/{key}-{shard}-of-{shards}.log",
    benchmark:
        "store/benchmarks/describe/{key}-{shard}-of-{shards}.tsv"
    threads: model_threads
    resources:
        **MODEL_RESOURCES,
    shell:
        shard_job()


rule references:
    """The data set's own answers, in place of descriptions."""
    input:
        needs,
    output:
        "store/references/{key}/done",
    log:
        "store/logs/references/{key}.log",
    benchmark:
        "store/benchmarks/references/{key}.tsv"
    localrule: True
    shell:
        job()


rule graph:
    """Which objects the descriptions name together."""
    input:
        needs,
    output:
        "store/graph/{key}/done",
    log:
        "store/logs/graph/{key}.log",
    benchmark:
        "store/benchmarks/graph/{key}.tsv"
    localrule: True
    threads: 8
    shell:
        job()


rule inject:
    """Hallucinated sentences, completed without the image."""
    input:
        needs,
    output:
        temp("store/inject/{key}/shard-{shard}-of-{shards}.jsonl"),
    log:
        "store/logs/inject/{key}-{shard}-of-{shards}.log",
    benchmark:
        "store/benchmarks/inject/{key}-{shard}-of-{shards}.tsv"
    threads: model_threads
    resources:
        **MODEL_RESOURCES,
    shell:
        shard_job()


rule swap:
    """Names of objects replaced by absent ones, in place of inject."""
    input:
        needs,
    output:
        "store/swap/{key}/done",
    log:
        "store/logs/swap/{key}.log",
    benchmark:
        "store/benchmarks/swap/{key}.tsv"
    localrule: True
    shell:
        job()


rule train:
    """DPO on the pairs, or fine-tuning on checklists or GVF's examples."""
    input:
        needs,
    output:
        "store/train/{key}/done",
    log:
        "store/logs/train/{key}.log",
    benchmark:
        "store/benchmarks/train/{key}.tsv"
    threads: model_threads
    resources:
        **MODEL_RESOURCES,
    params:
        ranks=ranks,
    shell:
        model_job("--ranks {params.ranks}")


rule adapter:
    """A published adapter in this workflow's format, in place of train."""
    input:
        needs,
    output:
        "store/adapter/{key}/done",
    log:
        "store/logs/adapter/{key}.log",
    benchmark:
        "store/benchmarks/adapter/{key}.tsv"
    threads: model_threads
    resources:
        **MODEL_RESOURCES,
    shell:
        model_job()


rule gather:
    """Join the shards of any stage."""
    input:
        shard_files,
    output:
        "store/{stage}/{key}/done",
    log:
        "store/logs/{stage}/{key}.log",
    benchmark:
        "store/benchmarks/{stage}/{key}.tsv"
    wildcard_constraints:
        stage="|".join(SHARDED),
    localrule: True
    params:
        shards=lambda wildcards, input: len(input),
    shell:
        job("--shards {params.shards}")
