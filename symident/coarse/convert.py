"""A categorical missingness model as a coarse one.

The states are the cells of the table of the variables, and a pattern of missing values records the
set of cells that agree with what was seen. The graph among the variables gives the parametric
model, unless it is complete. The tables of the indicators give the coarsening, which is car
exactly when the values are missing at random.
"""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
import sympy

from symident.coarse import frames
from symident.coarse.car import Coarsening, Columns
from symident.coarse.data import Data
from symident.coarse.entries import Entries, known_values
from symident.coarse.family import Family
from symident.coarse.files import Problem
from symident.coarse.space import Space
from symident.data.levels import with_data_levels
from symident.data.matching import open_table, read_sample
from symident.errors import InputError, LimitError
from symident.identify import selection
from symident.model import sources
from symident.model.declarations import read_constant, read_interval
from symident.model.document import from_document
from symident.model.functions import expit, symbol, write
from symident.model.levels import with_levels
from symident.model.names import listing
from symident.model.query_reader import read_knowledge
from symident.model.spec import Spec
from symident.model.tables import Layout
from symident.verifier import laws

MAX_JOINT_CELLS = 20_000


def from_model(
    model: Any, data: Any = None, *, counts: str | None = None, na: Any = (), levels: Any = None
) -> Problem:
    """Return the coarse form of a `Model`, or of whatever `symident.load` reads, with its data.

    The problem's one law and table are those of the model's `[values]`, or else an example.

    >>> from_model("X -> Y; X -> R_Y", levels=2).mechanism
    'car'
    """
    spec = getattr(model, "_spec", None) or from_document(
        model if isinstance(model, Mapping) else sources.read_document(model)
    )
    spec = with_levels(spec, levels) if levels else spec
    notes: tuple[str, ...] = ()
    if data is not None and not isinstance(data, Data):
        data, counts = frames.with_counts(open_table(spec, data, counts=counts), counts, spec.nodes)
        spec, notes = with_data_levels(spec, data, (), na=na)
    for name in (
        name for name in spec.undeclared if spec.nodes[name].family or spec.nodes[name].continuous
    ):
        raise InputError(f"Coarse data are categorical, and {name} has no finite list of levels.")
    idle = [name for name in spec.undeclared if _is_idle(spec, name)]
    target = Entries(Layout(_without(spec, idle)))
    tables = Entries(Layout(spec.with_stand_ins()))
    own = {name: spec.nodes[name].levels for name in spec.variables}
    space = frames.table_space(own)
    if isinstance(data, Data):
        data = data.on(space)
    elif data is not None:
        sample = read_sample(spec, data, counts=counts, na=na)
        data, notes = frames.from_sample(spec, sample, own), notes + sample.notes
    at_random = selection.is_at_random(spec)
    fixed, unused = known_values(tables, target, selection.is_at_random(replace(spec, known=())))
    if unused:
        notes += (f"No estimate here uses what is known of {listing(unused)}.",)
    shown = _shown(tables, space, fixed, at_random)
    if "example" in shown:
        notes += ("The law named example is one law of the model, with arbitrary numbers.",)
    mechanism = "unsettled"
    if at_random:
        mechanism = "car"
    elif not all(both.weak_car() for both in shown.values()):
        mechanism = "not-car"
    named = {name: both.law for name, both in shown.items()}
    family = _family(target, space, fixed)
    return Problem(space.states, data, family, named, shown, mechanism, spec.title, notes=notes)


def _is_idle(spec: Spec, name: str) -> bool:
    """Say whether a node is a latent that leaves the law of the variables as free as it was."""
    children = [node for node in spec.nodes.values() if name in node.parents]
    reached = [node for node in children if node.role != "indicator"]
    alone = name in spec.latents and not spec.nodes[name].parents
    return alone and len(reached) <= 1 and not any(node.family for node in children)


def _without(spec: Spec, latents: list[str]) -> Spec:
    nodes = {
        name: replace(node, parents=tuple(p for p in node.parents if p not in latents))
        for name, node in spec.nodes.items()
        if name not in latents
    }
    return replace(spec, nodes=nodes)


def _family(tables: Entries, space: Space, fixed: Mapping[Any, Any]) -> Family | None:
    spec, layout = tables.spec, tables.layout
    free = sum(len(layout.tables[name].parameters) for name in spec.variables)
    relevant = set(spec.variables)
    for name in reversed(list(spec.nodes)):
        relevant.update(spec.nodes[name].parents if name in relevant else ())
    nodes = spec.ordered(relevant)
    if (
        nodes == spec.variables
        and free == len(space) - 1
        and not relevant & set(spec.distributions)
        and not (fixed and fixed.keys() & tables.parameters(nodes))
    ):
        return None
    if layout.count_cells(nodes) > MAX_JOINT_CELLS:
        raise LimitError(f"The variables and latents may have at most {MAX_JOINT_CELLS:,} cells.")
    parameters = [x for x in tables.parameters(nodes) if x not in fixed]
    mechanism = tuple(name for name in spec.indicators if name in spec.distributions)
    if shared := [str(x) for x in tables.parameters(mechanism) if x in parameters]:
        raise InputError(
            f"The mechanism shares {listing(shared)} with the variables, so it cannot be ignored, "
            "and the model has no coarse form."
        )
    # Names such as Y.M:T need backticks to be read back.
    plain = {x: sympy.Symbol(f"_{k}_") for k, x in enumerate(parameters)}
    hidden = tuple(name for name in nodes if name in spec.latents)
    law = {}
    for state, cell in zip(space.states, tables.cells(spec.variables), strict=True):
        terms = ([tables.entry(n, cell | rest) for n in nodes] for rest in tables.cells(hidden))
        text = write(sympy.Add(*(sympy.Mul(*term) for term in terms)).xreplace({**plain, **fixed}))
        law[state] = re.sub(r"_(\d+)_", lambda match: f"`{parameters[int(match[1])]}`", text)
    return Family(law, {str(x): _range(tables, x) for x in parameters}, space)


