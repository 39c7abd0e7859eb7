"""Show by a Groebner basis that rational equations leave some expressions one complex value.

With t = exp(coefficient), a finite model's cells are rational in the t and the other parameters,
and those are algebraically independent. The equations are set to their values at a random point
modulo a prime, and Singular reduces each goal's difference from its own value there.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
import sympy
from flint import fmpq_mpoly, fmpz_mod_mpoly, fmpz_mod_mpoly_ctx

from symident.algebra import quotients, singular
from symident.algebra.atoms import Atoms
from symident.algebra.rings import residue, to_fraction
from symident.budget import rewrite
from symident.model.functions import expit


def is_unique(
    equations: Sequence[sympy.Expr],
    goals: Sequence[sympy.Expr],
    solved: set[sympy.Symbol],
    sign: Callable[[sympy.Expr], int | None],
    rng: np.random.Generator,
) -> bool:
    """Say whether expressions with known values, and the solved parameters, fix some goals."""
    sides = sympy.Tuple(*equations)
    plain = sides.xreplace(dict.fromkeys(sides.atoms(sympy.exp), sympy.Dummy())).free_symbols
    goals = [sympy.exp(goal) if goal.is_Symbol and goal not in plain else goal for goal in goals]
    if not sides or not all(map(is_rational, [*sides, *goals])):
        return False
    atoms = Atoms.holding([*sides, *goals])
    given, wanted = [*map(atoms.ratio, sides)], [*map(atoms.ratio, goals)]
    unknown = [k for k, atom in enumerate(atoms.atoms) if not atom.free_symbols <= solved]
    divisors = {str(f): f for ratio in given for f, _ in quotients.factors(ratio.below)[1]}
    signed = [atoms.context.gen(k) for k in unknown if sign(atoms.atoms[k])]

    def one_value(prime: int) -> bool:
        context = fmpz_mod_mpoly_ctx.get(("x", atoms.context.nvars()), modulus=prime)
        point = singular.draw(rng, prime, context.nvars())
        held = {k: point[k] for k in range(len(atoms.atoms)) if k not in unknown}

        def reduced(polynomial: fmpq_mpoly) -> fmpz_mod_mpoly:
            terms = {m: residue(to_fraction(c), prime) for m, c in polynomial.terms()}
            return context.from_dict(terms).subs(held)

        def as_at_truth(ratio: quotients.Quotient) -> fmpz_mod_mpoly:
            above, below = reduced(ratio.above), reduced(ratio.below)
            return above * below(*point) - below * above(*point)

        conclusions, premises = [*map(as_at_truth, wanted)], [*map(as_at_truth, given)]
        nonzero = [*map(reduced, [*divisors.values(), *signed])]
        return singular.follow(conclusions, premises, nonzero, prime)

    ratios, count = given + wanted, len(atoms.atoms)
    degree = max(2, *(int(r.above.total_degree() + r.below.total_degree()) for r in ratios))
    height = max(abs(c).height_bits() for r in ratios for c in r.above.coeffs() + r.below.coeffs())
    size = (height + degree * math.log2(count + 1)) * count**2
    return singular.confirmed(one_value, len(unknown), degree, size, rng)


def is_rational(expr: sympy.Expr) -> bool:
    """Say whether an expression is rational in the parameters and their exponentials."""
    expr = expr.replace(expit, lambda u: 1 / (1 + sympy.exp(-u)))
    forms = (rewrite.expand_mul(power.exp) for power in expr.atoms(sympy.exp))
    terms = (term.as_coeff_Mul() for form in forms for term in sympy.Add.make_args(form))
    whole = all(c.is_Integer and abs(c) <= 1_000 and rest.is_Symbol for c, rest in terms)
    others = expr.atoms(sympy.Function, sympy.NumberSymbol) - expr.atoms(sympy.exp)
    return whole and not others and all(power.exp.is_Integer for power in expr.atoms(sympy.Pow))
