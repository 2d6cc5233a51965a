"""Anchors, and for each the place in an answer where other words would contradict it."""

import re
from typing import NamedTuple

from apasi.gvf.counting import verb
from apasi.records.files import Record
from apasi.text.claims.attributes import Attributes, Colours
from apasi.text.claims.choices import Choices, wordings
from apasi.text.claims.counts import Counts
from apasi.text.claims.existence import ABSENT, Existence
from apasi.text.claims.facts import Fact, Reading, Rule
from apasi.text.claims.lexicons import Lexicon
from apasi.text.claims.literals import Literals
from apasi.text.claims.locations import ORDINALS, Locations
from apasi.text.claims.nouns import head, indefinite, is_plural, singular, split_phrase
from apasi.text.claims.numbers import written
from apasi.text.claims.pairs import Pairs
from apasi.text.claims.polar import NO, YES
from apasi.text.claims.tags import tag_name
from apasi.text.claims.wording import before, lowered
from apasi.text.grammar import regular_plural
from apasi.text.sentences import Span

ELSEWHERE = {
    **{"left": ["right"], "right": ["left"], "center": ["left", "right"]},
    **{"top": ["bottom"], "bottom": ["top"]},
}
_USUAL_COUNTS = range(13)
_NEAR_COUNTS = range(-5, 6)
_VERB_OF_COUNT = re.compile(r"(?<=\bthere )(?:is|are) (only )?$")


class Place(NamedTuple):
    span: Span
    true: list[str]
    false: list[str] | None  # None where every other text contradicts


def anchors(kind: str, rule: Rule, reference: Reading) -> list[str]:
    found = []
    for fact in reference.required:
        name = tag_name(kind)
        if isinstance(rule, Existence) and rule.subject:
            name += "." + "_".join(map(singular, split_phrase(rule.subject)[0].split()))
        elif isinstance(rule, Locations) and rule.things > 1:
            name += "." + fact.about[0]
        found.append(f"[FACT: {name}={'|'.join(fact.values)}]".upper())
    return found


def claims(kind: str, rule: Rule, reference: Reading, text: str, offset: int = 0) -> list[Record]:
    """Of a `text` that agrees with the reference, and starts at `offset` in its answer."""
    said = rule.read(text)
    places = [_place(rule, reference, fact, text) for fact in said.required] if said else []
    records = [_record(kind, place, text, offset) for place in places]
    return [record for record in records if record["false"] != []]


def polar_claim(kind: str, answer: str, is_yes: bool) -> Record:
    said, other = (YES, NO) if is_yes else (NO, YES)
    return _record(kind, Place(Span(0, len(said)), [], [other]), answer, 0)


def _record(kind: str, place: Place, text: str, offset: int) -> Record:
    start, end = place.span
    said = text[start:end]

    def cased(words: list[str]) -> list[str]:
        if place.false is not None and said.isupper() and len(said) > 1:
            words = [word.upper() for word in words]
        elif place.false is not None and said[0].isupper():
            words = [word[0].upper() + word[1:] for word in words]
        return [word for word in dict.fromkeys(words) if word != said]

    false = None if place.false is None else cased(place.false)
    where = {"type": kind, "start": offset + start, "end": offset + end}
    return where | {"true": cased(place.true), "false": false}


def _place(rule: Rule, reference: Reading, fact: Fact, text: str) -> Place:
    as_written = text[fact.span.start : fact.span.end]
    said = lowered(as_written)
    match rule:
        case Counts():
            return _count(reference, fact, lowered(text))
        case Existence():
            return _existence(rule, fact, lowered(text))
        case Attributes():
            return _attribute(rule, reference, fact, said)
        case Choices():
            true = [choice for choice in rule.choices if choice in reference.accepted]
            false = [choice for choice in rule.choices if choice not in true]
            return Place(fact.span, _wordings(rule, true), _wordings(rule, false))
        case Pairs():
            return _pair(rule, fact, said)
        case Locations():
            return _location(reference, fact, said)
        case Literals():
            cases = [as_written.upper(), as_written.lower(), as_written.title()]
            return Place(fact.span, cases + [value.upper() for value in fact.values[1:]], None)
    # A sentence that only implies yes or no has no one place for it.
    return Place(fact.span, [], {YES: [NO], NO: [YES]}.get(said, []))


