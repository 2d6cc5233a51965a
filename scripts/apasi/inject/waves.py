"""Builds `rejected`. An answer's replacements depend on each other, but answers do not: so every
answer's first replacement is completed in one wave, then every second, and so on."""

from collections.abc import Callable
from dataclasses import dataclass, field

from apasi.inject.choices import Choice, Chooser
from apasi.inject.conventions import CONVENTIONS, Paper
from apasi.inject.openings import Opening
from apasi.inject.outcome import Discard, as_record
from apasi.inject.templates import fill
from apasi.records.draws import generator
from apasi.records.files import Record
from apasi.text.objects import Mention

Completer = Callable[[list[Opening]], list[str]]


@dataclass
class _Draft:
    conventions: Paper
    pair: Record
    choices: list[Choice]
    rejected: str = ""  # up to the end of the last replacement
    copied: int = 0  # how much of `chosen` that covers
    injections: list[Record] = field(default_factory=list)

    @property
    def next(self) -> Choice:
        return self.choices[len(self.injections)]

    def opening(self, grammar: bool) -> Opening:
        choice = self.next
        kept = self.pair["chosen"][self.copied : choice.span.start]
        context = self.conventions.joined(self.rejected, kept, is_end=False)
        lead = (
            fill(choice.template, choice.guide, grammar) if choice.template and choice.guide else ""
        )
        return self.conventions.opening(self.pair["prompt"], context, lead)

    def add(self, opening: Opening, completion: str) -> Record | Discard | None:
        """The outcome, once there is one."""
        choice, sentence = self.next, opening.sentence(completion)
        search = self.conventions.search
        if choice.object and choice.object not in search.named_in(opening.whole_lead(completion)):
            return Discard.GUIDE_LOST
        if not any(map(str.isalpha, sentence)):
            return Discard.NO_COMPLETION
        self.rejected, self.copied = opening.context + sentence, choice.span.end
        spans = {
            "chosen_span": list(choice.span),
            "rejected_span": [len(opening.context), len(self.rejected)],
        }
        facts = {key: value for key, value in vars(choice).items() if key != "span"}
        self.injections.append(facts | {"replacement": sentence} | spans)
        return self._whole() if len(self.injections) == len(self.choices) else None

    def _whole(self) -> Record | Discard:
        chosen = self.pair["chosen"]
        rejected = self.conventions.joined(self.rejected, chosen[self.copied :], is_end=True)
        if rejected == chosen:
            return Discard.UNCHANGED
        return self.pair | {"rejected": rejected, "injections": self.injections}


def make_pairs(
    descriptions: list[Record],
    mentions: dict[str, list[Mention]],
    graph: Record,
    settings: Record,
    complete: Completer,
) -> list[Record]:
    """One record for each description, in order: its pair, or why it was `discarded`."""
    conventions = CONVENTIONS[settings["follow"]](graph)
    chooser = Chooser(conventions, settings)
    outcomes: dict[str, Record | Discard] = {}
    wave: list[_Draft] = []
    for description in descriptions:
        sample = description["id"]
        rng = generator("inject", settings["seed"], settings["iteration"], sample)
        choices = chooser.choose(description, mentions[sample], rng)
        if isinstance(choices, Discard):
            outcomes[sample] = choices
        else:
            wave.append(_Draft(conventions, conventions.pair(description), choices))

    while wave:
        openings = [draft.opening(settings["grammar"]) for draft in wave]
        for draft, opening, completion in zip(wave, openings, complete(openings), strict=True):
            if outcome := draft.add(opening, completion):
                outcomes[draft.pair["id"]] = outcome
        wave = [draft for draft in wave if draft.pair["id"] not in outcomes]
    return [as_record(one["id"], outcomes[one["id"]]) for one in descriptions]
