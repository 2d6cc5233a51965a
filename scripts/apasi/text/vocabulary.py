"""Objects and their synonyms, from LVIS's categories or from a list in CHAIR's format."""

from pathlib import Path

from apasi.errors import UserError
from apasi.records.files import read_json, read_text
from apasi.records.names import plain

Synonyms = dict[str, list[str]]

# Nearly always verbs, so APASI's released code drops them.
NOT_OBJECTS = {"can", "spread"}


def read_vocabulary(path: Path) -> Synonyms:
    """Entries of a list are not trimmed, because the official CHAIR does not trim them."""
    if path.suffix == ".json":
        synonyms = _read_lvis(path)
    else:
        text = read_text(path).replace("\xa0", " ")
        lines = [line.strip().split(", ") for line in text.splitlines() if line.strip()]
        synonyms = {words[0]: list(dict.fromkeys(words)) for words in lines}
    if not any(len(words) > 1 for words in synonyms.values()):
        raise UserError(
            f"{path} holds no synonyms. Use the official file, unchanged: LVIS's categories as "
            "JSON, or one object a line with a comma and a space between its names."
        )
    return synonyms


def read_names(path: Path) -> Synonyms:
    """One name a line, as V3Det has them. Senses of one word become one object."""
    names = {plain(line).lower() for line in read_text(path).splitlines()} - NOT_OBJECTS - {""}
    if not names:
        raise UserError(f"{path} names no object. Use the official file.")
    return {name: [name] for name in sorted(names)}


def _read_lvis(path: Path) -> Synonyms:
    try:
        names = {entry["name"]: map(plain, entry["synonyms"]) for entry in read_json(path)}
        return {name: [w for w in words if w not in NOT_OBJECTS] for name, words in names.items()}
    except (KeyError, TypeError) as error:
        raise UserError(
            f"{path} is not a list of LVIS categories, each with `name` and `synonyms`. "
            "Use the official file."
        ) from error


def object_of_word(synonyms: Synonyms) -> dict[str, str]:
    """A word that two objects share goes to the later one, as in the official scorers."""
    return {word: name for name, words in synonyms.items() for word in words}
