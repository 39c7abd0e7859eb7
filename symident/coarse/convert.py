"""A categorical missingness model as a coarse one.

The states are the cells of the table of the variables, and a pattern of missing values records the
set of cells that agree with what was seen. The graph among the variables gives the parametric
model, unless it is complete. The tables of the indicators give the coarsening, which is car
exactly when the values are missing at random.
"""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from typing import Protocol, runtime_checkable

import numpy as np
import sympy

from symident.checker.tables.exact import read_law
from symident.coarse import frames
from symident.coarse.car import Coarsening, Columns
from symident.coarse.data import Data
from symident.coarse.family import Family
from symident.coarse.files import Problem
from symident.coarse.known import known_values
from symident.coarse.space import Space
from symident.data.files import Source
from symident.data.levels import with_data_levels
from symident.data.matching import open_table, read_sample
from symident.data.reading import Codes, Reading
from symident.errors import InputError, LimitError
from symident.identify import selection
from symident.law.tensor.joint import TensorLaw
from symident.law.tensor.symbolic import SymbolicLaw
from symident.model import sources
from symident.model.declarations import read_constant, read_interval
from symident.model.document import from_document
from symident.model.functions import expit, symbol, write
from symident.model.levels import Levels, with_levels
from symident.model.names import listing
from symident.model.query_reader import read_knowledge, settled
from symident.model.spec import Spec
from symident.model.tables import Layout

MAX_JOINT_CELLS = 20_000


@runtime_checkable
class Model(Protocol):
    """A `symident.Model`, which lies above this package."""

    @property
    def spec(self) -> Spec: ...


def from_model(
    model: Model | sources.Source | Mapping[str, object],
    data: "Data | Source | None" = None,
    *,
    counts: str | None = None,
    na: Codes = (),
    levels: Levels | None = None,
) -> Problem:
    """Return the coarse form of a missingness model, with its data.

    Parameters
    ----------
    model : Model, or whatever `symident.load` reads
        Its variables must be categorical.
    data : table or Data, optional
        A table has a column for each variable.
    counts, na : optional
        As in `read_data`.
    levels : int, str or mapping, optional
        The numbers of levels of the variables.

    Returns
    -------
    Problem
        Its one law and table are those of the model's `[values]`, or else an example.

    Examples
    --------
    >>> from_model("X -> Y; X -> R_Y", levels=2).mechanism
    'car'
    """
    if isinstance(model, str | os.PathLike):
        model = sources.read_document(model)
    if not isinstance(model, Mapping | Model):
        raise InputError(f"Give the model first, not a {type(model).__name__}.")
    spec = from_document(model) if isinstance(model, Mapping) else model.spec
    spec = with_levels(spec, levels) if levels else spec
    _refuse_other_designs(spec)
    notes: tuple[str, ...] = ()
    if data is not None and not isinstance(data, Data):
        data, counts = frames.with_counts(
            open_table(spec, data, Reading(counts)), counts, spec.nodes
        )
        spec, notes = with_data_levels(spec, data, (), na=na)
    for name in spec.undeclared:
        if spec.nodes[name].family or spec.nodes[name].continuous:
            raise InputError(
                f"Coarse data are categorical, and {name} has no finite list of levels."
            )
    idle = [name for name in spec.undeclared if _is_idle(spec, name)]
    target = _symbolic(_without(spec, idle))
    tables = _symbolic(spec.with_two_levels())
    labels = {name: spec.nodes[name].levels for name in spec.variables}
    space = frames.table_space(labels)
    if isinstance(data, Data):
        data = data.on(space)
    elif data is not None:
        sample = read_sample(spec, data, Reading(counts, na=na))
        data, notes = frames.from_sample(spec, sample, labels), notes + sample.notes
    at_random = selection.is_at_random(spec)
    is_always_car = selection.is_at_random(settled(replace(spec, known=())))
    fixed, unused = known_values(tables, target, is_always_car)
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


def _refuse_other_designs(spec: Spec) -> None:
    if spec.samples:
        raise InputError(
            "Coarse data are one sample from one law, so a model with [[samples]] has no coarse "
            "form. `fit` and `bounds` take it."
        )
    if spec.has_causing_indicator:
        raise InputError(
            "In coarse data the state comes first and is then coarsened. Here an indicator causes "
            "a variable, so the model has no coarse form. `fit` and `bounds` take it."
        )


