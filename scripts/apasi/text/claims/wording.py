"""Words, clauses, negation and echoes. Text is blanked and never cut, so offsets hold."""

import re
import string
from collections.abc import Callable, Iterable
from itertools import pairwise

from apasi.text.sentences import Span

PICTURE = r"(?:picture|image|photo|photograph|scene|frame)"
IN_PICTURE = rf" in (?:the|this) {PICTURE}\b"
WORD = re.compile(r"[^\W_]+")
NEGATION = re.compile(r"\b(?:not|never|neither|nor|cannot|rather than|instead of)\b|n't\b")
_LOWER = str.maketrans(string.ascii_uppercase + "\u2019*", string.ascii_lowercase + "' ")
_BREAK = re.compile(r"[,;:!?\n()]|\.(?!\d)|\b(?:but|while|whereas|however|although|because)\b")
_NEXT_SUBJECT = re.compile(r"\band (?=(?:the|it|they|there)\b)")
_VERB = re.compile(r"\b(?:is|are|has|have|looks?|appears?|seems?|points?|faces?)\b|n't\b")
_SENTENCE_END = re.compile(r"[.!?](?=\s|$)")
_UNSURE = re.compile(
    r"\b(?:not sure|unsure|no idea|may or may not|(?:unclear|not clear) (?:if|whether)"
    r"|(?:cannot|can't|unable to|hard to|difficult to|impossible to) (?:tell|determine|say)"
    r"|(?:do not|don't) know)\b"
)
_NEIGHBOURHOOD = 40  # characters


def lowered(text: str) -> str:
    """Without Markdown's stars, and of the same length, which str.lower() does not promise."""
    return text.translate(_LOWER)


def any_of(words: Iterable[str]) -> str:
    """A pattern that prefers the longest."""
    return "(?:" + "|".join(map(re.escape, sorted(words, key=lambda w: (-len(w), w)))) + ")"


def blanked(text: str, spans: Iterable[tuple[int, int]], filler: str = " ") -> str:
    characters = list(text)
    for start, end in spans:
        characters[start:end] = filler * (end - start)
    return "".join(characters)


def before(text: str, offset: int) -> str:
    return text[max(0, offset - _NEIGHBOURHOOD) : offset]


def first_sentence(text: str) -> str:
    end = _SENTENCE_END.search(text)
    return text[: end.start()] if end else text


def is_unsure(text: str) -> bool:
    return bool(_UNSURE.search(first_sentence(text)))


def clauses(text: str) -> list[Span]:
    """Of lowered text. "And" starts a clause only after a verb: "the cup and the jar" is one."""
    spans, start = [], 0
    for end, following in [*(m.span() for m in _BREAK.finditer(text)), (len(text), 0)]:
        searched = start
        for joint in _NEXT_SUBJECT.finditer(text, start, end):
            if _VERB.search(text, searched, joint.start()):
                spans.append(Span(start, joint.start()))
                start = joint.end()
            searched = joint.end()
        spans.append(Span(start, end))
        start = following
    return [span for span in spans if text[span.start : span.end].strip()]


def affirmed(text: str) -> str:
    """Lowered text, blanked from each negation to the end of its clause."""
    denied = []
    if NEGATION.search(text):
        for start, end in clauses(text):
            negation = NEGATION.search(text, start, end)
            if negation and not text.startswith(" only", negation.end()):
                denied.append((negation.start(), end))
    return blanked(text, denied)


class Echoes:
    """Finds the words that an answer only repeats from its question, as in "the green cup"."""

    def __init__(self, question: str, form: Callable[[str], str] = str) -> None:
        self._form = form
        self._pairs = set(pairwise(map(form, WORD.findall(lowered(question)))))

    def dropped(self, text: str, found: list[re.Match[str]]) -> list[re.Match[str]]:
        """A match with one of the question's neighbours is kept only for want of any other."""
        shared = [self._shared_neighbours(text, match) for match in found]
        fewest = min([*shared, 1])
        return [match for match, count in zip(found, shared, strict=True) if count == fewest]

    def _shared_neighbours(self, text: str, match: re.Match[str]) -> int:
        words = WORD.findall(match[0])
        left = WORD.findall(before(text, match.start()))[-1:]
        right = WORD.findall(text, match.end(), match.end() + _NEIGHBOURHOOD)[:1]
        pairs = [*left, words[0]], [words[-1], *right]
        return sum(tuple(map(self._form, pair)) in self._pairs for pair in pairs)
