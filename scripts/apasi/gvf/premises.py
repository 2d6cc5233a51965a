"""An open question as two yes/no ones: with a false premise, and with a true one.

One template gives both, so that the wording never tells which is which.
"""

import re
import string
from collections.abc import Callable, Sequence
from random import Random
from typing import NamedTuple

from apasi.gvf.counting import counted, verb
from apasi.gvf.places import ELSEWHERE
from apasi.text.claims.attributes import Attributes, Colours
from apasi.text.claims.choices import Choices
from apasi.text.claims.counts import Counts
from apasi.text.claims.existence import PRESENT, Existence
from apasi.text.claims.facts import Reading, Rule
from apasi.text.claims.literals import Literals
from apasi.text.claims.locations import ORDINALS, SUPERLATIVE, Locations
from apasi.text.claims.nouns import indefinite, is_plural
from apasi.text.claims.numbers import written
from apasi.text.claims.pairs import Pairs
from apasi.text.claims.polar import NO, YES, Polar
from apasi.text.claims.tags import PROPOSAL
from apasi.text.claims.wording import IN_PICTURE, lowered

Draw = Callable[[Sequence[str]], str]

_END = rf"(?:{IN_PICTURE})?(?:[,.?]|$)"
_HAS_ATTRIBUTE = re.compile(
    r"(?:(?:colou?r|shape)s? (?:of|on)|^what (?:colou?r|shape) (?:is|are))"
    rf" ([^,.?]{{1,150}}?){_END}"
)
_TURNS = re.compile(r"(?:way|direction) does ([^?]{1,200}) (point|face)\?")
_IS_TURNED = re.compile(
    r"(?:way|direction) (?:is|are) ([^?]{1,200}) (facing|pointing)\?"
    r"|in which (.{1,200}) (?:is|are) (facing|pointing)\b"
)
_IS_READ = re.compile(r"^read (?:only )?(the [^.?]{1,150})\.?$")
_IS_LOCATED = re.compile(
    rf"locate (the [^?]{{1,80}}? with the (?:second )?{SUPERLATIVE})"
    rf"(?: and the second \w+)?( \w+){_END}"
    rf"|(?:^where is|locate(?= the (?:two )?{SUPERLATIVE} (?!and))) ([^?]{{1,150}}?){_END}"
)
_PREDICATE = re.compile(r"(?:\w+ )??(?:is|are|looks|appears) (.+)")
_COMPARATIVE = re.compile(r"\b(?!under|over|center|corner)(?:\w+er|more|less)\b")
_HEADING = re.compile(r"\b(?:left|right|up|down|toward|away)")
_LETTERS = ["aeiou", "bcdfghjklmnpqrstvwxyz", string.digits]


class Premise(NamedTuple):
    question: str
    fact: str  # what follows "Yes, " or "No, "; empty where the word says it all


class Premises(NamedTuple):
    false: Premise
    true: Premise


def premises(rule: Rule, reference: Reading, answer: str, known: set[str], rng: Random) -> Premises:
    """`known` are the values that are true of some triple of this type."""

    def draw(wrong: Sequence[str]) -> str:
        # A value that is never true would give the label away.
        return rng.choice([value for value in wrong if value in known] or wrong)

    value = reference.required[0].values[0]
    match rule:
        case Counts():
            return _count(rule.question, sorted(map(int, reference.accepted)), draw)
        case Existence():
            return _existence(rule.subject or "such object", value == PRESENT)
        case Attributes():
            return _attribute(rule, reference, draw, rng)
        case Choices():
            wrong = [choice for choice in rule.choices if choice not in reference.accepted]
            # People accept a direction's neighbours too often for those to be safely false.
            near = set(_HEADING.findall(" ".join(reference.accepted)))
            far = [choice for choice in wrong if near.isdisjoint(_HEADING.findall(choice))]
            return _choice(rule.stem, draw(far or wrong or ["none of these"]), value)
        case Literals():
            start, end = reference.facts[0].span
            text = answer[start:end] if lowered(answer[start:end]) == value else value
            return _literal(rule.question, text, reference.accepted, draw)
        case Pairs():
            return _pair(rule, value, rng)
        case Locations():
            return _location(rule, reference, draw)
    assert isinstance(rule, Polar)
    return _polar(rule, value == YES)