def _symbolic(spec: Spec) -> SymbolicLaw:
    layout = Layout(spec)
    return SymbolicLaw(layout, [symbol(name.replace("`", "")) for name in layout.names])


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


def _family(
    tables: SymbolicLaw, space: Space, fixed: Mapping[sympy.Symbol, sympy.Expr]
) -> Family | None:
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
    law = {}
    for state, cell in zip(space.states, tables.margin(spec.variables).flat, strict=True):
        text = write(cell.xreplace({**plain, **fixed}))
        law[state] = re.sub(r"_(\d+)_", lambda match: f"`{parameters[int(match[1])]}`", text)
    return Family(law, {str(x): _range(tables, x) for x in parameters}, space)


def _range(tables: SymbolicLaw, x: sympy.Symbol) -> str:
    spec = tables.spec
    if str(x) in spec.intervals:
        return str(spec.intervals[str(x)])
    positive = [e for law in spec.distributions.values() for e in law.positive.values()]
    if x in tables.free:
        return "[0, 1]"
    if x not in positive:
        return "(-inf, inf)"
    is_probability = 1 - x in positive or x in tables.entries(spec.distributions)
    return "[0, 1]" if is_probability else "[0, inf)"


def _shown(
    tables: SymbolicLaw, space: Space, fixed: Mapping[sympy.Symbol, sympy.Expr], at_random: bool
) -> dict[str, Coarsening]:
    """Return the model's own law and table, and an example if that leaves its mechanism open."""
    spec, layout = tables.spec, tables.layout
    if layout.count_cells(tuple(spec.nodes)) > MAX_JOINT_CELLS:
        return {}
    shown: dict[str, Coarsening] = {}
    for label, drawn in _points(tables):
        point = drawn | {x: e.xreplace(drawn) for x, e in fixed.items() if label == "example"}
        if label == "example" and len(read_knowledge(spec).equations) > len(fixed):
            break  # An example would have to satisfy the other equations too.
        law = tables.at(point)
        coarsening = None if law is None else _coarsening(spec, law, space)
        if coarsening:
            shown[label] = coarsening
            if label == "example" or not coarsening.weak_car() or at_random:
                break
    return shown


def _points(tables: SymbolicLaw) -> Iterator[tuple[str, dict[sympy.Symbol, sympy.Expr]]]:
    spec, layout = tables.spec, tables.layout
    if spec.values and not spec.distributions:
        law = read_law(layout, spec.values, "given")
        given = zip(tables.free, law.point, strict=True)
        yield "values", {x: sympy.Rational(int(v.p), int(v.q)) for x, v in given}
    elif spec.values:
        named = (name for name in spec.parameters if name in spec.values)
        yield "values", {symbol(name): read_constant(name, spec.values[name]) for name in named}
    rng = np.random.default_rng(0)
    exponentials = tables.entries(spec.distributions).atoms(expit, sympy.exp)
    logged = {x for exponential in exponentials for x in exponential.free_symbols}
    for attempt in range(8):
        point: dict[sympy.Symbol, sympy.Expr] = {}
        for row in layout.rows:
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
            if (high - low).is_finite:
                point[symbol(name)] = low + (high - low) / k
            elif high.is_finite:
                point[symbol(name)] = high - step
            else:
                point[symbol(name)] = low + step if low.is_finite else step
        yield "example", point


def _coarsening(spec: Spec, law: TensorLaw, space: Space) -> Coarsening | None:
    """Return the law of the states, and of the set that is reported given each."""
    p: tuple[Fraction, ...] = tuple(law.margin(spec.variables).flat)
    if not all(p):
        return None
    shape = tuple(map(law.size, spec.variables))
    joint = law.margin(spec.variables + spec.indicators).reshape(len(space), -1)
    indicators = [spec.nodes[name] for name in spec.indicators]
    columns: Columns = {}
    for k, pattern in enumerate(np.ndindex(*map(law.size, spec.indicators))):
        missing = [r for r, level in zip(indicators, pattern, strict=True) if level != r.seen]
        hidden = {spec.variables.index(name) for r in missing for name in r.indicates}
        for w, cell in enumerate(np.ndindex(shape)):
            choices = [range(shape[i]) if i in hidden else [level] for i, level in enumerate(cell)]
            column = columns.setdefault(frames.members_of(choices, shape), {})
            column[w] = column.get(w, 0) + joint[w, k] / p[w]
    return Coarsening.of(space, p, columns)