def _count(reference: Reading, fact: Fact, text: str) -> Place:
    """The place takes in the verb, since "There is" already says one."""
    true = sorted(map(int, reference.accepted))
    near = {count + step for count in true for step in _NEAR_COUNTS if count + step >= 0}
    false = sorted(near.union(_USUAL_COUNTS).difference(true))
    start, end = fact.span
    if text[start:end] in ("a", "an", "any"):  # they read as numbers only in their own sentence
        return Place(fact.span, [], [])
    lead = _VERB_OF_COUNT.search(before(text, start))

    def spelt(count: int) -> list[str]:
        words = [written(count), str(count), *["no", "none"] * (count == 0)]
        only = "only " * bool(lead and lead[1] and count)
        return [f"{verb(count)} {only}{word}" if lead else word for word in words]

    span = Span(start - len(lead[0]), end) if lead else fact.span
    return Place(span, *([word for n in counts for word in spelt(n)] for counts in (true, false)))


def _existence(rule: Existence, fact: Fact, text: str) -> Place:
    said, lead = text[fact.span.start : fact.span.end], before(text, fact.span.start)
    if fact.values != (ABSENT,):
        if re.search(r"\bthere(?:'s| is| are| \w+ to be) +(?:only )?$", lead):
            return Place(fact.span, ["one"] * (said in ("a", "an")), ["no"])
        # A description takes the object for granted from its first word on.
        return Place(fact.span, [], ["there is no", "there are no"])
    if said == "not visible":
        return Place(fact.span, ["not present"], ["visible"])
    if said == "no" and lead.endswith(" are "):
        return Place(fact.span, [], ["two", "three", "four", "some", "several", "many"])
    if said == "no" and lead.strip():
        return Place(fact.span, [], ["a", "an", "one", "some"])
    there = "there are " if is_plural(rule.subject) else "there is "
    return Place(fact.span, [], [there + indefinite(rule.subject)] if rule.subject else [])


def _attribute(rule: Attributes, reference: Reading, fact: Fact, said: str) -> Place:
    """Another fact of the list is neither true nor false here, since any order is right."""
    lexicon, value = rule.lexicon, fact.values[0]
    true = next(one.values for one in reference.required if value in one.values)
    false = lexicon.contradicting(reference.accepted)
    if isinstance(rule, Colours):
        return Place(fact.span, list(true), false + ["grey"] * ("gray" in false))
    return Place(fact.span, *(_like(said, lexicon, list(names)) for names in (true, false)))


def _like(said: str, lexicon: Lexicon, values: list[str]) -> list[str]:
    """Shapes as nouns, plurals or adjectives, whichever `said` is."""
    names = lexicon.names[lexicon.values[said]]
    if said not in names:
        return [regular_plural(value) for value in values]
    is_adjective = said == "round" or (said != names[0] and said == names[1])
    return [lexicon.names[value][is_adjective] for value in values]


def _wordings(rule: Choices, choices: list[str]) -> list[str]:
    others = set(rule.choices) - set(choices)
    return [word for choice in choices for word in wordings(choice) if word not in others]


def _pair(rule: Pairs, fact: Fact, said: str) -> Place:
    """The name at the place is the loser's in "The square is smaller"."""
    contest = rule.contest
    if fact.values[0] not in contest.names:
        return Place(fact.span, [], [f"the {name}" for name in contest.names])

    def things(words: str) -> set[int]:
        return {mention.thing for mention in contest.mentions(words)}

    forms = [form for name in contest.names for form in (name, head(name)) if things(form)]
    true = [form for form in forms if things(form) == things(said)]
    return Place(fact.span, true, [form for form in forms if not things(form) & things(said)])


def _location(reference: Reading, fact: Fact, said: str) -> Place:
    if said in ORDINALS:
        return Place(fact.span, [], [one for one in ORDINALS[:6] if one != said])
    accepted = {v for one in reference.facts if one.about == fact.about for v in one.values}
    false = [side for side in ELSEWHERE[fact.values[0]] if side not in accepted]
    true = ["center", "middle"] * (fact.values[0] == "center")
    return Place(fact.span, true, [side + "most" * said.endswith("most") for side in false])
