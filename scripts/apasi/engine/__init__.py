"""Runs models: the only code, with training and the benchmark, that imports torch."""
