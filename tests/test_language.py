"""The quick tagger, lemmatiser and parse, against NLTK's own on real descriptions."""

import random

import nltk
import pytest

from apasi.processes import in_processes
from apasi.records.files import read_jsonl
from apasi.text.language import Lemmatiser, Tagger
from apasi.text.objects import ObjectParser
from apasi.text.vocabulary import read_vocabulary
from apasi.text.words import Word, normaliser


@pytest.fixture(scope="module")
def texts(shared, nltk_data):
    nltk.data.path.insert(0, str(nltk_data))
    return [row["text"] for row in read_jsonl(shared / "data/corpus/descriptions.jsonl")]


def test_any_words_get_nltks_tags(texts):
    ours, theirs, rng = Tagger(), nltk.PerceptronTagger(), random.Random(0)
    for text in ["", "Zebras", "Blue zebras graze", *texts[::40]]:
        tokens = nltk.word_tokenize(text)
        tags = [tag for _, tag in theirs.tag(tokens)]
        for count in (len(tokens), len(tokens) // 9):
            places = rng.sample(range(len(tokens)), count)
            assert ours.tags_at(tokens, places) == [tags[place] for place in places]


def test_every_word_gets_nltks_lemma(texts):
    ours, theirs = Lemmatiser(), nltk.WordNetLemmatizer().lemmatize
    words = [(word, part) for word in {"", *" ".join(texts).split()} for part in "nvar"]
    assert [ours(*word) for word in words] == [theirs(*word) for word in words]


def test_the_parse_in_two_processes_finds_the_objects_of_a_full_tagging(
    texts, shared, nltk_data, monkeypatch
):
    tagger, lemma = nltk.PerceptronTagger(), nltk.WordNetLemmatizer().lemmatize

    def nouns(text):
        tagged = tagger.tag(nltk.word_tokenize(text))
        return [Word(token, lemma(token) if tag[0] == "N" else token) for token, tag in tagged]

    synonyms = read_vocabulary(shared / "data/vocab/LVIS_CATEGORIES.json")
    ours = ObjectParser(synonyms, normaliser("nouns", synonyms, nltk_data))
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    found = list(in_processes(ours.mentions, texts[::5]))
    assert found == list(map(ObjectParser(synonyms, nouns).mentions, texts[::5]))
