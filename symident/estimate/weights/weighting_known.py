"""Weights for a joint law that is known, cell by cell, as a prevalence may be."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from scipy import sparse

from symident.errors import InputError
from symident.estimate.stacked import Block, Equations, Fitted
from symident.estimate.weights.chances import Chances
from symident.model.expressions import Apply, Names, Pins, Prob, grid, held
from symident.model.names import listing, probability, quoted
from symident.model.query_reader import settled, statements
from symident.model.spec import Spec


class KnownLaw(NamedTuple):
    cells: Mapping[Pins, Fraction]
    statements: Names


def laws(spec: Spec) -> dict[Names, KnownLaw]:
    """Return the joint laws of variables whose every cell, or all but one, is set to a number."""
    values: dict[Names, dict[Pins, Fraction]] = defaultdict(dict)
    texts: dict[Names, list[str]] = defaultdict(list)
    for text, statement in statements(spec).items():
        match [expr for _, expr in statement.cells] if statement.is_equation else []:
            case [Apply("+", (Prob(event, ()), Fraction() as number))]:
                levels = held(event)
                nodes = spec.ordered(levels)
                if len(levels) == len(event) and set(nodes) <= set(spec.variables):
                    values[nodes][tuple((name, levels[name]) for name in nodes)] = -number
                    texts[nodes].append(text)
    found = {}
    for nodes, cells in values.items():
        counts = [spec.level_count(name) for name in nodes]
        if all(counts) and np.prod(counts, dtype=float) <= len(cells) + 1:
            every = grid(dict(zip(nodes, map(range, counts), strict=True)))
            rest = 1 - sum(cells.values(), Fraction())
            law = {pins: cells.get(pins, rest) for pins in (tuple(x.items()) for x in every)}
            if min(law.values()) > 0 and sum(law.values()) == 1:
                found[nodes] = KnownLaw(law, tuple(texts[nodes]))
    return found


def unvalued(spec: Spec) -> Spec | None:
    """Return the model in which those laws are known at any value, if there are any."""
    found = laws(spec)
    if not found:
        return None
    dropped = {text for law in found.values() for text in law.statements}
    known = [text for text in spec.known if text not in dropped]
    known += [probability(map(quoted, nodes)) for nodes in found]
    return settled(replace(spec, known=tuple(known)))


def weights(law: KnownLaw, chances: Chances) -> Fitted:
    """Return each cell's known chance over its share of the rows."""
    spec, rows = chances.spec, chances.stack.rows
    marks = [chances.marks(dict(cell)) for cell in law.cells]
    for cell, where in zip(law.cells, marks, strict=True):
        if not where.any():
            terms = listing([spec.term(*pin) for pin in cell])
            raise InputError(f"No row has {terms}, which is known to occur.")
    design, known = sparse.csr_array(np.array(marks, float)), np.array([*law.cells.values()], float)
    everyone = chances.marks({})
    block = Block(known * rows.shares[everyone].sum() / (design @ rows.shares))
    found = block.predict(design)
    chances.stack.add(
        block, Equations(design, found), Equations(-known[:, None], Fitted.of(everyone))
    )
    return found
