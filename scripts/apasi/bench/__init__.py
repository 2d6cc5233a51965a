"""`apasi bench`: each stage beside its peer, on the same inputs."""
