"""Builds `rejected`. An answer's replacements depend on each other, but answers do not: so every
answer's first replacement is completed in one wave, then every second, and so on."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from apasi.inject.choices import Choice, Chooser, Discard
from apasi.inject.templates import fill
from apasi.records.draws import generator
from apasi.records.files import Record
from apasi.text.objects import Mention
from apasi.text.sentences import closed, first_sentence_end, whole_part


@dataclass(frozen=True)
class Opening:
    """A sentence for the model to finish, without the image."""

    prompt: str
    context: str  # the answer before it, earlier replacements included
    lead: str  # the filled template

    def is_complete(self, completion: str) -> bool:
        return first_sentence_end(self.lead + completion, len(self.lead)) is not None

    def whole_lead(self, completion: str) -> str:
        """The lead to the end of its last word: "There is a car" can go on as "carpet"."""
        return self.lead + re.split(r"\W", completion)[0]

    def sentence(self, completion: str) -> str:
        text = self.lead + completion
        return closed(text[: first_sentence_end(text, len(self.lead))])


Completer = Callable[[list[Opening]], list[str]]


@dataclass
class _Draft:
    description: Record
    chosen: str
    choices: list[Choice]
    rejected: str = ""  # up to the end of the last replacement
    copied: int = 0  # how much of `chosen` that covers
    injections: list[Record] = field(default_factory=list)

    @property
    def next(self) -> Choice:
        return self.choices[len(self.injections)]

    def opening(self, grammar: bool) -> Opening:
        choice = self.next
        context = self.rejected + self.chosen[self.copied : choice.span.start]
        lead = fill(choice.template, choice.guide, grammar)
        return Opening(self.description["prompt"], context, lead)

    def add(self, opening: Opening, completion: str) -> None:
        choice, sentence = self.next, opening.sentence(completion)
        self.rejected, self.copied = opening.context + sentence, choice.span.end
        spans = {
            "chosen_span": list(choice.span),
            "rejected_span": [len(opening.context), len(self.rejected)],
        }
        facts = {key: value for key, value in vars(choice).items() if key != "span"}
        self.injections.append(facts | {"replacement": sentence} | spans)

    def pair(self) -> Record:
        return {key: self.description[key] for key in ("id", "image", "prompt")} | {
            "chosen": self.chosen,
            "rejected": self.rejected + self.chosen[self.copied :],
            "finished": self.description["finished"],
            "injections": self.injections,
        }


def make_pairs(
    descriptions: list[Record],
    mentions: dict[str, list[Mention]],
    graph: Record,
    settings: Record,
    complete: Completer,
) -> list[Record]:
    """One record for each description, in order: its pair, or why it was `discarded`."""
    chooser = Chooser(graph, settings["rate"], settings["neighbours"])
    outcomes: dict[str, Record] = {}
    wave: list[_Draft] = []
    for description in descriptions:
        sample, text, finished = description["id"], description["text"], description["finished"]
        rng = generator("inject", settings["seed"], settings["iteration"], sample)
        choices = chooser.choose(text, finished, mentions[sample], rng)
        if isinstance(choices, Discard):
            outcomes[sample] = {"id": sample, "discarded": choices}
        else:
            wave.append(_Draft(description, whole_part(text, finished), choices))

    while wave:
        openings = [draft.opening(settings["grammar"]) for draft in wave]
        for draft, opening, completion in zip(wave, openings, complete(openings), strict=True):
            sample = draft.description["id"]
            if draft.next.object not in chooser.search.named_in(opening.whole_lead(completion)):
                outcomes[sample] = {"id": sample, "discarded": Discard.GUIDE_LOST}
                continue
            draft.add(opening, completion)
            if len(draft.injections) == len(draft.choices):
                outcomes[sample] = draft.pair()
        wave = [draft for draft in wave if draft.description["id"] not in outcomes]
    return [outcomes[description["id"]] for description in descriptions]
