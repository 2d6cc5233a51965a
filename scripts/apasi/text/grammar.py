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
# These look like plurals, and have no singular or one that means something else.
_KEPT = """
atlas bellows binoculars blinds canvas chassis clothes earphones eyeglasses forceps fries gas
goggles headphones ibis iris jeans leggings lens mantis overalls pajamas pancreas pants pelvis
pliers rhinoceros scissors shears shorts skis spectacles stairs sunglasses thermos tights tongs
trellis trousers tweezers
"""
_WORN = ("", "eye", "safety", "reading", "sun")  # before "glasses"
_IN_IE = ("beanies", "bowties", "-ties", "hoodies", "smoothies", "talkies", "veggies")
_IRREGULAR = ("people", "children", "men", "women", "mice", "geese", "feet", "teeth")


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


def regular_plural(noun: str) -> str:
    """For the names of shapes and colours, which are not worth importing `inflect`."""
    return noun + ("es" if noun.endswith("s") else "s")


@cache
def singular(name: str) -> str:
    """Of a name that someone may have written in the plural."""
    before, space, noun = name.rpartition(" ")
    looks_plural = noun in _IRREGULAR or (
        noun.endswith("s") and not noun.endswith(("ss", "us", "sis"))
    )
    if not looks_plural or noun in _KEPT.split() or (noun == "glasses" and before in _WORN):
        return name
    if noun.endswith(_IN_IE):
        return name[:-1]
    return before + space + (_english().singular_noun(noun) or noun)


def with_article(noun: str) -> str:
    return _english().a(noun)
