"""Random draws that depend on what they are for, never on the order of work."""

import random


def generator(*purpose: int | str) -> random.Random:
    return random.Random("/".join(map(str, purpose)))
