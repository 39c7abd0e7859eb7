"""The phi/zeta equations of a system, their Jacobian, its rank and its factored determinant."""

import contextlib
import itertools
from collections.abc import Iterator

import sympy

from symident import budget
from symident.algebra import polynomials
from symident.algebra.atoms import Atoms, tidy
from symident.algebra.spans import Span
from symident.errors import UnsettledError
from symident.identify.parametric.solved import NamedEquation
from symident.identify.parametric.system import EquationSystem
from symident.law.closed_form.blocks import Block
from symident.law.closed_form.equations import Equation
from symident.model.functions import write
from symident.results import Jacobian

_SHOWN = 12
"""Up to this many equations are all shown; of more, only an independent set."""
_POINTS = 3


def jacobian(system: EquationSystem) -> Jacobian:
    """Differentiate by the parameters that are not known."""
    ranks = system.ranks
    if ranks.rank is None:
        raise UnsettledError(
            f"The rank lies between {len(ranks.lower)} and {len(ranks.upper)}, and could not be "
            "settled."
        )
    unknown = [s for s in system.truth if s not in system.known]
    rank = ranks.rank - len(set(system.known))
    blocks = [block for block in system.blocks if not block.parameters <= set(system.known)]
    equations = [*dict.fromkeys(reading for block in blocks for reading in system.pool.of(block))]
    span, independent = Span(), []
    simplest_first = sorted(equations, key=lambda reading: reading.size)
    for reading in itertools.chain(
        simplest_first, (f for block in blocks for f in _at_points(system, block))
    ):
        if len(span) == rank:
            break
        gradient = ranks.balls.point.jet(reading.equation.expr)[1]
        if span.add({s: value for s, value in gradient.items() if s in unknown}):
            independent.append(reading)
    shown = [
        *dict.fromkeys(
            [*(f for f in equations if len(equations) <= _SHOWN or f in independent), *independent]
        )
    ]
    shown.sort(key=lambda reading: reading.equation.kind)
    exprs = {reading.symbol.name: reading.equation.expr for reading in shown}
    rows = {
        name: [tidy(expr.diff(s)) if expr.has(s) else sympy.S.Zero for s in unknown]
        for name, expr in budget.track("Differentiating", list(exprs.items()))
    }
    minor = (
        tuple(reading.symbol.name for reading in shown if reading in independent)
        if len(span) == len(unknown)
        else ()
    )
    determinant = None if rank == len(unknown) else sympy.S.Zero
    with contextlib.suppress(UnsettledError):
        determinant = _determinant([rows[name] for name in minor]) if minor else determinant
    return Jacobian(
        {s: s.name for s in unknown},
        exprs,
        sympy.Matrix(len(rows), len(unknown), [entry for row in rows.values() for entry in row]),
        rank,
        determinant,
        minor,
        {reading.symbol.name: reading.equation.source for reading in shown},
        ()
        if system.evidence.complete
        else ("These equations are only part of what the observed law says.",),
    )


def _at_points(system: EquationSystem, block: Block) -> Iterator[NamedEquation]:
    """Yield a block's contrasts at small whole values of its variables, which every support has."""
    symbols = list(block.variables)
    grid = itertools.product(range(2, 2 + _POINTS + len(block.parameters)), repeat=len(symbols))
    for values in sorted(itertools.islice(grid, 2_000), key=sum) if symbols else ():
        for names, cell in itertools.product(block.contrasts, block.table):
            budget.check()
            terms = []
            for sign, moved, expr in block.differences(names, cell):
                at = {
                    s: sympy.Integer(1 if block.variables[s] in moved else v)
                    for s, v in zip(symbols, values, strict=True)
                }
                terms.append(sign * expr.xreplace(at))
            here = dict(zip(symbols, values, strict=True))
            place = ", ".join(
                f"{n}={','.join(write(sympy.S(here.get(x, x))) for x in c)}"
                for n, c in zip(block.nodes, cell, strict=True)
            )
            subject = f"a contrast of {block.title}" if names else block.title
            source = f"{subject} at {place}"
            if (total := sympy.Add(*terms)).free_symbols:
                yield system.pool.name(Equation(total, "c", source), block)


def _determinant(rows: list[list[sympy.Expr]]) -> sympy.Expr:
    atoms = Atoms.holding(entry for row in rows for entry in row)
    cleared, below = [], atoms.one
    for row in rows:
        ratios = [atoms.ratio(entry) for entry in row]
        common = atoms.one
        for ratio in ratios:
            common *= ratio.below / common.gcd(ratio.below)
        cleared.append([ratio.above * (common / ratio.below) for ratio in ratios])
        below *= common
    return atoms.quotient(polynomials.determinant(cleared, limited=True), below)
