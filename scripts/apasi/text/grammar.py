"""Plurals and articles, with no data to download."""

from functools import cache
from typing import Any


@cache
def _english() -> Any:
    import inflect  # takes a second

    return inflect.engine()


def is_plural(noun: str) -> bool:
    return noun == "people" or (noun.endswith("s") and not noun.endswith(("ss", "us", "is", "as")))


def plural(noun: str) -> str:
    return noun if is_plural(noun) else _english().plural_noun(noun)


def with_article(noun: str) -> str:
    return _english().a(noun)
