"""Prove parameters unique by a Groebner basis, where the equations are rational."""

import numpy as np
import sympy

from symident.checker.families import family_groebner
from symident.identify.parametric.solved import NamedEquation, SolvedSystem


def problem(solution: SolvedSystem) -> tuple[list[NamedEquation], list[sympy.Expr]]:
    """Return the rational equations that are left, and the goals that are."""
    solved = solution.state.values.keys()
    plain = (each for each in solution.remaining() if not each.equation.nonzero)
    goals = [goal for goal in solution.goals.values() if not goal.free_symbols <= solved]
    return [each for each in plain if family_groebner.is_rational(each.equation.expr)], goals


def is_unique(solution: SolvedSystem, rng: np.random.Generator) -> bool:
    """Say whether the goals have one value over all complex solutions of the rational equations."""
    equations, goals = problem(solution)
    sides, solved = [each.equation.expr for each in equations], set(solution.state.values)
    return family_groebner.is_unique(sides, goals, solved, solution.domain.sign, rng)
