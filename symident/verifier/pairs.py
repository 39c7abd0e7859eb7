"""Check that two exact laws fit the same data, and find where a query differs between them."""

import itertools
from collections.abc import Iterator

from symident.checker.findings import WrongError
from symident.errors import UnsettledError
from symident.model import prose, rational
from symident.model.expressions import Expr, Prob
from symident.model.queries import Conditional, Knowledge, Query, as_event, law_cells
from symident.model.spec import Spec
from symident.verifier.compare import first_difference
from symident.verifier.laws import Exact, ExactLaw, shown, written

MAX_LISTED_CELLS = 1_024
"""The observed law is listed with a pair only if it has at most this many cells."""

ONE_LAW = "A pair alone does not say whether the same is true at most laws."

_WITNESSES = 4
_WHOLE_LAW = 16


def require_same_evidence(first: ExactLaw, second: ExactLaw, knowledge: Knowledge) -> None:
    """Raise `WrongError` unless the laws agree on the observed law and on all that is known."""
    layout = first.layout
    cell = first_difference(first.network, second.network, layout.observed)
    if cell is not None:
        event = [(name, [level]) for name, level in zip(layout.observed, cell, strict=True)]
        a, b = (shown(law.network.probability(event)[0]) for law in (first, second))
        name = layout.cell_name(layout.observed, cell)
        raise WrongError(
            f"the observed laws first differ at the cell {name}, which has probability {a} in the "
            f"first and {b} in the second.",
            name,
        )
    for quantity in knowledge.quantities:
        for label in differences(first, second, quantity):
            raise WrongError(f"{label} is known, but it differs between the two laws.", label)
    for law, which in ((first, "first"), (second, "second")):
        require_equations(law, knowledge, which)


def require_equations(law: ExactLaw, knowledge: Knowledge, which: str) -> None:
    for text, difference in knowledge.equations:
        side = rational.zero_set(difference)
        if side is None:
            raise UnsettledError(f"the equation {text} cannot be checked in exact arithmetic.")
        if _defined(law, side, text) != 0:
            raise WrongError(f"the {which} law does not satisfy {text}.", text)


def differences(first: ExactLaw, second: ExactLaw, query: Query) -> dict[str, Expr]:
    """Return a few cells of a query that differ between two laws; none if the query does not."""
    if not query.determines_parts:
        raise UnsettledError(f"{query.text} cannot be compared in exact arithmetic.")
    cells = iter(query.cells) if query.cells else _candidate_cells(first, second, query.law)
    differing = (
        (label, expr)
        for label, expr in cells
        if (core := rational.core(expr)) is not None
        and _defined(first, core, label) != _defined(second, core, label)
    )
    return dict(itertools.islice(differing, _WITNESSES))


def value_of(law: ExactLaw, expr: Expr) -> str | list[str]:
    """Write the value of a query's cell, such as 3/4 or log(3/2)."""
    return written(law.value(expr)) if rational.is_rational(expr) else _shown(law, expr)


def refutation(first: ExactLaw, second: ExactLaw, query: Query) -> str | None:
    """Say what a pair with the same evidence proves of a query, unless it agrees on that too."""
    for label, expr in differences(first, second, query).items():
        values = _shown(first, expr), _shown(second, expr)
        return conclusion(first.layout.spec, query, label, *values)
    return None


def _shown(law: ExactLaw, expr: Expr) -> str:
    return rational.write_value(expr, lambda part: shown(law.value(part)))


def conclusion(
    spec: Spec, query: Query, label: str, first: str, second: str, using: Conditional | None = None
) -> str:
    evidence = using.text if using else "observed law"
    return (
        f"the two laws have exactly the same {evidence}, while {label} is {first} in the first and "
        f"{second} in the second. This proves that {prose.subject(spec, query)} is not "
        f"determined by this {evidence}."
    )


def observed_law(law: ExactLaw) -> dict[str, str]:
    """Return the observed law's cells by name, or nothing if it is large."""
    layout, nodes = law.layout, law.layout.observed
    if layout.count_cells(nodes) > MAX_LISTED_CELLS:
        return {}
    table = law.network.margin(nodes)
    return {layout.cell_name(nodes, cell): str(table[cell][0, 0]) for cell in layout.cells(nodes)}


def _defined(law: ExactLaw, expr: Expr, label: str) -> Exact:
    try:
        return law.value(expr)
    except ZeroDivisionError:
        raise WrongError(f"{label} divides by zero at one of the laws.", label) from None


def _candidate_cells(
    first: ExactLaw, second: ExactLaw, nodes: tuple[str, ...]
) -> Iterator[tuple[str, Expr]]:
    """Yield cells of a joint law, or of the smallest margin near a changed table that differs."""
    layout, spec = first.layout, first.layout.spec
    changed = [
        layout.tables[name].scope
        for name in spec.nodes
        if second.layout is layout
        and (first.network.array(name) != second.network.array(name)).any()
    ]
    margins = [part for scope in changed for part in (scope[-1:], scope[-2:], scope)]
    is_large = layout.count_cells(nodes) > _WHOLE_LAW
    near = [margin for margin in margins if is_large and set(margin) <= set(nodes)]
    for margin in [*dict.fromkeys(near), nodes]:
        cell = first_difference(first.network, second.network, margin)
        if cell is None:
            continue
        if layout.count_cells(margin) <= _WHOLE_LAW:
            yield from law_cells(spec, margin)
        else:
            event = as_event({name: {k} for name, k in zip(margin, cell, strict=True)})
            yield layout.cell_probability(margin, cell), Prob(event)
        return
