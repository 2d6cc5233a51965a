"""What every source of triples gives."""

from apasi.records.files import Record

TRAIN, TEST = SIDES = ("train", "test")
OPEN, YES_NO = "open", "yes-no"

Sides = dict[str, list[Record]]


def triple(name: str, photo: str, kind: str, question: str, answer: str, form: str) -> Record:
    """A yes-or-no question can share its name with the open one that it rephrases."""
    identity = name if form == OPEN else f"{name}/{form}"
    return {
        "id": identity,
        "photo": photo,
        "type": kind,
        "question": question,
        "answer": answer,
        "form": form,
    }
