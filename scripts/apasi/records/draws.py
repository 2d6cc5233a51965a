"""Random draws that depend on what they are for, never on the order of work."""

import random


def generator(*purpose: int | str) -> random.Random:
    return random.Random("/".join(map(str, purpose)))


def at_most[T](limit: int | None, items: list[T], seed: int) -> list[T]:
    """In their own order. A higher limit keeps all that a lower one does."""
    places = list(range(len(items)))
    generator("limit", seed).shuffle(places)
    return [items[place] for place in sorted(places[:limit])]