def _range(tables: Entries, x: Any) -> str:
    spec = tables.spec
    if str(x) in spec.intervals:
        return str(spec.intervals[str(x)])
    positive = [e for law in spec.distributions.values() for e in law.positive.values()]
    return "[0, 1]" if x in tables.free or x in positive else "(-inf, inf)"


def _shown(
    tables: Entries, space: Space, fixed: Mapping[Any, Any], at_random: bool
) -> dict[str, Coarsening]:
    """Return the model's own law and table, and an example if that leaves its mechanism open."""
    spec, layout = tables.spec, tables.layout
    if layout.count_cells(tuple(spec.nodes)) > MAX_JOINT_CELLS:
        return {}
    entries = {name: tables.table(name) for name in spec.nodes}
    shown: dict[str, Coarsening] = {}
    for label, drawn in _points(tables):
        point = drawn | {x: e.xreplace(drawn) for x, e in fixed.items() if label == "example"}
        if label == "example" and len(read_knowledge(spec).equations) > len(fixed):
            break  # An example would have to satisfy the other equations too.
        at = {n: {cell: e.xreplace(point) for cell, e in own.items()} for n, own in entries.items()}
        values = [value for own in at.values() for value in own.values()]
        if all(value.is_Rational and 0 <= value <= 1 for value in values):
            arrays = {n: {c: Fraction(v.p, v.q) for c, v in own.items()} for n, own in at.items()}
            if both := _coarsening(tables, space, arrays):
                shown[label] = both
                if label == "example" or not both.weak_car() or at_random:
                    break
    return shown


def _points(tables: Entries) -> Iterator[tuple[str, dict[Any, Any]]]:
    spec, layout = tables.spec, tables.layout
    if spec.values and not spec.distributions:
        law = laws.read_law(layout, spec.values, "given")
        given = {
            tables.free[layout.tables[name].index[cell]]: law.network.array(name)[cell][0, 0]
            for name in spec.nodes
            for cell in layout.entries(name)
            if layout.tables[name].index[cell] >= 0
        }
        yield "values", {x: sympy.Rational(int(v.p), int(v.q)) for x, v in given.items()}
    elif spec.values:
        named = (name for name in spec.parameters if name in spec.values)
        yield "values", {symbol(name): read_constant(name, spec.values[name]) for name in named}
    rng = np.random.default_rng(0)
    entries = (e for name in spec.distributions for e in tables.table(name).values())
    logged = {x for e in entries for f in e.atoms(expit, sympy.exp) for x in f.free_symbols}
    for attempt in range(8):
        point: dict[Any, Any] = {}
        for row in (row for name in spec.nodes for row in layout.tables[name].rows.tolist()):
            parts = (1 + rng.permutation(len(row) + 8)[: len(row) + 1]).tolist()
            point |= {
                tables.free[i]: sympy.Rational(k, sum(parts))
                for i, k in zip(row, parts, strict=False)
            }
        for name in spec.parameters:
            text = _range(tables, symbol(name)).replace("[", "(").replace("]", ")")
            low, high = read_interval(name, text)
            k = sympy.Integer(int(rng.integers(2, 10)))
            # A logarithm keeps a logistic probability rational.
            step = sympy.log(k) if symbol(name) in logged else 1 / (k * (attempt + 1))
            inside = (
                low + (high - low) / k
                if (high - low).is_finite
                else low + step
                if low.is_finite
                else high - step
                if high.is_finite
                else step
            )
            point[symbol(name)] = inside
        yield "example", point


def _coarsening(
    tables: Entries, space: Space, arrays: Mapping[str, Mapping[tuple[int, ...], Fraction]]
) -> Coarsening | None:
    spec, layout = tables.spec, tables.layout
    shape = layout.shape(spec.variables)
    p = [Fraction(0)] * len(space)
    columns: Columns = {}
    for w, cell in enumerate(tables.cells(spec.variables)):
        for pattern in tables.cells(spec.indicators):
            seen = [
                r is None or pattern[r] == spec.nodes[r].seen
                for r in map(spec.indicator_of.get, cell)
            ]
            choices = [
                [k] if on else range(size)
                for k, on, size in zip(cell.values(), seen, shape, strict=True)
            ]
            column = columns.setdefault(frames.members_of(choices, shape), {})
            for rest in tables.cells(spec.latents):
                levels = cell | pattern | rest
                chance = math.prod(
                    (
                        arrays[n][tuple(levels[v] for v in layout.tables[n].scope)]
                        for n in spec.nodes
                    ),
                    start=Fraction(1),
                )
                p[w] += chance
                column[w] = column.get(w, 0) + chance
    if not all(p):
        return None
    rows = {s: {w: x / p[w] for w, x in column.items()} for s, column in columns.items()}
    return Coarsening.of(space, tuple(p), rows)
