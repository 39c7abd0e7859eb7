"""The log odds of being seen, from known odds ratios of a variable and its indicator."""

import numpy as np
import sympy

from symident.certificates.steps import Tilt
from symident.errors import UnjustifiedError
from symident.estimate.calibration.selection import Selection, Term, known_parameters, spline_clause
from symident.estimate.rows import is_saturated
from symident.model import symbolic
from symident.model.expressions import Expr, Parameter, Pins, Prob, held, interpret
from symident.model.functions import indicator, symbol
from symident.model.query_reader import statements
from symident.model.spec import Spec
from symident.numerics import optimize
from symident.numerics.arrays import Floats
from symident.numerics.derivatives import Formula


def selection(spec: Spec, step: Tilt) -> Selection:
    """Return an unknown function of what is given, plus the known log odds ratios."""
    offset = sympy.Add(
        *(
            sympy.Mul(sympy.Float(ratio), *(indicator(sympy.Eq(symbol(x), k)) for x, k in cell))
            for cell, ratio in _log_ratios(spec, step).items()
        )
    )
    clause = spline_clause(spec, f"the baseline log odds of {step.indicator}", step.given)
    assumptions = [] if is_saturated(spec, step.given) else [clause]
    rest = clause if assumptions else "is otherwise free"
    description = f"{step.indicator} has its known odds ratios, and {rest}"
    return Selection(spec, [offset], [Term(step.given, True)], assumptions, description=description)


def _log_ratios(spec: Spec, step: Tilt) -> dict[Pins, float]:
    """Solve the statements for each level's log odds ratio against the first, in each stratum.

    An odds ratio is the same in any table with those odds, so a missing cell may count as 1.
    """
    unknowns: dict[Pins, str] = {}
    seen, values = spec.nodes[step.indicator].seen, known_parameters(spec)
    names = [x for x in (step.variable, *step.given) if spec.level_count(x)]

    def leaf(term: Expr) -> sympy.Expr:
        if isinstance(term, Parameter) and symbol(term.name) in values:
            return values[symbol(term.name)]
        if not isinstance(term, Prob | Parameter):
            return symbolic.as_sympy(term)
        at = held(term.joint) if isinstance(term, Prob) else {}
        if not at.keys() >= {*names, step.indicator}:
            raise UnjustifiedError(f"the odds ratios of {step.indicator} are not given as numbers")
        if at[step.indicator] != seen or not at[step.variable]:
            return sympy.S.One
        cell = tuple((name, at[name]) for name in names)
        return sympy.exp(symbol(unknowns.setdefault(cell, f"ratio {len(unknowns)}")))

    gaps = []
    for known in (statements(spec)[text] for text in step.statements):
        sides = [interpret(side, leaf, symbolic.apply) for side in known.outline]
        gaps += [left - right for left, right in zip(sides[::2], sides[1::2], strict=True)]
        gaps += [interpret(cell, leaf, symbolic.apply) for _, cell in known.cells]
    places = {name: k for k, name in enumerate(unknowns.values())}
    formulas = [Formula(gap, places).on({}) for gap in gaps + [sympy.S.Zero] * len(places)]

    def residuals(point: Floats) -> Floats:
        return np.array([each.at(point).value.item() for each in formulas])

    def jacobian(point: Floats) -> Floats:
        slopes = np.zeros((len(formulas), len(point)))
        for line, here in zip(slopes, (each.at(point) for each in formulas), strict=True):
            line[here.parameters] = here.scores(1)[:, 0]
        return slopes

    point = optimize.least_squares(optimize.Equations(residuals, jacobian), np.zeros(len(places)))
    if not (np.abs(residuals(point)) <= 1e-8 * np.abs(jacobian(point)).sum(axis=1)).all():
        raise UnjustifiedError(f"no odds ratios of {step.indicator} meet the known statements")
    return dict(zip(unknowns, point.tolist(), strict=True))
