# GVF's data. The rule `train` fine-tunes on it.


rule triples:
    """Images, questions and answers, split by image."""
    input:
        needs,
    output:
        "store/triples/{key}/done",
    log:
        "store/logs/triples/{key}.log",
    benchmark:
        "store/benchmarks/triples/{key}.tsv"
    localrule: True
    shell:
        job()


rule examples:
    """The training triples with their anchors, premises and instructions."""
    input:
        needs,
    output:
        "store/examples/{key}/done",
    log:
        "store/logs/examples/{key}.log",
    benchmark:
        "store/benchmarks/examples/{key}.tsv"
    localrule: True
    shell:
        job()
