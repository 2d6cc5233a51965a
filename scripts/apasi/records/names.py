"""The names of objects, as people write them in a file."""

import re
import unicodedata

SEPARATOR = re.compile(r"[,;|\t\n\r\uff0c\u3001]")
NO_LETTER = re.compile(r"[\W\d_]+")
_STRAY = re.compile(r"[*`\x00\u200b]")
_QUOTES = " \"'\u201c\u201d\u2018\u2019"
# What label files and detectors have in place of an object.
_NOTHING = {"", "-", "n/a", "na", "nan", "none", "null", "nothing", "no object", "background"}


def plain(name: str) -> str:
    """`bat_(animal)` is written `bat`."""
    return re.sub(r"\s*\(.*?\)", "", name.replace("_", " ")).strip()


def tidy(name: str) -> str:
    """In lower case, and empty if it names nothing."""
    text = _STRAY.sub("", unicodedata.normalize("NFKC", name)).replace("\u2019", "'")
    text = " ".join(plain(text).lower().split()).strip(_QUOTES).rstrip(".")
    return "" if text in _NOTHING else text


def names_in(text: str) -> list[str]:
    """Of a list with any usual separator, which may be in brackets and quotes as code prints it."""
    names = map(tidy, SEPARATOR.split(plain(text).strip("[]{}")))
    return list(dict.fromkeys(filter(None, names)))
