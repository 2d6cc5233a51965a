"""The doctor's checks. Each returns what it found, or raises `UserError` with the remedy."""


class Unsure(Exception):
    """Nothing is known to be wrong, but the user should look."""
