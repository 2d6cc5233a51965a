"""Stages that only run a model over photos."""
