"""The table of verdicts by numbers of levels, and the inequalities that sum it up."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral

from symident import budget
from symident.errors import InputError, LimitError
from symident.model.levels import MAX_LEVELS, items, with_levels
from symident.model.names import clean, listing, quoted
from symident.model.question import Question
from symident.model.spec import Spec
from symident.results import Verdict
from symident.suggest.results import Change
from symident.suggest.search import checked
from symident.suggest.verdict_table import LevelTable

MAX_CELLS = 500

Counts = int | str | Iterable[int]
Ranges = str | range | Mapping[str, Counts]

_SPAN = r"([0-9]{1,30})(?:\s*(?:\.\.\.?|[-:\u2013])\s*([0-9]{1,30}))?"


def level_table(
    spec: Spec, ask: Callable[[Spec], Question], levels: Ranges, seconds: float
) -> LevelTable:
    """Check the query at each combination of counts, allowing `seconds` for each.

    `ask` reads the question, which may name levels that only the counts give.
    """
    ranges = _read(spec, levels)
    names = tuple(name for name, counts in ranges.items() if counts[1:]) or tuple(ranges)
    if math.prod(map(len, ranges.values())) > MAX_CELLS:
        raise LimitError(
            f"The table would have more than {MAX_CELLS} cells, which is the limit. Give fewer "
            "variables a range, or narrow the ranges."
        )
    models, wording = {}, {}
    for counts in itertools.product(*ranges.values()):
        chosen = dict(zip(ranges, counts, strict=True))
        words = listing((f"{count} levels for {name}" for name, count in chosen.items()), 20)
        try:
            question = ask(with_levels(spec, chosen))
        except InputError as error:
            raise type(error)(f"With {words}: {error}") from None
        change = Change("levels", f"Use {words}", "The variables have just these categories.")
        key = tuple(chosen[name] for name in names)
        models[key], wording[key] = (question, (change,)), words
    cells = {
        counts: checked(*models[counts], seconds)
        for counts in budget.track("Checking each count", list(models))
    }
    rule = _rule(names, {counts: cell.verdict for counts, cell in cells.items()})
    return LevelTable(names, cells, wording, rule)


def _read(spec: Spec, levels: Ranges) -> dict[str, list[int]]:
    """A range with no name goes to the undeclared variables, or with none to the categorical."""
    given: dict[str, Counts] = {}
    if not isinstance(levels, str | Mapping):
        given[""] = levels
    else:
        given.update(_parse(levels) if isinstance(levels, str) else levels)
    fill = given.pop("", None)
    ranges = {spec.node(clean(name)).name: _counts(counts) for name, counts in given.items()}
    if fill is not None:
        free = [spec.nodes[name] for name in spec.variables]
        free = [n for n in free if not (n.family or n.continuous or n.name in ranges)]
        blank = [node for node in free if not node.levels]
        counts = _counts(fill)
        ranges |= {node.name: counts for node in blank or (free if counts[1:] else [])}
    if not ranges:
        raise InputError("No variable is left to take these levels. Name one, as in X=2..4.")
    return ranges


def _parse(text: str) -> dict[str, range]:
    given: dict[str, range] = {}
    for match in items(text, _SPAN, "Write ranges of levels as M=2..4,Y=2..4."):
        name = (match[1] or "").strip("`")
        if name in given:
            raise InputError(
                f"Give {name or 'the other variables'} one range only.", text, match.start()
            )
        given[name] = range(int(match[2]), int(match[3] or match[2]) + 1)
    return given


def _counts(counts: Counts) -> list[int]:
    if isinstance(counts, str):
        counts = _parse(counts).get("", ())
    listed = (
        list(itertools.islice(counts, MAX_LEVELS)) if isinstance(counts, Iterable) else [counts]
    )
    if not listed or not all(isinstance(count, Integral) for count in listed):
        raise InputError("A range of levels runs up through whole numbers, as in 2..4.")
    if len(listed) == MAX_LEVELS:
        raise LimitError(f"A variable may have 2 to {MAX_LEVELS} levels. Narrow the range.")
    return sorted(set(map(int, listed)))


def _rule(names: Sequence[str], verdicts: Mapping[tuple[int, ...], Verdict]) -> str | None:
    """Fit the tightest bounds on the counts and their differences, and keep those that matter."""
    passing = {counts for counts, verdict in verdicts.items() if verdict != Verdict.NOT_IDENTIFIED}
    if Verdict.UNDECIDED in verdicts.values() or not 0 < len(passing) < len(verdicts):
        return None
    # The position past the last name holds 0, so that a bound on one count is a difference too.
    zero = len(names)
    rows = {counts: (*counts, 0) for counts in verdicts}
    pairs = sorted(itertools.permutations(range(zero + 1), 2), key=lambda pair: zero not in pair)
    bounds = {(a, b): max(rows[k][a] - rows[k][b] for k in passing) for a, b in pairs}

    def exact(kept: Mapping[tuple[int, int], int]) -> bool:
        allowed = (
            k for k, r in rows.items() if all(r[a] - r[b] <= c for (a, b), c in kept.items())
        )
        return passing == set(allowed)

    if not exact(bounds):
        return None
    for pair in pairs:
        if exact(fewer := {other: bound for other, bound in bounds.items() if other != pair}):
            bounds = fewer
    parts = []
    for (a, b), bound in bounds.items():
        equal = bounds.get((b, a)) == -bound
        if a == zero and not equal:
            parts.append(f"{quoted(names[b])} >= {-bound}")
        elif a < b or not equal:
            shift = f" {'+' if bound > 0 else '-'} {abs(bound)}" if bound else ""
            right = bound if b == zero else quoted(names[b]) + shift
            parts.append(f"{quoted(names[a])} {'=' if equal else '<='} {right}")
    return listing(parts, len(parts))
