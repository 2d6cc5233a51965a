"""Whole numbers in words and digits."""

import re

from apasi.text.claims.wording import WORD, any_of

_SMALL = WORD.findall(
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen"
    " fifteen sixteen seventeen eighteen nineteen"
)
_TENS = WORD.findall("twenty thirty forty fifty sixty seventy eighty ninety")
_VALUES = {word: n for n, word in enumerate(_SMALL)} | {
    word: 10 * n for n, word in enumerate(_TENS, 2)
}
_IDIOMS = {"no": 0, "none": 0, "a single": 1, "one single": 1, "a pair of": 2, "a dozen": 12}
_UNIT = any_of(_SMALL[1:10])
_BELOW_100 = rf"(?:{any_of(_TENS)}(?:[- ]{_UNIT})?|{any_of(_SMALL)})"
NUMBER = (
    rf"(?:{any_of(_IDIOMS)}|(?:a|{_UNIT}) hundred(?: (?:and )?{_BELOW_100})?|{_BELOW_100}"
    r"|[0-9]{1,3},[0-9]{3}|[0-9]{1,6})"
)
_LARGEST_WRITTEN_OUT = 20


def value_of(number: str) -> int:
    """Of a text that NUMBER matches."""
    if number in _IDIOMS:
        return _IDIOMS[number]
    if number[0].isdigit():
        return int(number.replace(",", ""))
    total = 0
    for word in re.split("[- ]", number):
        total = 100 * max(total, 1) if word == "hundred" else total + _VALUES.get(word, 0)
    return total


def as_digits(word: str) -> str:
    """Any other word stays as it is."""
    return str(_VALUES.get(word, word))


def written(number: int) -> str:
    """As prose has it: in words up to twenty."""
    return [*_SMALL, _TENS[0]][number] if number <= _LARGEST_WRITTEN_OUT else str(number)
