# Everything that may need the network.


rule fetch:
    """Annotations, vocabularies and NLTK's data."""
    input:
        needs,
    output:
        "store/fetch/{key}/done",
    log:
        "store/logs/fetch/{key}.log",
    benchmark:
        "store/benchmarks/fetch/{key}.tsv"
    localrule: True
    shell:
        job()


rule model:
    """A model from the hub."""
    input:
        needs,
    output:
        "store/model/{key}/done",
    log:
        "store/logs/model/{key}.log",
    benchmark:
        "store/benchmarks/model/{key}.tsv"
    localrule: True
    shell:
        job()


rule photos:
    """One split's photos, each checked."""
    input:
        needs,
    output:
        "store/photos/{key}/done",
    log:
        "store/logs/photos/{key}.log",
    benchmark:
        "store/benchmarks/photos/{key}.tsv"
    localrule: True
    shell:
        job()


rule image:
    """The Apptainer image of the jobs that run a model."""
    output:
        "store/image/{key}/done",
    log:
        "store/logs/image/{key}.log",
    benchmark:
        "store/benchmarks/image/{key}.tsv"
    localrule: True
    shell:
        job()
