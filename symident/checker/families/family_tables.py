"""Laws of a model with families as tables modulo a prime, at which to test a system's rank.

A logistic table is rational in the parameters and their exponentials, which are algebraically
independent, so a minor that is not 0 at residues for them is not 0 at almost every law. Each
variable with no levels must be seen, and cause every indicator. A system is then solved at each of
its values, and one value speaks for an interval in which no comparison changes.
"""

import math
from collections.abc import Mapping
from fractions import Fraction

import numpy as np
import sympy
from flint import fmpz_mod_ctx

from symident.algebra.analytic import Formal, Point
from symident.algebra.rings import Residues
from symident.budget import rewrite
from symident.checker.comparisons import linear_cuts
from symident.checker.families.densities import Densities
from symident.checker.families.family_groebner import is_rational
from symident.checker.tables.law import Law
from symident.errors import UnsettledError
from symident.model.expressions import grid
from symident.model.functions import expit, symbol
from symident.model.supports import Support, support_of
from symident.model.tables import Layout

_MOST_LAWS = 256
_NOT_SHOWN = "a system was not shown to have full rank under the model's families."


def rational_laws(model: Densities, levels: int) -> list[Law]:
    """Return a random law for each choice of values that speak for the covariates' others."""
    spec, rng = model.spec, np.random.default_rng()
    complete = set(spec.variables).difference(spec.indicator_of)
    held = complete.intersection(*(model.parents[name] for name in spec.indicators))
    restricted = (name for name in spec.undeclared if name in spec.distributions)
    if not held.issuperset(
        [*spec.undeclared, *(p for name in restricted for p in model.parents[name])]
    ):
        raise UnsettledError(_NOT_SHOWN)
    options = {name: _speaking_values(model, name) for name in spec.undeclared}
    if math.prod(map(len, options.values())) > _MOST_LAWS:
        raise UnsettledError(_NOT_SHOWN)
    layout, ring, laws = Layout(spec.with_two_levels()), Residues.random(rng), []
    numbers = _Residues(rng, ring.prime)
    exponentials = {s: sympy.Dummy() for s in model.parameters}
    point = Point(numbers, {s: numbers.draw() for s in [*exponentials, *exponentials.values()]})
    for at in grid(options):
        entries = ring.draw(rng, layout.size)
        for name in spec.nodes.keys() - {*model.unrestricted, *at}:
            table = layout.tables[name]
            for cell in np.argwhere(table.index >= 0).tolist():
                state = {
                    n: (sympy.Rational(at.get(n, k)),)
                    for n, k in zip(table.scope, cell, strict=True)
                }
                entry = _rational(model.density(name, state), exponentials)
                entries[table.index[tuple(cell)]] = int(point.value(entry))
        laws.append(Law(layout, ring, entries))
    return laws


def _rational(entry: sympy.Expr, exponentials: Mapping[sympy.Symbol, sympy.Dummy]) -> sympy.Expr:
    """Write exp(a + 2019*b) as a product of powers of the symbols for exp(a) and exp(b)."""

    def product(exponent: sympy.Expr) -> sympy.Expr:
        terms = rewrite.expand_mul(exponent).as_coefficients_dict()
        if not all(s in exponentials and power.is_Integer for s, power in terms.items()):
            raise UnsettledError(_NOT_SHOWN)
        return sympy.Mul(*(exponentials[s] ** power for s, power in terms.items()))

    entry = entry.replace(expit, lambda u: 1 / (1 + sympy.exp(-u))).replace(sympy.exp, product)
    if not is_rational(entry):
        raise UnsettledError(_NOT_SHOWN)
    return entry


class _Residues(Formal):
    def __init__(self, rng: np.random.Generator, prime: int) -> None:
        self._rng, self.field, self._values = rng, fmpz_mod_ctx(prime), {}


def _speaking_values(model: Densities, name: str) -> list[Fraction]:
    """Return each atom, and a value in each interval. Large counts must only rescale parameters."""
    spec, x, support = model.spec, symbol(name), support_of(model.spec, name)
    laws = (law for node, law in spec.distributions.items() if spec.nodes[node].levels)
    arguments = sympy.Tuple(*(model.at(a, {}) for law in laws for a in law.arguments.values()))
    tests = [test for test in arguments.atoms(sympy.Rel) if test.has(x)]
    cuts = linear_cuts(tests, x)
    roots = (
        p for p in arguments.atoms(sympy.Pow, sympy.Abs) if not (p.is_Pow and p.exp.is_Integer)
    )
    if spec.nodes[name].dimension or cuts is None or any(root.has(x) for root in roots):
        raise UnsettledError(_NOT_SHOWN)
    if support.kind != "count":
        open_part = Support(
            "positive" if support.kind == "positive" else "real", (), support.is_share
        )
        pieces = open_part.pieces(cuts)
        return [*support.atoms, *(next(filter(None, piece.values(2))) for piece in pieces)]
    top = max([1, *(math.floor(cut) + 1 for cut in cuts)])
    arguments, scaled = arguments.xreplace({test: test.subs(x, top) for test in tests}), {}
    for product in arguments.atoms(sympy.Mul):
        scale = sympy.Mul(*(factor for factor in product.args if factor.free_symbols == {x}))
        owners = sorted(set(product.args).intersection(model.parameters), key=str)
        if scale != 1 and owners and scale.subs(x, top + sympy.Dummy(nonnegative=True)).is_nonzero:
            scaled[owners[0]] = owners[0] / scale
    if top > _MOST_LAWS or arguments.xreplace(scaled).has(x):
        raise UnsettledError(_NOT_SHOWN)
    return [*map(Fraction, range(top + 1))]
