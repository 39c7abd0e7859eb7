"""Headlines for the verdicts that turn on how many values the open variables have."""

from collections.abc import Mapping, Sequence

from symident.conditions import Condition, assumptions
from symident.model.names import listing, quoted
from symident.results import Result

_MOST_DEMANDS = 3


def conditional(result: Result, subject: str) -> str:
    """Say what is assumed, what that demands of the state spaces, and what happens without it."""
    assumed = assumptions(result.typed_conditions)
    if len(assumed) > 1:
        holding = f"{len(assumed)} completeness conditions hold"
        nature, them = "They are assumptions", "them"
    else:
        holding = "a completeness condition holds"
        nature, them = "It is an assumption", "it"
    if demands := _demands(assumed):
        nature += f", and can hold only if {listing(demands, _MOST_DEMANDS)}"
    if result.fails_at:
        without = f"Without {them} the query can fail: it is not identified with "
        without += levels(result.fails_at)
        declared = result.model.get("variables", {})
        if any(name in declared for name in result.fails_at):
            without += ", where a level of a continuous variable is an interval"
    else:
        without = f"Whether the query fails without {them} was not shown"
    return f"Identified if {holding}: the data then determine {subject}. {nature}. {without}."


def dependent(result: Result, subject: str) -> str:
    """Say which numbers of levels identify a query, and which do not."""
    assert result.succeeds_at is not None
    success = f"at least locally identified with {levels(result.succeeds_at)}"
    if not result.fails_at:
        return f"Undecided: {subject} is {success}, but nothing is shown for other state spaces."
    return (
        f"Undecided: the answer depends on the state spaces, since {subject} is {success}; "
        f"but it is not identified with {levels(result.fails_at)}."
    )


def levels(counts: Mapping[str, int]) -> str:
    """Write numbers of levels, as in "2 levels for X and Y, 3 for Z"."""
    groups: dict[int, list[str]] = {}
    for name, count in counts.items():
        groups.setdefault(count, []).append(quoted(name))
    (first, names), *others = groups.items()
    parts = [f"{first} levels for {listing(names)}"]
    parts += [f"{count} for {listing(names)}" for count, names in others]
    return ", ".join(parts)


def _demands(conditions: Sequence[Condition]) -> list[str]:
    """A system needs as many equations as unknowns."""
    systems = list(dict.fromkeys((c.hidden, c.shadows) for c in conditions if c.hidden))
    demands = []
    for k, (hidden, shadows) in enumerate(systems):
        if (shadows, hidden) in systems[:k]:
            continue
        if (shadows, hidden) in systems:
            demands.append(f"{_block(hidden)} and {_block(shadows)} have equally many values")
        else:
            demands.append(f"{_block(shadows)} has at least as many values as {_block(hidden)}")
    return demands


def _block(names: Sequence[str]) -> str:
    written = [name if name.endswith("*") else quoted(name) for name in names]
    return written[0] if len(written) == 1 else f"({', '.join(written)})"
