"""Whether complete cases give a regression's coefficient (docs/lemmas/complete-cases.md).

The coefficient's column must lie outside the span of the others, which is tested in floating point
at random values of the parents.
"""

from collections.abc import Collection

import numpy as np
import sympy

from symident.checker.selection.restrictions import Restrictions
from symident.checker.selection.simulation import evaluate
from symident.checker.separation import Graph, keeps_odds_ratio, separated
from symident.errors import UnsettledError
from symident.model.expressions import Names
from symident.model.functions import Phi, expit, symbol
from symident.model.spec import Spec
from symident.numerics.arrays import Columns, Floats

_ROWS = 2_000


def outcome_of(spec: Spec, parameter: str) -> str:
    """Return the first variable whose family names a parameter."""
    for name, law in spec.distributions.items():
        if name in spec.variables and sympy.Tuple(*law.arguments.values()).has(symbol(parameter)):
            return name
    raise UnsettledError(f"{parameter} is not a parameter of a variable's family.")


def is_kept(restrictions: Restrictions, graph: Graph, parameter: str, gates: Names) -> bool:
    """Say whether a parameter is the same in the units whose gates say "seen"."""
    spec = restrictions.spec
    outcome, coefficient = outcome_of(spec, parameter), symbol(parameter)
    law, given = spec.distributions[outcome], spec.nodes[outcome].parents
    rows = _rows(spec, given)
    predictors = [_unlinked(argument) for argument in law.arguments.values()]
    designs = [_design(spec, predictor) for predictor in predictors]

    def stands_out(design: dict[sympy.Expr, sympy.Expr]) -> bool:
        others = [column for name, column in design.items() if name != coefficient]
        return coefficient in design and _rank(design.values(), rows) > _rank(others, rows)

    if not any(map(stands_out, designs)):
        return False
    if separated(graph, [outcome], gates, given):
        return True
    exposures = {p for p in given if keeps_odds_ratio(graph, [outcome], [p], {*given} - {p}, gates)}
    strata = [name for name in given if name not in exposures]
    if law.logits != predictors or not keeps_odds_ratio(graph, [outcome], exposures, strata, gates):
        return False
    if outcome in restrictions.tied:  # An equation about its law may bind an intercept.
        return False
    bound = {*spec.intervals, *restrictions.tied_parameters}
    cells = np.prod([len(spec.nodes[name].levels) for name in strata])
    arguments = [x for each in spec.distributions.values() for x in each.arguments.values()]

    def absorbs(design: dict[sympy.Expr, sympy.Expr]) -> bool:
        """Say whether other coefficients, free to take any value, span the strata's functions."""
        free = [
            column
            for name, column in design.items()
            if name != coefficient and name.name not in bound
            if column.free_symbols <= set(map(symbol, strata))
            if sum(argument.has(name) for argument in arguments) == 1
        ]
        return bool(0 < cells == _rank(free, rows))

    return all(map(absorbs, designs))


def _unlinked(expr: sympy.Expr) -> sympy.Expr:
    """Strip the one-to-one functions from the outside of an expression."""
    varying = [arg for arg in expr.args if arg.free_symbols]
    is_link = isinstance(expr, sympy.exp | sympy.log | expit | Phi) or (
        expr.is_Pow and expr.exp == -1
    )
    is_wrapped = (expr.is_Add or expr.is_Mul) and len(varying) == 1 and varying[0].is_Function
    return _unlinked(varying[0]) if varying and (is_link or is_wrapped) else expr


def _design(spec: Spec, predictor: sympy.Expr) -> dict[sympy.Expr, sympy.Expr]:
    """Return what each parameter multiplies in a predictor; nothing unless it is linear in them."""
    coefficients = predictor.free_symbols.intersection(map(symbol, spec.parameters))
    design = {coefficient: predictor.diff(coefficient) for coefficient in coefficients}
    parts = [*design.values(), *predictor.atoms(sympy.Rel)]
    return {} if any(part.free_symbols & coefficients for part in parts) else design


def _rows(spec: Spec, names: Names) -> Columns:
    """Draw values that the nodes can take."""
    rng, rows = np.random.default_rng(), dict[str, Floats]()
    for name in names:
        node, law = spec.nodes[name], spec.distributions.get(name)
        points = law.points if law else [(k,) for k in range(len(node.levels))]
        values = rng.normal(0, 3, (len(node.components), _ROWS))
        if law and law.kind in ("count", "positive"):
            values = np.floor(abs(values)) if law.kind == "count" else abs(values)
            values = values % 1 if law.is_share else values
        elif points:
            values = np.array(points, dtype=float)[rng.integers(len(points), size=_ROWS)].T
        rows.update(zip(node.components, values, strict=True))
    return rows


@np.errstate(all="ignore")
def _rank(columns: Collection[sympy.Expr], rows: Columns) -> int:
    matrix = np.array([evaluate(x, rows) * np.ones(_ROWS) for x in columns]).reshape(-1, _ROWS).T
    matrix = matrix[np.isfinite(matrix).all(axis=1)]
    largest = abs(matrix).max(axis=0, initial=0)
    scaled = matrix / np.where(largest > 1e-9, largest, np.inf)
    return int(np.linalg.matrix_rank(scaled, tol=1e-6)) if matrix.size else 0
