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
from symident.model.functions import is_share, write
from symident.results import Jacobian

_SHOWN = 12
"""Up to this many equations are all shown; of more, only an independent set."""
_POINTS = 3
_ONLY_PART = "These equations are only part of what the observed law says."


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
    at_points = (reading for block in blocks for reading in _at_points(system, block))
    for reading in itertools.chain(sorted(equations, key=lambda each: each.size), at_points):
        if len(span) == rank:
            break
        gradient = ranks.balls.point.jet(reading.equation.expr).gradient
        if span.add({s: value for s, value in gradient.items() if s in unknown}):
            independent.append(reading)
    listed = [each for each in equations if len(equations) <= _SHOWN or each in independent]
    shown = sorted(dict.fromkeys(listed + independent), key=lambda each: each.equation.kind)
    exprs = {reading.symbol.name: reading.equation.expr for reading in shown}
    rows = {
        name: [tidy(expr.diff(s)) if expr.has(s) else sympy.S.Zero for s in unknown]
        for name, expr in budget.track("Differentiating", list(exprs.items()))
    }
    is_square = len(span) == len(unknown)
    minor = tuple(each.symbol.name for each in shown if is_square and each in independent)
    factored = None if rank == len(unknown) else sympy.S.Zero
    with contextlib.suppress(UnsettledError):
        factored = determinant([rows[name] for name in minor]) if minor else factored
    return Jacobian(
        {s: s.name for s in unknown},
        exprs,
        sympy.Matrix(len(rows), len(unknown), [entry for row in rows.values() for entry in row]),
        rank,
        factored,
        minor,
        {reading.symbol.name: reading.equation.source for reading in shown},
        () if system.evidence.complete else (_ONLY_PART,),
    )


def _at_points(system: EquationSystem, block: Block) -> Iterator[NamedEquation]:
    """Yield a block's contrasts at small whole values of its variables, or their inverses."""
    symbols = list(block.variables)
    grid = itertools.product(range(2, 2 + _POINTS + len(block.parameters)), repeat=len(symbols))
    ones = {s: sympy.S.Half if is_share(s) else sympy.S.One for s in symbols}
    for values in sorted(itertools.islice(grid, 2_000), key=sum) if symbols else ():
        here = dict(zip(symbols, map(sympy.Integer, values), strict=True))
        here |= {s: 1 / (1 + x) for s, x in here.items() if is_share(s)}
        for names, cell in itertools.product(block.contrasts, block.table):
            budget.check()
            place = ", ".join(
                f"{name}={','.join(write(x.xreplace(here)) for x in case)}"
                for name, case in block.state(cell).items()
            )
            subject = f"a contrast of {block.title}" if names else block.title
            if (contrast := block.contrast(names, cell, here, ones)).free_symbols:
                yield system.pool.name(Equation(contrast, "c", f"{subject} at {place}"), block)


def determinant(rows: list[list[sympy.Expr]]) -> sympy.Expr:
    """Factor a determinant that is not 0. Raise `UnsettledError` if it grows too large."""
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
