"""Whether a regression fitted to the complete cases gives one of its coefficients.

If selection is free of the outcome given its parents, their conditional law is kept, and with it
each coefficient that the law determines. A logistic regression, binary or multinomial, keeps more.
Where selection keeps the odds ratio of the outcome and the other parents given some strata, it
adds a function of the strata to the log odds. If the regression can absorb any such function, as
an intercept does with no strata, the other coefficients are kept (Prentice and Pyke 1979).
"""

from collections.abc import Mapping, Sequence

import numpy as np
import sympy

from symident.law.closed_form.blocks import unlinked
from symident.law.closed_form.joint import ClosedFormLaw
from symident.model import independence
from symident.model.arguments import components
from symident.model.expressions import Names
from symident.model.functions import symbol
from symident.model.independence import Parents
from symident.model.spec import Spec
from symident.numerics.arrays import Floats
from symident.numerics.derivatives import Formula

Design = Mapping[sympy.Symbol, sympy.Expr]
"""Each coefficient of a linear predictor, with the function of the parents that it multiplies."""

Rows = Mapping[sympy.Symbol, Floats]
"""The values of some variables, unit by unit."""

_ROWS = 2_000


def outcome_of(spec: Spec, parameter: str) -> str | None:
    """Return the first variable whose family names a parameter."""
    for name in spec.variables:
        law = spec.distributions.get(name)
        if law and any(a.has(symbol(parameter)) for a in law.arguments.values()):
            return name
    return None


def is_kept(
    joint: ClosedFormLaw, parents: Parents, parameter: str, outcome: str, gates: Names
) -> bool:
    """Say whether a parameter of an outcome's family was shown to be kept where gates say seen."""
    spec, coefficient = joint.spec, symbol(parameter)
    given = spec.nodes[outcome].parents
    arguments = joint.arguments(outcome)
    designs = [_design(spec, unlinked(argument)) for argument in arguments]
    rows = _rows(joint, given)
    if not any(design and _determines(design, coefficient, rows) for design in designs):
        return False
    if independence.separated(parents, [outcome], gates, given):
        return True
    if not _is_logistic(joint, outcome, arguments):
        return False

    def keeps_odds_ratio(exposures: Sequence[str]) -> bool:
        strata = [name for name in given if name not in exposures]
        return not independence.distorting_odds_ratio(parents, [outcome], exposures, strata, gates)

    exposures = [name for name in given if keeps_odds_ratio([name])]
    strata = tuple(name for name in given if name not in exposures)
    if not keeps_odds_ratio(exposures) or not all(spec.nodes[name].levels for name in strata):
        return False
    return all(design and _absorbs(joint, design, coefficient, strata) for design in designs)


def _is_logistic(joint: ClosedFormLaw, outcome: str, arguments: Sequence[sympy.Expr]) -> bool:
    """Say whether each argument's predictor is a log odds of one level against the first."""
    logits = joint.spec.distributions[outcome].logits or []
    return [joint.at(logit, {}) for logit in logits] == [*map(unlinked, arguments)]


def _design(spec: Spec, predictor: sympy.Expr) -> Design | None:
    """Return a predictor's design, or None unless it is linear in its parameters."""
    coefficients = predictor.free_symbols.intersection(map(symbol, spec.parameters))
    design = {coefficient: predictor.diff(coefficient) for coefficient in coefficients}
    parts = [*design.values(), *predictor.atoms(sympy.Rel)]
    return None if any(part.free_symbols & coefficients for part in parts) else design


def _rows(joint: ClosedFormLaw, names: Sequence[str]) -> dict[sympy.Symbol, Floats]:
    """Draw values that the nodes can take together."""
    rng = np.random.default_rng(0)
    rows: dict[sympy.Symbol, Floats] = {}
    for name in names:
        law, symbols = joint.spec.distributions.get(name), components(joint.spec.nodes[name])
        cases = joint.cases(name)
        if not joint.is_finite(name):
            values = rng.normal(0, 3, (len(symbols), _ROWS))
            if law and law.kind != "real":
                values = np.floor(abs(values)) if law.kind == "count" else abs(values)
                values = values % 1 if law.is_share else values
        else:
            values = np.array(cases, dtype=float)[rng.integers(len(cases), size=_ROWS)].T
        rows.update(zip(symbols, values, strict=True))
    return rows


def _matrix(columns: Sequence[sympy.Expr], rows: Rows, size: int) -> Floats:
    """Return the columns at each row where they all have a value, scaled to a largest of 1."""
    values = {x.name: row for x, row in rows.items()}
    with np.errstate(all="ignore"):
        entries = [Formula(c, {}).value(np.zeros(0), values) * np.ones(size) for c in columns]
    matrix = np.array(entries).reshape(-1, size).T
    matrix = matrix[np.isfinite(matrix).all(axis=1)]
    largest = abs(matrix).max(axis=0, initial=0)
    return np.asarray(matrix / np.where(largest > 1e-9, largest, np.inf))


def _rank(matrix: Floats) -> int:
    return int(np.linalg.matrix_rank(matrix, tol=1e-6)) if matrix.size else 0


def _determines(design: Design, coefficient: sympy.Symbol, rows: Rows) -> bool:
    """Say whether a coefficient's column is outside the span of the others."""
    if coefficient not in design:
        return False
    others = [column for name, column in design.items() if name != coefficient]
    matrix = _matrix([design[coefficient], *others], rows, _ROWS)
    return _rank(matrix) > _rank(matrix[:, 1:])


def _absorbs(joint: ClosedFormLaw, design: Design, kept: sympy.Symbol, strata: Names) -> bool:
    """Say whether other coefficients, free to take any value, span the functions of the strata."""
    spec = joint.spec
    states = list(joint.states(strata))
    rows = {joint.symbols(n)[0]: np.array([state[n][0] for state in states], float) for n in strata}
    arguments = [argument for name in spec.distributions for argument in joint.arguments(name)]
    columns = [
        column
        for name, column in design.items()
        if name != kept
        and column.free_symbols <= rows.keys()
        and name.name not in spec.intervals
        and sum(argument.has(name) for argument in arguments) == 1
    ]
    return _rank(_matrix(columns, rows, len(states))) == len(states)
