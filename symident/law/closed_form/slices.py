"""Slices of a block: the functions of one variable that are left when the others are held.

A comparison that is left would hide the terms that it multiplies. So each is taken as true or as
false, and the function is continued from that region.
"""

import itertools
from collections.abc import Collection
from typing import NamedTuple

import sympy

from symident.algebra.closed_forms import gate_of, holds_in_a_box, is_smooth
from symident.law.closed_form.blocks import Block
from symident.law.closed_form.joint import Case

_MOST_SWITCHES = 3

Marks = tuple[tuple[str, int], ...]
"""Some variables, each with the position of the mark at which it is held."""
Region = tuple[tuple[sympy.Expr, sympy.Expr], ...]
"""Some comparisons, each with its value."""


class Slice(NamedTuple):
    cell: tuple[Case, ...]
    marks: Marks
    region: Region
    changed: tuple[str, ...]
    """The nodes that are off their first values."""


def slices(block: Block, kept: Collection[str], most: int) -> list[Slice]:
    """Return the slices with two nodes at most off their first values, the fewest first."""
    joint, found, regions = block.joint, [], _regions(block)
    for cell in block.table:
        others = {name: case for name, case in block.state(cell).items() if name not in kept}
        off = [name for name, case in others.items() if case != joint.cases(name)[0]]
        held = [name for name, (x, *more) in others.items() if x.is_Symbol and not more]
        singles = ({name: k} for name in held for k in (1, 2, 3))
        pairs = (dict.fromkeys(pair, 1) for pair in itertools.combinations(held, 2))
        for steps in itertools.islice([{}, *singles, *pairs], most):
            if len(changed := tuple(dict.fromkeys([*off, *steps]))) <= 2:
                marks = tuple((name, steps.get(name, 0)) for name in held)
                found += [Slice(cell, marks, region, changed) for region in regions]
    return sorted(found, key=_distance)[:most]


def _distance(piece: Slice) -> tuple[int, int]:
    return len(piece.changed), max([1, *(position for _, position in piece.marks)])


def _regions(block: Block) -> list[Region]:
    """Return each way for the comparisons to go that leaves a box, and an analytic function."""
    whole = sympy.Tuple(*block.table.values())
    switches = [*sympy.ordered(whole.atoms(sympy.Piecewise))]
    if len(switches) > _MOST_SWITCHES:
        return []
    ways = itertools.product((sympy.S.One, sympy.S.Zero), repeat=len(switches))
    regions = (dict(zip(switches, way, strict=True)) for way in ways)
    return [
        tuple(region.items())
        for region in regions
        if holds_in_a_box(gate_of(region))
        and is_smooth(whole.xreplace(region), block.variables, block.joint.domain.sign)
    ]
