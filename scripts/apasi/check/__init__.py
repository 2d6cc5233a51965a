"""The self-check: a model is asked whether the objects that it named are in the photo."""
