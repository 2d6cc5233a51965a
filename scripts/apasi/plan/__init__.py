"""From a config to the specs of every result that a study needs. Never imports torch."""
