"""Prove parameters unique by a Groebner basis, where the equations are rational.

With t = exp(coefficient), a finite model's cells are rational in the t and the other parameters,
and those are algebraically independent. So the method of `finite.groebner` applies as it is.
"""

import math

import numpy as np
import sympy
from flint import fmpq_mpoly, fmpz_mod_mpoly, fmpz_mod_mpoly_ctx

from symident.algebra import quotients, singular
from symident.algebra.atoms import Atoms
from symident.algebra.rings import random_integer
from symident.budget import rewrite
from symident.identify.parametric.solved import SolvedSystem


def is_unique(solution: SolvedSystem, rng: np.random.Generator) -> bool:
    """Say whether the goals have one value over all complex solutions of the rational equations."""
    sides = [
        f.equation.expr
        for f in solution.remaining()
        if not f.equation.nonzero and _rational(f.equation.expr)
    ]
    goals = [
        goal
        for goal in solution.goals.values()
        if not goal.free_symbols <= solution.state.values.keys()
    ]
    plain = {
        s
        for side in sides
        for s in side.xreplace(dict.fromkeys(side.atoms(sympy.exp), sympy.Dummy())).free_symbols
    }
    goals = [sympy.exp(goal) if goal.is_Symbol and goal not in plain else goal for goal in goals]
    if not sides or not all(map(_rational, goals)):
        return False
    atoms = Atoms.holding([*sides, *goals])
    ratios = [[atoms.ratio(expr) for expr in group] for group in (sides, goals)]
    unknown = [not atom.free_symbols <= solution.state.values.keys() for atom in atoms.atoms]
    degree = max(
        2, *(int(r.above.total_degree() + r.below.total_degree()) for r in ratios[0] + ratios[1])
    )
    height = max(
        abs(c).height_bits()
        for r in ratios[0] + ratios[1]
        for c in (*r.above.coeffs(), *r.below.coeffs())
    )

    def one_value(prime: int) -> bool:
        context = fmpz_mod_mpoly_ctx.get(("x", atoms.context.nvars()), modulus=prime)
        point = [
            random_integer(rng, prime.bit_length() + 64) % prime for _ in range(context.nvars())
        ]
        held = {k: point[k] for k, free in enumerate(unknown) if not free}

        def reduced(polynomial: fmpq_mpoly) -> fmpz_mod_mpoly:
            return context.from_dict(
                {m: int(c.p) * pow(int(c.q), -1, prime) for m, c in polynomial.terms()}
            )

        def as_at_truth(ratio: quotients.Quotient) -> fmpz_mod_mpoly:
            above, below = reduced(ratio.above), reduced(ratio.below)
            return (above * below(*point) - below * above(*point)).subs(held)

        equations, wanted = ([*map(as_at_truth, group)] for group in ratios)
        units = {
            str(f): reduced(f).subs(held)
            for ratio in ratios[0]
            for f, _ in quotients.factors(ratio.below)[1]
        }
        signed = [
            context.gen(k)
            for k, atom in enumerate(atoms.atoms)
            if unknown[k] and solution.domain.sign(atom)
        ]
        return singular.follow(wanted, equations, [*units.values(), *signed], prime)

    size = (height + degree * math.log2(len(unknown) + 1)) * len(unknown) ** 2
    return singular.confirmed(one_value, sum(unknown), degree, size, rng)


def _rational(expr: sympy.Expr) -> bool:
    """Say whether an expression is rational in the parameters and their exponentials."""
    expr = expr.rewrite(sympy.exp) if not expr.has(sympy.log) else expr
    forms = (power.exp for power in expr.atoms(sympy.exp))
    terms = (
        term.as_coeff_Mul()
        for form in forms
        for term in sympy.Add.make_args(rewrite.expand_mul(form))
    )
    whole = all(c.is_Integer and abs(c) <= 1_000 and rest.is_Symbol for c, rest in terms)
    others = expr.atoms(sympy.Function, sympy.NumberSymbol) - expr.atoms(sympy.exp)
    return whole and not others and all(power.exp.is_Integer for power in expr.atoms(sympy.Pow))
