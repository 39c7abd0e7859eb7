"""Find where an expression may stop being analytic in the parameters.

What holds at one random point holds at almost every point only for a function that is one analytic
function throughout. Quotients, exponentials and logarithms are, even where the domain falls into
pieces. A root is not: sqrt(a^2 + 2*a + 1) is a + 1 on one side of a = -1, and -a - 1 on the other.
It is safe if each irreducible factor of its base keeps one sign. The root is then a product of the
factors' roots, which are independent, so no identity among them holds on one piece only.
"""

from collections import Counter
from collections.abc import Iterable

import sympy

from symident.algebra.atoms import Atoms, TooLongError, tidy
from symident.errors import UnsettledError
from symident.law.closed_form.domain import Domain
from symident.model.functions import expit, write


def bases(expressions: Iterable[sympy.Expr]) -> list[sympy.Expr]:
    """Return what stands under a root, an absolute value or a power that is not whole."""
    under: set[sympy.Expr] = set()
    for expr in expressions:
        under.update(power.base for power in expr.atoms(sympy.Pow) if not power.exp.is_Integer)
        under.update(absolute.args[0] for absolute in expr.atoms(sympy.Abs))
        for exponential in expr.atoms(sympy.exp, expit):  # exp(b*log(u)) is u^b.
            under.update(log.args[0] for log in exponential.atoms(sympy.log))
    return [*sympy.ordered(under)]


def kink(domain: Domain, under: Iterable[sympy.Expr]) -> sympy.Expr | None:
    """Return a factor of some root's base at whose zeros the root may change its form."""
    for base in under:
        if base.free_symbols.isdisjoint(domain.parameters) or base.is_positive:
            continue
        for factor in sympy.Mul.make_args(tidy(base)):
            part = factor.base if factor.is_Pow else factor
            if not part.free_symbols.isdisjoint(domain.parameters) and not _is_safe(domain, part):
                return part
    return None


def error(place: str, factor: sympy.Expr) -> UnsettledError:
    return UnsettledError(
        f"A root in {place} may change its form where {write(factor)} is 0, so the answer may "
        "differ from one side to the other. Check each side on its own, with ranges under "
        "[parameters]."
    )


def _is_safe(domain: Domain, factor: sympy.Expr) -> bool:
    """Say whether a factor keeps one sign, and hides no square of something that does not."""
    if factor.is_Add and factor.is_nonnegative and factor.is_polynomial():
        return True
    if not domain.sign(factor):
        return False
    if not factor.is_Add or domain.sign_of_sum(factor):
        return True
    atoms = Atoms.holding([factor])
    try:
        polynomial = atoms.ratio(factor).above
    except TooLongError:
        return False
    # Atoms with no symbol in common are unrelated, so factoring has found every square. Related
    # ones can hide a square, as in v - 2*sqrt(v) + 1, but not one that is linear in a lone atom.
    degrees = dict(zip(atoms.atoms, polynomial.degrees(), strict=False))
    uses = Counter(s for atom in degrees for s in atom.free_symbols)
    simple = (atom for atom in degrees if all(argument.is_Atom for argument in atom.args))
    lone = [atom for atom in simple if {uses[s] for s in atom.free_symbols} == {1}]
    return len(lone) == len(degrees) or any(degrees[atom] == 1 for atom in lone)
