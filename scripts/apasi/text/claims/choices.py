"""Answers to a question that lists its choices in brackets."""

import re
from itertools import pairwise

from apasi.text.claims.facts import Fact, Rule
from apasi.text.claims.wording import WORD, Echoes, affirmed, any_of, before, is_unsure, lowered
from apasi.text.sentences import Span

LISTED = re.compile(r"\[([^\[\],]{1,200}(?:,[^\[\],]{1,200}){1,30})\]")
DIRECTIONS = ["Left", "Right", "Up", "Down", "Towards the camera", "Away from the camera"]
_SAME_WORDS = [
    ["left", "leftward", "leftwards"],
    ["right", "rightward", "rightwards"],
    ["up", "upward", "upwards", "top"],
    ["down", "downward", "downwards", "bottom"],
    ["toward", "towards", "facing"],
    ["degree", "degrees"],
]
_CAMERA = r"(?:camera/viewer|camera|viewer)"
_PLANE = " within the pictorial plane"  # answers often leave it out
_PLACE = re.compile(r"(?:[ -](?:left|right|hand))?[ -](?:side|corner|half|part|of)\b")
_AT = re.compile(r"(?<!\bor )\b(?:(?:on|at|in|from) the|from) $")
_OR = re.compile(r",? \(?or (?:to )?(?:the )?| ?/ ?")


def listed_choices(question: str) -> list[str]:
    listed = LISTED.search(question)
    choices = [choice.strip() for choice in listed[1].split(",")] if listed else []
    named = (WORD.search(lowered(choice).removesuffix(_PLANE)) for choice in choices)
    return choices if all(named) else []


class Choices(Rule):
    def __init__(self, question: str, choices: list[str]) -> None:
        self.stem = LISTED.sub("", question).strip()
        self.choices = list(dict.fromkeys(lowered(choice) for choice in choices))
        # The longest first, since "Left" is also the start of "Left and upward".
        self._ordered = sorted(self.choices, key=lambda choice: -len(choice.removesuffix(_PLANE)))
        groups = "|".join(f"({_pattern(choice)})" for choice in self._ordered)
        self._pattern = re.compile(rf"(?<!degrees )\b(?:{groups})(?!\w)")
        self._echoes = Echoes(self.stem)

    def facts(self, text: str) -> list[Fact]:
        text = lowered(text)
        if is_unsure(text):
            return []
        if not any(affirmed(choice) != choice for choice in self.choices):
            text = affirmed(text)
        found = self._echoes.dropped(text, list(self._pattern.finditer(text)))
        # "The arrow on the left side points up" says where it is, and then where it points.
        found = [match for match in found if not _PLACE.match(text, match.end())] or found
        found = [match for match in found if not _AT.search(before(text, match.start()))] or found
        for one, other in pairwise(found):
            if one.lastindex != other.lastindex and not _OR.fullmatch(
                text, one.end(), other.start()
            ):
                return []
        values = dict.fromkeys(self._ordered[(match.lastindex or 1) - 1] for match in found)
        return [Fact(tuple(values), Span(*found[0].span()))] if found else []


def wordings(choice: str) -> list[str]:
    """The choice, and for a single direction the other words for it."""
    same = next((words for words in _SAME_WORDS[:4] if choice in words), [])
    return list(dict.fromkeys([choice, *same[:3]]))


def _pattern(choice: str) -> str:
    words = WORD.findall(re.sub(_CAMERA, "camera", choice.removesuffix(_PLANE)))
    forms = [
        _CAMERA
        if word == "camera"
        else any_of(next((same for same in _SAME_WORDS if word in same), [word]))
        for word in words
    ]
    return r"\W{1,3}".join(forms) + f"(?:{_PLANE})?"
