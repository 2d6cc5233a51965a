"""A sentence for the model to finish, without the image, and where it ends."""

import re
from dataclasses import dataclass

from apasi.text.sentences import closed, first_sentence_end


@dataclass(frozen=True)
class Opening:
    prompt: str
    context: str  # the answer before it, earlier replacements included
    lead: str  # the filled template; empty without a guide

    @property
    def start(self) -> str:
        """What the model continues. A space belongs to the token that follows it."""
        return (self.context + self.lead).rstrip(" ")

    def is_complete(self, completion: str) -> bool:
        return first_sentence_end(self._text(completion), len(self.lead)) is not None

    def whole_lead(self, completion: str) -> str:
        """The lead to the end of its last word: "There is a car" can go on as "carpet"."""
        return self.lead + re.split(r"\W", completion)[0]

    def sentence(self, completion: str) -> str:
        text = self._text(completion)
        return closed(text[: first_sentence_end(text, len(self.lead))])

    def _text(self, completion: str) -> str:
        return (self.lead + completion).lstrip()


class ReleasedOpening(Opening):
    """Any full stop ends it, and a space always follows the lead."""

    def is_complete(self, completion: str) -> bool:
        return "." in completion

    def whole_lead(self, completion: str) -> str:
        return self.lead

    def sentence(self, completion: str) -> str:
        return f"{self.lead} {completion.partition('.')[0].strip()}".strip() + "."
