"""The singular of a name that someone may have written in the plural."""

from functools import cache

from apasi.text.grammar import _english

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
def singular(name: str) -> str:
    before, space, noun = name.rpartition(" ")
    is_plural = noun in _IRREGULAR or (
        noun.endswith("s") and not noun.endswith(("ss", "us", "sis"))
    )
    if not is_plural or noun in _KEPT.split() or (noun == "glasses" and before in _WORN):
        return name
    if noun.endswith(_IN_IE):
        return name[:-1]
    return before + space + (_english().singular_noun(noun) or noun)
