"""In words: what training changed, and what became of each of the paper's claims."""

from enum import Enum, auto

from apasi.records.files import Record
from apasi.report.estimates import Estimate, Results, in_words


class Outcome(Enum):
    HOLDS = auto()
    FAILS = auto()
    OPEN = auto()
    UNTESTED = auto()


# On the paper's model and data, and elsewhere.
WORDS = {
    Outcome.HOLDS: ("Reproduced", "Holds in this study"),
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
    columns = [c for c in target["columns"] if c["name"] in claim.get("in", [c["name"]])]
    outcomes, evidence, is_comparable = [], [], True
    for first, second in claim["alike" if is_alike else "better"]:
        parts = []
        for column in columns if first in rows and second in rows else []:
            a, b = (results.of(rows[label], column, rows) for label in (first, second))
            if isinstance(a, str) or isinstance(b, str):
                parts.append(f"{column['label']} {a if isinstance(a, str) else b}")
                continue
            is_comparable &= rows[first]["comparable"] and rows[second]["comparable"]
            figures = [rows[label]["paper"].get(column["name"]) for label in (first, second)]
            paper = figures[0] - figures[1] if column["own"] and None not in figures else None
            size = None if column.get("judged") else paper  # another judge has another scale
            outcomes.append(_outcome(difference := a.minus(b), column["lower"], size, is_alike))
            words = described(column["label"], difference, column.get("digits", 1))
            parts.append(words + (f", in the paper {paper:+z.1f}" if paper is not None else ""))
        evidence.append(
            f"{first} minus {second}: {'; '.join(parts) or 'not scored in this study'}."
        )
    if Outcome.FAILS in outcomes or not outcomes:
        outcome = Outcome.FAILS if outcomes else Outcome.UNTESTED
    else:
        outcome = Outcome.OPEN if Outcome.OPEN in outcomes else Outcome.HOLDS
    return {
        "says": claim["says"],
        "outcome": outcome,
        "verdict": WORDS[outcome][not is_comparable],
        "evidence": evidence,
    }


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
