"""A question's type and its fact-aware instruction, both from the question alone."""

import re

from apasi.text.claims.lexicons import COLOURS, SHAPES
from apasi.text.claims.locations import ORDINALS, SUPERLATIVE
from apasi.text.claims.nouns import PREPOSITION, split_phrase
from apasi.text.claims.numbers import NUMBER, value_of
from apasi.text.claims.pairs import PAIR
from apasi.text.claims.polar import COMPARISON, polar_clause
from apasi.text.claims.relations import relations
from apasi.text.claims.wording import IN_PICTURE, PICTURE, any_of, lowered

TYPES = ("existence", "shape", "color", "orientation", "ocr", "size", "position", "counting")
UNKNOWN = "?"
# Turns any question into a yes/no one.
PROPOSAL = '{question} Is the answer "{value}"?'
_PROPOSED = re.compile(r' is the answer "(.{1,400})"\?\s*$', re.DOTALL)

_ATTRIBUTE = r"\b(?:what|which|describe|name|identify|list)(?: \w{1,12}){0,4}? "
_NO_OBJECT = "size|position|location|orientation|direction"
_OPEN = [
    (kind, re.compile(pattern))
    for kind, pattern in [
        ("counting", r"\bhow many\b|\bthe (?:total )?number of\b|^\W*count\b"),
        ("ocr", r"(?:^\W*|please |you )(?:read|transcribe|spell)\b"),
        ("color", _ATTRIBUTE + r"colou?rs?\b"),
        ("shape", _ATTRIBUTE + r"shapes?\b"),
        ("existence", rf"\bdescribe the (?!(?:{_NO_OBJECT})s?\b|{PICTURE}\W*(?:in detail\W*)?$)"),
        ("orientation", r"\b(?:orientation|direction|which way)\b|\b(?:facing|pointing)\W*$"),
        ("ocr", r"\b(?:what|which) (?:word|text|letter|character)s?\b|\bwritten\b|\bsay\b"),
        ("size", rf"\b(?:{SUPERLATIVE}|size|how (?:big|large|small|tall))\b"),
        ("position", r"\b(?:where|position|location|which side|left or (?:(?:\w+ )?the )?right)\b"),
    ]
]
_COLOUR = rf"(?:(?:light|dark|deep|pale|bright) )?{COLOURS.word}"
_SHAPE = rf"(?:an? )?{SHAPES.word}"
_LIST = r"(?:(?:,? and |,? or |, ){0}){{0,8}}"
_SIDE = r"(?:left|right|top|bottom|cent(?:er|re)|middle)"
# Each finds the premise of a yes/no question, in its one group.
_POLAR = [
    (kind, re.compile(pattern))
    for kind, pattern in [
        ("counting", rf"\bexactly ({NUMBER})\b|^(?:is|are) there (?:only )?(?!no\b)({NUMBER})\b"),
        ("existence", r"^(?:is it true that there (?:is|are)|(?:is|are) there|can you see) (.+)"),
        ("ocr", r"\b(?:spel\w+|reads?|says?|word|text|letter|character)s?\b[^\"]{0,120}\"(.+)\""),
        ("ocr", r"\b(?:spel(?:led|t)|read|say) (.+)"),
        (
            "orientation",
            r"\b(?:point|pointing|face|facing|oriented|heading) (?:to the )?"
            r"((?:left|right|up|down|towards?|away|forward|backward|[0-9]+ degrees).*)",
        ),
        (
            "color",
            rf"(?<! the)(?<! an)(?<! a) ({_COLOUR}{_LIST.format(_COLOUR)})(?: in colou?r)?$",
        ),
        ("shape", rf"\bshaped like (.+)| ({_SHAPE}{_LIST.format(_SHAPE)})(?: in shape|.shaped)$"),
    ]
]
_ENDS_IN_SHAPE = re.compile(rf"(\w+) ({_SHAPE}{_LIST.format(_SHAPE)})$")
_PLACED = re.compile(
    rf"\b((?:{any_of(ORDINALS)} from the )?{_SIDE}(?: {_SIDE})?)(?: side| corner)?(?: of the \w+)?$"
)
_VISIBLE = re.compile(r"^(?:is|are) (?:the )?(.{1,200}) (?:visible|present)$")


def type_of(question: str) -> str | None:
    return _parsed(question)[0]


def tag_name(kind: str) -> str:
    return "COUNT" if kind == "counting" else kind.upper()


def tagged(question: str) -> str:
    """No reference is at hand here, so none of its values can reach a prompt."""
    kind, premise = _parsed(question)
    if kind is None:
        return question
    if premise is None:
        return f"[FACT: {tag_name(kind)}={UNKNOWN}] ({question.strip()})"
    return f"[CHECK_{tag_name(kind)}: {premise.upper()}] ({question.strip()})"


def _parsed(question: str) -> tuple[str | None, str | None]:
    """The type, and the premise if it is a yes/no question."""
    text = lowered(question).strip()
    proposal = _PROPOSED.search(text)
    if proposal:
        text = text[: proposal.start()]
    clause = polar_clause(text)
    kind, premise = _checked(clause) if clause else (_open_type(text), None)
    return kind, proposal[1] if proposal else premise


def _open_type(question: str) -> str | None:
    pair = PAIR.search(question)
    if pair and (related := relations(pair["asked"])):
        return "size" if related[0].scale == "size" else "position"
    if pair and re.search(rf"\b{PREPOSITION}\b(?! the (?:picture|image))", pair["asked"]):
        return "position"
    return next((kind for kind, pattern in _OPEN if pattern.search(question)), None)


def _checked(clause: str) -> tuple[str | None, str]:
    clause = re.sub(IN_PICTURE, "", clause)
    for kind, pattern in _POLAR:
        if found := pattern.search(clause):
            return kind, _premise(kind, found[found.lastindex or 0])
    shape = _ENDS_IN_SHAPE.search(clause)
    if shape and _is_predicate(*shape.groups()):
        return "shape", _premise("shape", shape[2])
    if comparison := COMPARISON.match(clause.replace("is it true that ", "is ")):
        related = relations(comparison["relation"])
        kind = "size" if related and related[0].scale == "size" else "position"
        word = related[0].word if related else comparison["relation"].split()[-1]
        is_denied = comparison["first"].endswith(" not")
        return kind, "not " * is_denied + (comparison["relation"] if word == "to" else word)
    if seen := _VISIBLE.match(clause):
        return "existence", _premise("existence", seen[1])
    ranked = re.search(rf"\b{SUPERLATIVE}\b", clause)
    if placed := _PLACED.search(clause):
        return "size" if ranked else "position", placed[1]
    if ranked:
        return "size", ranked[0]
    named = re.search(r"\b(?:(colou?r)|(shape)|(facing|orientation|direction))s?\b", clause)
    return ("color", "shape", "orientation")[(named.lastindex or 1) - 1] if named else None, UNKNOWN


def _is_predicate(previous: str, shape: str) -> bool:
    """Of "... a triangle" and "... round", not of "above a triangle" or "the red triangle"."""
    if re.fullmatch(rf"the|than|{PREPOSITION}", previous):
        return False
    is_noun = shape in SHAPES.names and shape not in ("round", "square", "oval")
    return shape.startswith(("a ", "an ")) or not (is_noun or previous in COLOURS.values)


def _premise(kind: str, words: str) -> str:
    if kind == "counting":
        return str(value_of(words))
    if kind == "existence":
        return re.sub(r"^(?:an?|any|some) ", "", split_phrase(words)[0])
    return re.sub(r"\ban? ", "", words) if kind == "shape" else words