def _both(ask: Callable[[str], str], wrong: str, right: str, fact: str) -> Premises:
    return Premises(Premise(ask(wrong), fact), Premise(ask(right), fact))


def _proposing(question: str) -> Callable[[str], str]:
    return lambda value: PROPOSAL.format(question=question.strip(), value=value)


def _be(subject: str) -> tuple[str, str]:
    """How a question about it starts, and how the answer does."""
    return ("Are", "they are") if is_plural(subject) else ("Is", "it is")


def _as_asked(question: str, found: re.Match[str], group: int) -> str:
    """With the capitals that the question had before it was lowered."""
    return question.strip()[found.start(group) : found.end(group)]


def _count(question: str, counts: list[int], draw: Draw) -> Premises:
    near = [counts[0] - 2, counts[0] - 1, counts[-1] + 1, counts[-1] + 2]
    right, wrong = counts[0], int(draw([str(count) for count in near if count >= 0]))
    things = counted(question)

    def ask(count: int) -> str:
        if not things:
            return _proposing(question)(str(count))
        there = f"{verb(count).capitalize()} there exactly {written(count)}"
        return f"{there} {things.named(count)}?{things.more}"

    def fact(only: bool) -> str:
        return f"there {verb(right)} {'only ' * only + written(right) if right else 'none'}."

    return Premises(Premise(ask(wrong), fact(right < wrong)), Premise(ask(right), fact(False)))


def _existence(subject: str, is_present: bool) -> Premises:
    """The triple fixes what is there, so one of the two asks whether it is not."""
    be = "are" if is_plural(subject) else "is"
    there = f"{be.capitalize()} there {indefinite(subject)} in the picture?"
    not_there = f"Is it true that there {be} no {subject} in the picture?"
    if is_present:
        return _both(str, not_there, there, f"there {be} {indefinite(subject)}.")
    return _both(str, there, not_there, f"there {be} no {subject}.")


def _attribute(rule: Attributes, reference: Reading, draw: Draw, rng: Random) -> Premises:
    """Of a list, one item is changed."""
    right = [fact.values[0] for fact in reference.required]
    unnamed = [value for value in rule.lexicon.names if value not in reference.accepted]
    wrong = right.copy()
    contradicting = rule.lexicon.contradicting(reference.accepted)
    wrong[rng.randrange(len(wrong))] = draw(contradicting or unnamed or ["invisible"])
    found = _HAS_ATTRIBUTE.search(lowered(rule.question).strip())
    subject = _as_asked(rule.question, found, 1) if found else ""
    opening, it_is = _be(subject)

    def listed(values: list[str]) -> str:
        if not isinstance(rule, Colours) and is_plural(subject):
            values = [rule.lexicon.names[value][1] for value in values]
        elif not isinstance(rule, Colours):
            values = [value if value == "round" else indefinite(value) for value in values]
        return " and ".join(filter(None, [", ".join(values[:-1]), values[-1]]))

    ask = (lambda value: f"{opening} {subject} {value}?") if found else _proposing(rule.question)
    return _both(ask, listed(wrong), listed(right), f"{it_is} {listed(right)}.")


def _choice(stem: str, wrong: str, right: str) -> Premises:
    if found := _TURNS.search(lowered(stem)):
        opening, fact = f"Does {_as_asked(stem, found, 1)} {found[2]}", f"it {found[2]}s"
    elif found := _IS_TURNED.search(lowered(stem)):
        subject, turned = _as_asked(stem, found, 1 if found[1] else 3), found[2] or found[4]
        opening, fact = f"{_be(subject)[0]} {subject} {turned}", f"{_be(subject)[1]} {turned}"
    else:
        return _both(_proposing(stem), wrong, right, f"it is {right}.")
    return _both(lambda value: f"{opening} {value}?", wrong, right, f"{fact} {right}.")


