"""The lines of the steps that go one pattern at a time. Many patterns are told by their rule."""

from symident.certificates import terms
from symident.certificates.steps import AtRandom, Borrowing, ByPattern
from symident.certificates.terms import Line
from symident.formula.patterns import PatternSpace
from symident.model.expressions import Apply, Expr, Names, Pins, Term
from symident.model.spec import Spec

WRITTEN_OUT = 16
"""Up to so many borrowed laws are printed. Past that, only the first few are."""
_FIRST_FEW = 4
_FEW_INDICATORS = 3

_AT_RANDOM = (
    Line(
        "text",
        text="with X_r the variables that the pattern r shows, P(X) is the one positive solution "
        "of sum_r P(X_r, R=r) / P(X_r) = 1 for each X",
        latex=r"\text{with } X_r \text{ the variables that the pattern } r \text{ shows, } P(X) "
        r"\text{ is the one positive solution of } \sum_r \frac{P(X_r, R=r)}{P(X_r)} = 1 "
        r"\text{ for each } X",
    ),
    Line(
        "text",
        text="P(X, R=r) = P(X) P(X_r, R=r) / P(X_r)",
        latex=r"P(X, R=r) = P(X) \frac{P(X_r, R=r)}{P(X_r)}",
    ),
)


def borrowed(spec: Spec, step: ByPattern, in_full: bool) -> list[Line]:
    """Return a line for each borrowed law, and one that sums them over the patterns."""
    shown = step.borrowings
    if not in_full and len(shown) > WRITTEN_OUT:
        shown = shown[:_FIRST_FEW]
    lines = [_line(spec, borrowing) for borrowing in shown]
    if len(shown) < len(step.borrowings):
        text = f"and so on for {len(step.borrowings) - len(shown):,} more, which the steps list"
        lines.append(Line("text", text=text))
    return lines if in_full else lines + total(spec, step)


def total(spec: Spec, step: ByPattern) -> list[Line]:
    """Return the line that sums the borrowed laws over the patterns, if any is summed over."""
    named = spec.ordered(name for each in step.borrowings for name, _ in each.at)
    summed = tuple(name for name in named if name not in step.nodes)
    right = terms.summed(summed, _joint(spec, step.nodes + summed, step.at))
    return [Line("equals", _joint(spec, step.nodes, step.at), right)] if summed else []


def at_random(spec: Spec, step: AtRandom) -> list[Line]:
    """Return the equation that the chances of the patterns sum to 1, and each pattern's law."""
    indicators = tuple(name for name in step.nodes if name in spec.indicators)
    variables = tuple(name for name in step.nodes if name not in indicators)
    if len(indicators) > _FEW_INDICATORS:
        return list(_AT_RANDOM)
    space, chances, lines = PatternSpace(spec, indicators), [], []
    for pattern in space.patterns:
        shown = space.shown(variables, space.where(pattern))
        observed = _joint(spec, shown, pattern)
        chances.append(terms.over(observed, Term(shown)) if shown else observed)
        if hidden := tuple(name for name in variables if name not in shown):
            right = terms.times(observed, Term(hidden, shown))
            lines.append(Line("equals", _joint(spec, variables, pattern), right))
    return [Line("solves", Term(variables), side=Apply("+", (*chances,)), each=variables), *lines]


def _line(spec: Spec, borrowing: Borrowing) -> Line:
    targets, given, donors = borrowing.targets, borrowing.given, borrowing.donors
    law: Expr
    if len(donors) == 1:
        law = Term(targets, spec.ordered([*given, *dict(donors[0])]), donors[0])
    else:
        top, bottom = (
            Apply("+", tuple(_joint(spec, names, donor) for donor in donors))
            for names in (targets + given, given)
        )
        law = terms.over(top, bottom)
    own = [_joint(spec, given, borrowing.at)] if given or borrowing.at else []
    return Line("equals", _joint(spec, targets + given, borrowing.at), terms.times(*own, law))


def _joint(spec: Spec, names: Names, pins: Pins) -> Term:
    return Term(spec.ordered([*names, *dict(pins)]), (), pins)
