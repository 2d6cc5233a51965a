"""Normalisers: a text as tokens, each with the form in which it is looked up."""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from apasi.errors import UserError
from apasi.text.grammar import plural
from apasi.text.vocabulary import Synonyms

WORDNET_PARTS = {"J": "a", "V": "v", "N": "n", "R": "r"}


class Word(NamedTuple):
    token: str
    form: str


Normaliser = Callable[[str], list[Word]]


def normaliser(name: str, synonyms: Synonyms, nltk_data: Path | None) -> Normaliser:
    """`opera`, `apasi` and `amber` are those scorers'; `nouns` is that of APASI's graph."""
    if name == "inflect":
        return _by_plurals(synonyms)
    assert nltk_data is not None
    return _by_wordnet(nltk_data.resolve())[name]


def _by_plurals(synonyms: Synonyms) -> Normaliser:
    # Making plurals is reliable where undoing them is not ("bus", "glass").
    known = {word for names in synonyms.values() for name in names for word in name.split()}
    singular = {plural(word): word for word in sorted(known) if plural(word) not in known}

    def words(text: str) -> list[Word]:
        tokens = re.findall(r"\w+|[^\w\s]", text)
        return [Word(token, singular.get(token.lower(), token.lower())) for token in tokens]

    return words


@cache
def _by_wordnet(nltk_data: Path) -> dict[str, Normaliser]:
    import nltk

    nltk.data.path.insert(0, str(nltk_data))
    lemma = cache(nltk.stem.WordNetLemmatizer().lemmatize)

    def opera(text: str) -> list[Word]:
        tagged = tagger.tag(nltk.word_tokenize(text.lower()))
        return [Word(token, lemma(token, WORDNET_PARTS.get(tag[0], "n"))) for token, tag in tagged]

    def apasi(text: str) -> list[Word]:
        return [Word(token, lemma(token)) for token in nltk.word_tokenize(text.lower())]

    def nouns(text: str) -> list[Word]:
        tagged = tagger.tag(nltk.word_tokenize(text))
        return [Word(token, lemma(token) if tag[0] == "N" else token) for token, tag in tagged]

    def amber(text: str) -> list[Word]:
        tagged = tagger.tag(nltk.word_tokenize(text))
        return [Word(token, lemma(token)) for token, tag in tagged if tag.startswith("NN")]

    try:
        tagger = nltk.tag.PerceptronTagger()
        opera("Two dogs.")
    except LookupError as error:
        raise UserError(
            f"NLTK cannot use the data in {nltk_data}. It needs punkt_tab, "
            "averaged_perceptron_tagger_eng and wordnet, owned by you and writable by no one else. "
            "Run `chmod -R go-w` on the folder, or remove it so that the data is fetched again."
        ) from error
    return {"opera": opera, "apasi": apasi, "nouns": nouns, "amber": amber}
