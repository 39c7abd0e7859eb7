"""The evidence of a model of tables in symbols, with its Jacobian, whatever the model restricts.

Short restrictions are solved for some of the entries, so that the columns are the model's free
parameters and the rank is that of `check`. Longer ones stay as further rows. Either way the rank is
taken at a random law of the model.
"""

import contextlib
from collections.abc import Mapping

import numpy as np
import sympy

from symident import budget
from symident.algebra.linear import Echelon
from symident.algebra.rings import Objects, Residues
from symident.algebra.varieties import Piece
from symident.budget import rewrite
from symident.errors import LimitError, OutOfTimeError, UnsettledError
from symident.identify.finite.rank import generic_rank
from symident.identify.parametric.jacobian import determinant
from symident.jacobian import Jacobian
from symident.law.tensor import quantities, symbolic
from symident.law.tensor.evidence import EvidenceMap
from symident.law.tensor.restrictions import inhabited_first
from symident.law.tensor.symbolic import SymbolicLaw
from symident.model import rational
from symident.model.expressions import Expr
from symident.model.functions import write
from symident.model.queries import Knowledge
from symident.model.question import Question
from symident.model.tables import Layout

_MOST_TERMS = 200
_MOST_COMPLEXITY = 2_000
_DETERMINANT_SECONDS = 5.0
_DRAWS = 8


def jacobian(question: Question) -> Jacobian:
    """Differentiate each cell of the data, and each known quantity, by the free entries."""
    layout, knowledge, rng = Layout(question.spec), question.knowledge, np.random.default_rng(0)
    symbolic.refuse_if_large(layout)
    for restriction in knowledge.unlisted:
        raise LimitError(f"The model is too large to write {restriction.text} out cell by cell.")
    if not layout.size:
        raise UnsettledError("Every node is certain, so the model has no parameter.")
    evidence, *others = inhabited_first(layout, knowledge, rng)
    names, is_solved = symbolic.symbols(layout), _is_short(evidence.piece)
    point = np.array([*names], dtype=object)[:, None]
    if is_solved:
        point = evidence.piece.complete(Objects(sympy.Rational), point)
        point[:, 0] = [rewrite.factor(value) for value in point[:, 0]]
    solved = {p: value for p, value in zip(names, point[:, 0], strict=True) if value != p}
    free = {p: name for p, name in names.items() if p not in solved}
    law, sides = SymbolicLaw(layout, [*point[:, 0]]), {} if is_solved else _sides(knowledge)
    equations = {text: law.value(side).value[0] for text, side in sides.items()}
    equations |= symbolic.cells(layout, law)
    equations |= {text: law.value(part).value[0] for text, part in _known(knowledge).items()}
    rows = {
        name: [expr.diff(p) if expr.has(p) else sympy.S.Zero for p in free]
        for name, expr in budget.track("Differentiating", list(equations.items()))
    }
    independent = _independent(evidence, sides, rng)
    minor = tuple(independent) if len(independent) == len(free) else ()
    notes = [
        f"By the model's restrictions, {names[p]} is {write(value)}." for p, value in solved.items()
    ]
    if sides:
        codimension = len(sides.keys() & independent)
        notes.append(
            f"The first {len(sides)} equations are restrictions, which are 0 at every law of the "
            f"model. They account for {codimension} of the rank and of the parameters, and `check` "
            "counts neither. The rank is at a random law that satisfies them."
        )
    if others:
        notes.append(f"The restrictions split the model into {1 + len(others)} parts; this is one.")
    return Jacobian(
        free,
        equations,
        sympy.Matrix(len(rows), len(free), [entry for row in rows.values() for entry in row]),
        len(independent),
        _determinant([rows[name] for name in minor]) if minor else sympy.S.Zero,
        minor,
        notes=tuple(notes),
    )


def _is_short(piece: Piece) -> bool:
    terms = sum(len(relation.terms) for relation in piece.solved)
    return piece.is_triangular and terms <= _MOST_TERMS and piece.complexity <= _MOST_COMPLEXITY


def _sides(knowledge: Knowledge) -> dict[str, Expr]:
    """Return what each known equation sets to 0."""
    sides = ((text, rational.zero_set(difference)) for text, difference in knowledge.equations)
    return {f"gap in {text}": side for text, side in sides if side is not None}


def _known(knowledge: Knowledge) -> dict[str, Expr]:
    """Return the rational parts of the known quantities, each under a name of its own."""
    parts = {}
    for label, cell in (cell for quantity in knowledge.quantities for cell in quantity.cells):
        core = rational.core(cell)
        for k, part in enumerate(rational.parts(cell) if core is None else [core], start=1):
            parts[f"known {label}" if part == cell else f"part {k} of known {label}"] = part
    return parts


def _independent(
    evidence: EvidenceMap, sides: Mapping[str, Expr], rng: np.random.Generator
) -> list[str]:
    """Return the first equations whose gradients on the model are independent."""
    rank, known = generic_rank(evidence, None, rng).echelon.rank, _known(evidence.knowledge)
    cells = [each.cell_probability(c) for each in evidence.observations for c in each.cells]
    for _ in range(_DRAWS):
        law = evidence.random_network(rng)
        assert isinstance(law.ring, Residues)
        first = quantities.evaluate(law, [*sides.values()], gradient=True)[1]
        if not sides:
            first = evidence.piece.measure(law.ring, law.point, gradient=True)[1]
        of_cells = evidence.measure(law, evidence.cell_probes(), gradient=True)[1]
        of_known = quantities.evaluate(law, [*known.values()], gradient=True)[1]
        columns = np.dstack([first, of_cells[..., : len(cells)], of_known])[:, 0]
        pivots = Echelon.of(columns, law.ring).pivots.tolist()
        if len(pivots) >= rank:
            names = [*(sides or [""] * first.shape[-1]), *cells, *known]
            return [names[k] for k in pivots if names[k]]
    raise UnsettledError("The gradients of the restrictions are dependent at the model's laws.")


def _determinant(rows: list[list[sympy.Expr]]) -> sympy.Expr | None:
    if len(rows) <= symbolic.MAX_DETERMINANT:
        seconds = min(_DETERMINANT_SECONDS, budget.remaining() / 2)
        with contextlib.suppress(UnsettledError, OutOfTimeError), budget.allow(seconds):
            return determinant(rows)
    return None
