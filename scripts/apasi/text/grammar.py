"""Plurals and articles, with no data to download."""

from functools import cache
from typing import Any

# Common nouns of the vocabularies that take neither an article nor a plural.
_UNCOUNTABLE = """
armor armour asparagus baggage beef bread broccoli gum butter cash cauliflower celery chinaware
cornbread cornmeal cream currency denim detergent floss fudge garbage garlic ginger grass gravy
ham honey hummus jam jewellery jewelry juice leather lettuce luggage makeup milk money paper
pasta pottery pudding rice salami salsa sauce shampoo soap soup sushi tape tinfoil tinsel toast
toothpaste underwear water yogurt
"""


@cache
def _english() -> Any:
    import inflect  # takes a second

    return inflect.engine()


def is_plural(noun: str) -> bool:
    return noun == "people" or (noun.endswith("s") and not noun.endswith(("ss", "us", "is", "as")))


def is_uncountable(noun: str) -> bool:
    return noun.rpartition(" ")[2] in _UNCOUNTABLE.split()


def plural(noun: str) -> str:
    return noun if is_plural(noun) else _english().plural_noun(noun)


def with_article(noun: str) -> str:
    return _english().a(noun)
