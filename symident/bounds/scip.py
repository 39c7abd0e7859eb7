"""Hand one end of a range to SCIP, on the system that is left once known entries are fixed.

SCIP works in floating point, and its bound cannot be rechecked. Its solutions are only proposals.
"""

import math
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from symident import budget, extras
from symident.bounds.intervals import System
from symident.bounds.relaxation import settled, unbounded
from symident.numerics.arrays import Floats

if TYPE_CHECKING:
    import pyscipopt

_SLACK = 1e-8
"""Loosens each row that holds data. With exact ones, SCIP has called feasible systems empty."""
_FEASIBILITY = 1e-7
"""The least that SCIP takes quietly. At its default, weak equations leave a gap above 1e-4."""
_FUNCTIONS = ("exp", "log", "sqrt")


def library() -> ModuleType:
    module: ModuleType = extras.need("pyscipopt", "solver", "The solver SCIP")
    return module


def minimise(
    system: System, box: Floats, objective: tuple[int, int], best: float, gap: float
) -> tuple[float, Floats | None]:
    """Return a lower bound on sign * column, which is `best` at a known law, and a solution."""
    scip, program, (column, sign) = library(), system.program, objective
    # An odds that may be infinite is left out: the product with the entry says the same.
    absent = unbounded(box)
    if absent[column] or any(name not in _FUNCTIONS for name, *_ in program.functions):
        return -math.inf, None
    model = scip.Model()
    model.hideOutput()
    known = settled(box)
    known[column] = False
    errors = np.where(known, box[1] - box[0], 0)
    middle = np.where(absent, 0, box).mean(axis=0)
    terms = [
        scip.Expr() + middle[k] if known[k] or absent[k] else model.addVar(lb=low, ub=high)
        for k, (low, high) in enumerate(box.T.tolist())
    ]

    def require(
        columns: list[int], left: "pyscipopt.Expr", low: float = 0, high: float = 0
    ) -> None:
        if not absent[columns].any() and not known[columns].all():
            slack = _SLACK + errors[columns].sum()
            model.addCons(scip.ExprCons(left, low - slack, high + slack))

    for row in program.rows:
        left = scip.quicksum(w * terms[k] for k, w in zip(row.columns, row.weights, strict=True))
        require(list(row.columns), left, row.low, row.high)
    for z, x, y, _ in program.products:
        if (known | absent)[[z, x, y]].any():
            require([z, x, y], terms[z] - terms[x] * terms[y])
        else:
            # SCIP can substitute an equation, and not a pair of inequalities.
            model.addCons(terms[z] == terms[x] * terms[y])
    for name, result, arg in program.functions:
        require([result, arg], terms[result] - getattr(scip, name)(terms[arg]))
    model.setObjective(sign * terms[column])
    if best < math.inf:
        model.addCons(sign * terms[column] <= best + gap)
    model.setParams({"limits/absgap": gap, "limits/time": min(max(budget.remaining(), 0), 1e9)})
    model.setParam("numerics/feastol", _FEASIBILITY)
    model.setHeuristics(scip.SCIP_PARAMSETTING.OFF)
    model.optimize()
    if model.getStatus() == "userinterrupt":
        raise KeyboardInterrupt
    bound = model.getDualbound()
    # The best law is a solution, so a bound that cuts it off shows a numerical failure.
    if model.isInfinity(abs(bound)) or bound > best + gap / 10:
        bound = -math.inf
    if not model.getNSols():
        return bound, None
    solution = model.getBestSol()
    return bound, np.array([model.getSolVal(solution, term) for term in terms])
