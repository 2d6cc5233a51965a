"""Stages that bring models, annotations and photos to this machine."""
