"""The `edit` stage: a description becomes a list of confirmed objects, and prose about those."""

from apasi.check.edits import LIST_END, repeats, without
from apasi.check.outcome import CHECKED, CUT
from apasi.inject.outcome import Discard, as_record, write_kept
from apasi.records.files import Record, read_json, stream_jsonl
from apasi.records.spec import Spec
from apasi.text.sentences import whole_part

MOST_LISTED = 20


def write_checklists(spec: Spec) -> None:
    folder, heading = spec.path("check"), spec.settings["heading"]
    median = read_json(folder / CUT)["median"]
    both = zip(stream_jsonl(folder / CHECKED), stream_jsonl(spec.path("rehearsed")), strict=True)
    records = (as_record(one["id"], checklist(one, other, median, heading)) for one, other in both)

    def refusal(discarded: list[Record]) -> str:
        return (
            f"The model confirmed no object in any of the {len(discarded)} descriptions in "
            f"{folder / CHECKED}. Choose an `objects.vocabulary` that covers these photos."
        )

    write_kept("checklists", records, spec.folder, refusal)


def checklist(checked: Record, rehearsed: Record, median: float, heading: str) -> Record | Discard:
    """An object of the description alone needs the `median` score, since prose also names things
    in passing: animals face "the camera"."""
    confirmed = [name for name in checked["named"] if not name["denied"]]
    listed: dict[str, str] = {}
    for name in confirmed:
        if (name.get("glanced") or name["score"] >= median) and len(listed) < MOST_LISTED:
            listed.setdefault(name["object"], name["word"])
    if not listed:
        return Discard.NOTHING_CONFIRMED
    top, items = heading, []
    for word in [*(f"{word}," for word in listed.values()), LIST_END]:
        items.append([len(top) + 1, len(top) + 1 + len(word)])
        top += f" {word}"
    top += "\n\n"

    original, finished = checked["original"], checked["finished"]
    unlisted = [n["spans"] for n in checked["named"] if n["denied"] or n["object"] not in listed]
    faults = [spans for spans in unlisted + repeats(original) if spans]
    prose = without(whole_part(original, finished), True, [s for spans in faults for s in spans])
    return {key: checked[key] for key in ("id", "image", "prompt")} | {
        "text": (top + prose).rstrip(),
        "finished": finished and bool(prose),
        "items": items,
        "original": top + original,
        # Once a fault has begun, what follows from it is no new fault.
        "discouraged": sorted([len(top) + at for at in spans[0]] for spans in faults),
        "rehearsed": {key: rehearsed[key] for key in ("prompt", "text", "finished")},
    }
