"""Normalisers: a text as tokens, each with the form in which it is looked up."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from apasi.errors import UserError
from apasi.text.grammar import plural
from apasi.text.vocabulary import Synonyms

if TYPE_CHECKING:
    from apasi.text.language import Tagger

WORDNET_PARTS = {"J": "a", "V": "v", "N": "n", "R": "r"}


class Word(NamedTuple):
    token: str
    form: str


Normaliser = Callable[[str], list[Word]]
Tokenize = Callable[[str], list[str]]


def normaliser(name: str, synonyms: Synonyms, nltk_data: Path | None) -> Normaliser:
    """`opera`, `apasi` and `amber` are those scorers'; `nouns` is that of APASI's graph."""
    known = {word for names in synonyms.values() for name in names for word in name.split()}
    if name == "inflect":
        return _by_plurals(known)
    assert nltk_data is not None
    return _by_wordnet(known, *_language(nltk_data.resolve()))[name]


def _by_plurals(known: set[str]) -> Normaliser:
    # Making plurals is reliable where undoing them is not ("bus", "glass").
    singular = {plural(word): word for word in sorted(known) if plural(word) not in known}

    def words(text: str) -> list[Word]:
        tokens = re.findall(r"\w+|[^\w\s]", text)
        return [Word(token, singular.get(token.lower(), token.lower())) for token in tokens]

    return words


def _by_wordnet(
    known: set[str], tokenize: Tokenize, tagger: "Tagger", lemma: Callable[..., str]
) -> dict[str, Normaliser]:
    def tagged(text: str) -> Iterator[tuple[str, str]]:
        tokens = tokenize(text)
        return zip(tokens, tagger.tags_at(tokens, range(len(tokens))), strict=True)

    def opera(text: str) -> list[Word]:
        return [
            Word(t, lemma(t, WORDNET_PARTS.get(tag[0], "n"))) for t, tag in tagged(text.lower())
        ]

    def apasi(text: str) -> list[Word]:
        return [Word(token, lemma(token)) for token in tokenize(text.lower())]

    @cache
    def tag_matters(token: str) -> bool:
        return lemma(token) != token and not known.isdisjoint([token, lemma(token)])

    def nouns(text: str) -> list[Word]:
        """A word that names no object in either form is left as it is."""
        tokens = tokenize(text)
        forms, places = tokens.copy(), [n for n, token in enumerate(tokens) if tag_matters(token)]
        for place, tag in zip(places, tagger.tags_at(tokens, places), strict=True):
            if tag[0] == "N":
                forms[place] = lemma(tokens[place])
        return list(map(Word, tokens, forms))

    def amber(text: str) -> list[Word]:
        return [Word(token, lemma(token)) for token, tag in tagged(text) if tag.startswith("NN")]

    return {"opera": opera, "apasi": apasi, "nouns": nouns, "amber": amber}


@cache
def _language(nltk_data: Path) -> tuple[Tokenize, "Tagger", Callable[..., str]]:
    import nltk

    from apasi.text.language import Lemmatiser, Tagger

    nltk.data.path.insert(0, str(nltk_data))
    try:
        nltk.word_tokenize("Two dogs.")
        return nltk.word_tokenize, Tagger(), cache(Lemmatiser())
    except LookupError as error:
        raise UserError(
            f"NLTK cannot use the data in {nltk_data}. It needs punkt_tab, "
            "averaged_perceptron_tagger_eng and wordnet, owned by you and writable by no one else. "
            "Run `chmod -R go-w` on the folder, or remove it so that the data is fetched again."
        ) from error
