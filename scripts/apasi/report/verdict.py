"""In words: what training changed, and what became of each of the paper's claims."""

from enum import Enum, auto

from apasi.records.files import Record
from apasi.report.estimates import OF_PHOTO, Estimate, Results, in_words


class Outcome(Enum):
    HOLDS = auto()
    PARTLY = auto()
    FAILS = auto()
    OPEN = auto()
    UNTESTED = auto()


# On the paper's model and data, and elsewhere.
WORDS = {
    Outcome.HOLDS: ("Reproduced", "Holds in this study"),
    Outcome.PARTLY: ("Reproduced where scored", "Holds where scored"),
    Outcome.FAILS: ("Not reproduced", "Does not hold in this study"),
    Outcome.OPEN: ("The data cannot decide",) * 2,
    Outcome.UNTESTED: ("Not tested",) * 2,
}
# A gain on the first metrics is suspect if one of these moves with it, in that direction.
GUARDS = {
    ("chair_s", "chair_i"): {
        "recall": (-1, "lower recall"),
        "length": (-1, "shorter answers"),
        "repetition": (1, "more repetition"),
    },
    ("amber_chair",): {"cover": (-1, "lower AMBER Cover")},
}


def direction(difference: Estimate) -> int:
    """1 or -1 if its interval lies on that side of zero, or else 0."""
    low, high = difference.bounds or (0, 0)
    return (low > 0) - (high < 0)


def described(label: str, difference: Estimate, digits: int = 1) -> str:
    return " ".join([label, *in_words(difference, True, digits)]).strip()


def warnings(row: Record | None, columns: list[Record], results: Results) -> list[str]:
    found = []
    for names, guards in GUARDS.items():
        changes = [(c, results.change(row, c)) for c in columns if c["name"] in names]
        if gains := [column for column, change in changes if change and change.value < 0]:
            moves = {name: results.change(row, gains[0] | {"metric": name}) for name in guards}
            costs = [
                described(f"{words}:", move)
                for name, (sign, words) in guards.items()
                if (move := moves[name]) and direction(move) == sign
            ]
            if costs:
                found.append(f"Its lower {gains[0]['label']} comes with {'; '.join(costs)}.")
    return found


def of_run(row: Record, columns: list[Record], results: Results) -> Record:
    """Its last model against its untuned one."""
    sides: Record = {"Better": [], "Worse": [], "No clear change": []}
    for column in columns:
        if (
            "/" not in column["metric"]
            and not column.get("neutral")
            and (change := results.change(row, column))
            and change.bounds
        ):
            side = direction(change) * (-1 if column["lower"] else 1)
            name = {1: "Better", -1: "Worse", 0: "No clear change"}[side]
            sides[name].append(described(column["label"], change))
    return {
        "sides": {k: v for k, v in sides.items() if v},
        "warnings": warnings(row, columns, results),
    }


def of_claim(claim: Record, target: Record, results: Results) -> Record:
    rows, is_alike = target["rows"], "alike" in claim
    claimed: list[str] = claim.get("in") or target["asked"]
    # Where a table falls back on CHAIR, that is shown, and decides nothing.
    columns = [c for c in target["columns"] if c["name"] in claim.get("in", [c["name"]])]
    pairs, outcomes, evidence = claim["alike" if is_alike else "better"], [], []
    for labels in pairs:
        first, second = (rows.get(label) for label in labels)
        if not (first and second):
            evidence.append(f"{' minus '.join(labels)}: not run.")
            continue
        parts, others = [], _other_differences(first, second)
        for column in columns:
            a, b = (results.of(row, column, rows) for row in (first, second))
            if isinstance(a, str) or isinstance(b, str):
                parts.append(f"{column['label']} {a if isinstance(a, str) else b}")
                continue
            figures = [row["paper"].get(column["name"]) for row in (first, second)]
            counts = column["own"] and None not in figures and not target["caveat"]
            paper = figures[0] - figures[1] if counts else None
            words = described(column["label"], difference := a.minus(b), column.get("digits", 1))
            parts.append(words + (f", in the paper {paper:+z.1f}" if paper is not None else ""))
            if column["name"] in claimed:
                size = None if column.get("judged") else paper  # another judge has another scale
                found = _outcome(difference, column["lower"], size, is_alike)
                outcomes.append(Outcome.OPEN if others else found)
        line = f"{' minus '.join(labels)}: {'; '.join(parts) or 'not scored in this study'}."
        evidence.append(
            line + f" But these runs also differ in {', '.join(others)}." * bool(others)
        )
    compared = [row for labels in pairs for row in map(rows.get, labels) if row]
    if target["kind"] in OF_PHOTO and any(row["seeds"] > 1 for row in compared):
        evidence.append("This is of the first seed only.")
    outcome = _together(outcomes, len(pairs) * len(claimed))
    words_for_it = WORDS[outcome][not all(row["comparable"] for row in compared)]
    return {
        "says": claim["says"],
        "outcome": outcome,
        "verdict": words_for_it,
        "evidence": evidence,
    }


def _other_differences(first: Record, second: Record) -> list[str]:
    """Settings in which one of them departs from the paper, and the other does not do the same."""
    ours = [{(d["key"], str(d["ours"])) for d in row["departures"]} for row in (first, second)]
    return sorted({key for key, _ in ours[0] ^ ours[1]})


def _together(outcomes: list[Outcome], claimed: int) -> Outcome:
    if not outcomes:
        return Outcome.UNTESTED
    for worst in (Outcome.FAILS, Outcome.OPEN):
        if worst in outcomes:
            return worst
    return Outcome.HOLDS if len(outcomes) == claimed else Outcome.PARTLY


def _outcome(
    difference: Estimate, is_lower_better: bool, paper: float | None, alike: bool
) -> Outcome:
    """An interval cannot show that two are alike, but it can rule out the paper's difference."""
    side, better = direction(difference), -1 if is_lower_better else 1
    if alike:
        return Outcome.FAILS if side else Outcome.OPEN
    if side:
        return Outcome.HOLDS if side == better else Outcome.FAILS
    if paper is not None and (bounds := difference.bounds) and not bounds[0] <= paper <= bounds[1]:
        return Outcome.FAILS
    return Outcome.OPEN
