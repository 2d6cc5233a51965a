"""Noun phrases, by rules alone: `inflect` would add a second to every scoring job."""

import re

from apasi.text import grammar
from apasi.text.claims.wording import WORD

PREPOSITION = (
    r"(?:of|in|on|at|near|by|with|without|under|above|below|behind|beside|between|inside|outside"
    r"|next|around|over|from|to|along|beneath|within)"
)
_AFTER_HEAD = re.compile(rf",| (?:\w{{2,20}}(?:ing|ed) )?(?:{PREPOSITION}|that|which|who|where)\b")
_IRREGULAR = {
    **{"people": "person", "men": "man", "women": "woman", "children": "child", "mice": "mouse"},
    **{"geese": "goose", "teeth": "tooth", "feet": "foot", "knives": "knife", "cacti": "cactus"},
    **{"skis": "ski", "taxis": "taxi", "kiwis": "kiwi", "buses": "bus", "lenses": "lens"},
    **{"species": "species", "series": "series"},
}
_ENDINGS = [
    (re.compile(ending + "$"), singular)
    for ending, singular in [
        (r"^(cookie|pie|tie|movie|brownie|smoothie|hoodie)s", r"\1"),
        (r"ies", "y"),
        (r"(lea|loa|el|ol|al|ar)ves", r"\1f"),
        (r"(ss|sh|ch|x|tomato|potato|mango|[ct]tus|otus)es", r"\1"),
        (r"(?<![su])(?<!i)s", ""),
    ]
]
_MASS = re.compile(r"snow|sand|smoke|fog|rain|ice|fire|food|steam|furniture|graffiti|coffee|tea")


def singular(noun: str) -> str:
    if noun in _IRREGULAR:
        return _IRREGULAR[noun]
    for ending, replacement in _ENDINGS:
        if ending.search(noun):
            return ending.sub(replacement, noun)
    return noun


def singulars(text: str) -> list[str]:
    return [singular(word) for word in WORD.findall(text)]


def split_phrase(phrase: str) -> tuple[str, str]:
    """The words up to the head noun, and the rest: "red cups" and " on the shelf"."""
    rest = _AFTER_HEAD.search(phrase)
    return (phrase[: rest.start()], phrase[rest.start() :]) if rest else (phrase, "")


def head(phrase: str) -> str:
    return split_phrase(phrase)[0].rpartition(" ")[2].lower()


def is_plural(phrase: str) -> bool:
    return singular(head(phrase)) != head(phrase)


def indefinite(phrase: str) -> str:
    if is_plural(phrase) or grammar.is_uncountable(head(phrase)) or _MASS.fullmatch(head(phrase)):
        return phrase
    return ("an " if re.match(r"(?!uni|use|eu)[aeiou]|hour", phrase) else "a ") + phrase
