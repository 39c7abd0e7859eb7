"""Look for values at which a term's conditions, and the cut-offs behind them, hold together.

One variable moves at a time, to a piece of its values in which the most comparisons hold.
"""

import math
import random
from collections.abc import Mapping, Sequence
from fractions import Fraction

import sympy
from sympy import Expr

from symident import budget
from symident.model import independence
from symident.model.expressions import Causal, Integral, Prob
from symident.model.functions import symbol
from symident.model.spec import Spec
from symident.model.supports import Piece, support_of
from symident.model.symbolic import as_sympy

_MOVES = 32
"""For each variable."""
_SCALES = [Fraction(sign * 4**k, 4) for k in range(6) for sign in (1, -1)]

Values = dict[sympy.Symbol, Expr]


def can_hold(spec: Spec, term: Prob | Causal, integral: Integral) -> bool:
    """Return False if no such values are found."""
    do = dict(term.do) if isinstance(term, Causal) else {}
    held, levels = dict(integral.given + integral.do), dict(term.given) | do
    parents = independence.without_edges_into(independence.parents_of(spec), do)
    behind = spec.ordered(independence.closure(parents, levels).difference(do))
    cut = [name for name in behind if spec.nodes[name].is_cut_off and not spec.nodes[name].forced]
    gates = [*sympy.Mul.make_args(as_sympy(integral.within)), *(_mass(spec, n) for n in cut)]
    gates = [x.xreplace({symbol(n): as_sympy(held[n]) for n in held}) for x in gates]
    owners = {symbol(x): name for name, node in spec.nodes.items() for x in node.components}
    moving = sorted(sympy.Tuple(*gates).free_symbols & owners.keys(), key=str)
    rng, values = random.Random(0), Values()

    def options(x: sympy.Symbol) -> list[Expr]:
        name = owners[x]
        if count := len(spec.nodes[name].levels):
            return [*map(sympy.Integer, levels.get(name, range(count)))]
        pieces = support_of(spec, name).pieces(_cuts(gates, x, values))
        return [sympy.Rational(value) for piece in pieces for value in _trials(piece)]

    def failures(at: Values) -> int:
        try:
            return sum(gate.xreplace(at) == 0 for gate in gates)
        except TypeError:  # A comparison divides by 0.
            return len(gates)

    values |= {x: rng.choice(options(x)) for x in moving}
    for _ in range(_MOVES * len(moving)):
        budget.check()
        if not failures(values):
            break
        x = rng.choice(moving)
        # The noise lets a move break one comparison, so that the next can mend two.
        values[x] = min(options(x), key=lambda k: failures(values | {x: k}) + 2 * rng.random())
    return not failures(values)


def _trials(piece: Piece) -> list[Fraction]:
    """Return a plain value, and one just inside each end, which leaves most room for the others."""
    (plain,) = piece.values(1)
    ends = (end for end in (piece.low, piece.high) if end is not None)
    if piece.is_whole:
        inside = (math.floor(end) + 1 if end < plain else math.ceil(end) - 1 for end in ends)
        return [plain, *map(Fraction, inside)]
    return [plain, *(end + (plain - end) / 10**6 for end in ends)]


def _mass(spec: Spec, name: str) -> Expr:
    """Return the probability of a node's own level."""
    levels, law = range(len(spec.nodes[name].levels)), spec.distributions[name]
    return sympy.Add(
        *(sympy.Piecewise((law.mass(k), sympy.Eq(symbol(name), k)), (0, True)) for k in levels)
    )


def _cuts(gates: Sequence[Expr], x: sympy.Symbol, values: Mapping[Expr, Expr]) -> set[Fraction]:
    """Return the values of a variable at which a comparison changes, or some of every size."""
    others, cuts = {y: value for y, value in values.items() if y != x}, set[Fraction]()
    for test in sympy.Tuple(*gates).atoms(sympy.Rel):
        try:
            gap = sympy.Mul(*sympy.fraction(sympy.together((test.lhs - test.rhs).xreplace(others))))
        except TypeError:  # An inner comparison divides by 0.
            continue
        if gap.free_symbols != {x}:
            continue
        polynomial = gap.as_poly(x)
        if polynomial is None or not (polynomial.domain.is_ZZ or polynomial.domain.is_QQ):
            cuts.update(_SCALES)
        else:
            near = (end for ends, _ in polynomial.intervals(eps=1e-6) for end in ends)
            exact = polynomial.ground_roots()
            cuts.update(Fraction(root.p, root.q) for root in (*exact, *near))
    return cuts