def _literal(question: str, text: str, accepted: set[str], draw: Draw) -> Premises:
    said = lowered(text)
    changed = [
        said[:index] + other + said[index + 1 :]
        for index, letter in enumerate(said)
        for letters in _LETTERS
        if letter in letters
        for other in letters
    ]
    wrong = draw([one for one in changed if one not in accepted] or [said + said[-1]])
    # The same capitals, or they would tell the two apart.
    wrong = "".join(
        new.upper() if old.isupper() else new
        for new, old in zip(wrong, text + text[-1], strict=False)
    )
    if not (found := _IS_READ.search(lowered(question).strip())):
        return _both(_proposing(question), wrong, text, f'it reads "{text}".')
    subject = _as_asked(question, found, 1).replace(" verbatim", "")
    opening = f"{_be(subject.replace(' located', ''))[0]} {subject} spelled"
    return _both(lambda value: f'{opening} "{value}"?', wrong, text, f'it reads "{text}".')


def _pair(rule: Pairs, right: str, rng: Random) -> Premises:
    names = rule.contest.names
    wrong = rng.choice([name for name in names if name != right] or ["neither"])
    found = _PREDICATE.fullmatch(re.sub(IN_PICTURE, "", rule.asked))
    if right not in names:
        return _both(_proposing(rule.question), f"the {wrong}", right, f"{right}.")
    if not found:
        return _both(_proposing(rule.question), f"the {wrong}", f"the {right}", f"the {right}.")
    predicate = found[1]

    def ask(name: str) -> str:
        other = wrong if name == right else right
        than = f" than the {other}" if _COMPARATIVE.search(predicate) else ""
        return f"{_be(name)[0]} the {name} {predicate}{than}?"

    short = f" {predicate}" if predicate.count(" ") < 2 else ""
    return _both(ask, wrong, right, f"the {right} {_be(right)[0].lower()}{short}.")


def _location(rule: Locations, reference: Reading, draw: Draw) -> Premises:
    fact = min(reference.facts, key=lambda fact: fact.about)
    right = fact.values[0]
    ordinal, _, side = right.partition(" ")
    if side:
        near = ORDINALS[1 : ORDINALS.index(ordinal) + 3]
        others = [f"{other} {side}" for other in near if other != ordinal]
    else:
        others = ELSEWHERE[right]
    taken = reference.accepted if rule.unranked else set(fact.values)
    wrong = draw([other for other in others if other not in taken] or ["center"])

    def where(value: str) -> str:
        word = {"left": "on", "right": "on", "top": "at", "bottom": "at"}.get(value, "in")
        return value if " " in value else f"{word} the {value}"

    found = _IS_LOCATED.search(lowered(rule.question).strip())
    subject = "".join(filter(None, found.groups())) if found else ""
    subject = f"one of {subject}" if rule.unranked else subject
    ask = (lambda value: f"Is {subject} {value}?") if found else _proposing(rule.question)
    one = "one" if rule.unranked else "it"
    return _both(ask, where(wrong), where(right), f"{one} is {where(right)}.")


def _polar(rule: Polar, is_so: bool) -> Premises:
    """By denial, not by the opposite: what is not above a thing need not be below it."""
    if not (parts := rule.comparison):
        right, wrong = (YES, NO) if is_so else (NO, YES)
        return _both(_proposing(rule.question), wrong, right, "")
    denial = f"is it true that {parts['subject']} {parts['verb']} not {parts['relation']}"
    lead = rule.question[: lowered(rule.question).index(rule.clause)]
    plain = f"{lead}{rule.clause}?"
    denied = f"{lead}{denial} {parts['object']}?"
    wrong, right = (denied, plain) if is_so else (plain, denied)
    fact = f"{'it is' if parts['verb'] == 'is' else 'they are'}{'' if is_so else ' not'}."
    return _both(lambda asked: asked.strip()[0].upper() + asked.strip()[1:], wrong, right, fact)
