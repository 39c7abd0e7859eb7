"""A list of known sets as plain text."""

from symident.model.names import listing
from symident.report import notes
from symident.report.text import wrap
from symident.results import KnownSets, Result, Verdict

_FORMULAS = 3
"""A short view prints the formulas only if there are at most this many sets."""


def describe(answer: KnownSets, width: int = 80, everything: bool = False) -> str:
    evidence = answer.using or "the observed law"
    count = len(answer.sets)
    if not answer.complete:
        headline = f"Undecided: the known sets for {answer.subject} could not be listed."
    elif not count:
        headline = (
            f"No known set: even with every candidate known, {evidence} "
            f"leaves {answer.subject} open."
        )
    elif not answer.sets[0][0]:
        headline = (
            f"Nothing needs to be known: {evidence} fixes {answer.subject}, at least locally."
        )
    else:
        sets = f"any one of these {count} sets" if count > 1 else "this set"
        headline = (
            f"Known sets: with {sets} known, {evidence} fixes {answer.subject}, at least locally."
        )
    opening = notes.opening(answer.sets[0][1].notes) if answer.sets else []
    lines = [line for sentence in (*opening, headline) for line in wrap(sentence, width)]
    if answer.combinations:
        lines += wrap(
            "With nothing more known, it determines "
            f"{listing(answer.combinations, 1_000 if everything else 12)}.",
            width,
            "",
            "  ",
        )
    names = [", ".join(known) or "nothing" for known, _ in answer.sets]
    span = min(max(map(len, ["known", *names])), width // 2)
    lines += ["", f"  {'known':<{span}}  verdict     except where"] * bool(count)
    for name, (_, result) in zip(names, answer.sets, strict=True):
        lines += wrap(
            _exceptions(result),
            width,
            f"  {name:<{span}}  {result.verdict:<10}  ",
            " " * (span + 16),
        )
        if result.formula and (everything or count <= _FORMULAS):
            lines += [
                text
                for line in result.formula.split("\n")
                for text in wrap(line, width, " " * 6, " " * 10)
            ]
    if count > _FORMULAS and not everything:
        lines += ["", "--all or --json shows each set's formula."]
    for note in answer.notes:
        lines += ["", *wrap(f"Note: {note}", width)]
    return "\n".join(lines)


def caveat(result: Result) -> str:
    """Say what keeps a known set from being shown to give one value."""
    if result.verdict != Verdict.LOCAL:
        return " ".join(result.notes)
    return "a second solution exists" if result.unique is False else "uniqueness is unsettled"


def _exceptions(result: Result) -> str:
    if not result.unique:
        return f"({caveat(result)})"
    others = [condition.text for condition in result.typed_conditions if not condition.expression]
    return (
        "; ".join([*result.exceptional, *(f"this fails: {condition}" for condition in others)])
        or "-"
    )
