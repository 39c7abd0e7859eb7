"""Simulated data: read a model's `[values]`, and lay out what is drawn there as a table."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy

from symident.checker.families.family_laws import GivenLaw
from symident.checker.findings import WrongError
from symident.checker.tables.exact import ExactLaw, read_law
from symident.data.sample import SAMPLE_COLUMN, Sample
from symident.errors import InputError, LimitError
from symident.estimate import given_law, knowns
from symident.estimate.likelihood import constraints
from symident.estimate.space import known_values, space
from symident.graphical import contradictions
from symident.law.quadrature.designs import ORIGIN
from symident.law.quadrature.factors import FamilyFactor
from symident.law.quadrature.joint import QuadratureLaw, numeric
from symident.law.quadrature.quantities import Quantities
from symident.law.quadrature.sampling import draw, draw_samples, hidden
from symident.model.arguments import components
from symident.model.declarations import read_values
from symident.model.expressions import Expr, nodes_named
from symident.model.families import bernoulli
from symident.model.functions import symbol
from symident.model.names import listing, unspaced
from symident.model.nodes import Node
from symident.model.query_reader import read_knowledge, settled, statements
from symident.model.spec import Spec
from symident.numerics.arrays import Columns, Floats
from symident.numerics.derivatives import Formula

if TYPE_CHECKING:
    import pandas as pd

MAX_CELLS = 100_000_000
"""The most rows times columns."""


def simulate(spec: Spec, size: int, seed: int | Sequence[int] = 0) -> Columns:
    """Return a column for every node at the model's values, with nothing hidden yet.

    With `[[samples]]` each has `size` units, and the column `ORIGIN` says whose they are.
    """
    model, rows = numeric(spec), size * max(len(spec.samples), 1)
    if rows * sum(len(model.columns(name)) for name in spec.nodes) > MAX_CELLS:
        raise LimitError(f"Simulated data may have at most {MAX_CELLS:,} cells. Lower the size.")
    contradictions.refuse(spec, may_vanish=True)
    _refuse_lawless(model)
    for outline in read_knowledge(spec).outlines:
        raise InputError(
            f"`simulate` cannot check that the values satisfy {outline.text} at each value of a "
            "variable with no levels. Simulate from a model whose families give that by themselves."
        )
    with np.errstate(all="ignore"):
        chances = _responses(spec, model)
        theta = parameters(spec, chances)
        responses = {name: Formula(chance, {}) for name, chance in chances.items()}
        if constraints.binding(spec):
            some = draw(model, theta, 10, np.random.default_rng(0), responses=responses)
            laws = {name: _factor(spec.nodes[name], chance) for name, chance in chances.items()}
            given_law.refuse_unrestricted(spec, model, theta, some, laws)
        values = draw_samples(model, theta, size, np.random.default_rng(seed), responses)
    for column, drawn in values.items():
        is_count = column in model.factors and model.factors[column].kind == "count"
        if not (np.abs(drawn) < (2**53 if is_count else np.inf)).all():
            raise InputError(f"At these values, {column} is too large to draw. Correct them.")
    return values


def _refuse_lawless(model: QuadratureLaw) -> None:
    spec = model.spec
    for name in (name for name, node in spec.nodes.items() if node.has_open_function):
        raise InputError(
            f"The family of {name} has an unknown function of a variable with no levels, and "
            "simulation needs a known one. Write a formula in its place."
        )
    lacking = [name for name in model.unrestricted if name not in spec.indicators]
    if grouped := [name for name in lacking if name in spec.group_of]:
        raise InputError(
            f"Simulation needs a law for {listing(grouped)}, and a group has none. Give levels to "
            f"all of {spec.group_of[grouped[0]]} and to its parents, or draw its variables one by "
            "one, with families."
        )
    if lacking:
        raise InputError(
            f"Simulation needs a law for {listing(lacking)}. Under [variables], give a family "
            f'such as {lacking[0]} = "Normal(0, var=1)", or levels to it and to its parents.'
        )


def _factor(indicator: Node, seen: sympy.Expr) -> FamilyFactor:
    """Return the law of an indicator with a given chance of "seen", which may be 0 or 1."""
    law = bernoulli(seen if indicator.seen else 1 - seen)
    return FamilyFactor(replace(indicator, is_cut_off=True), law, {})


def as_sample(spec: Spec, values: Columns, complete: bool = False) -> Sample:
    """Return simulated columns as the estimators take them. `complete` hides nothing."""
    model = numeric(spec)
    shown = values if complete else hidden(model, values)
    arrays = {
        name: np.column_stack([shown[c] for c in model.columns(name)])
        if spec.nodes[name].dimension
        else shown[name]
        for name in (*spec.variables, *spec.indicators)
    }
    size = len(arrays[spec.variables[0]])
    origin = values[ORIGIN].astype(int) if spec.samples else None
    return Sample(arrays, np.ones(size), None, np.arange(1, size + 1), origin=origin)


def as_frame(spec: Spec, values: Columns, complete: bool = False) -> "pd.DataFrame":
    """Return simulated columns as a data frame, with labels for levels and NA where hidden."""
    import pandas as pd

    model = numeric(spec)
    shown = values if complete else hidden(model, values)
    frame: dict[str, Floats | pd.api.extensions.ExtensionArray] = {}
    if spec.samples:
        if SAMPLE_COLUMN in map(str.casefold, spec.nodes):
            raise InputError(f"The column `{SAMPLE_COLUMN}` names the samples. Rename that node.")
        names = pd.Index([design.name for design in spec.samples])
        frame[SAMPLE_COLUMN] = pd.Categorical.from_codes(values[ORIGIN].astype(int), names)
    for name in spec.nodes if complete else _columns(spec):
        levels = spec.nodes[name].levels
        for column in model.columns(name):
            drawn = shown[column]
            if levels and (numbers := _plain_numbers(spec.nodes[name])):
                frame[column] = pd.array(numbers).take(
                    np.nan_to_num(drawn, nan=-1).astype(int), allow_fill=True
                )
            elif levels:
                codes = np.nan_to_num(drawn, nan=-1).astype(int)
                frame[column] = pd.Categorical.from_codes(codes, categories=pd.Index(levels))
            elif spec.is_continuous(name):
                frame[column] = drawn
            else:
                frame[column] = pd.array(drawn, dtype="Int64")
    return pd.DataFrame(frame)


def _columns(spec: Spec) -> tuple[str, ...]:
    """Return the nodes that a table of data has. The gaps in a column show its indicator."""
    if not spec.samples:
        return spec.variables
    shown = (name for design in spec.samples for name in (*design.do, *spec.shown(design)))
    return spec.ordered(spec.behind(name).name for name in shown)


def _plain_numbers(node: Node) -> list[float]:
    """Return a node's labels as numbers, if each is written as its number would be."""
    numbers = [int(x) if x.denominator == 1 else float(x) for x in node.numbers]
    is_plain = tuple(map(str, numbers)) == node.levels and all(abs(x) < 2**53 for x in numbers)
    return numbers if is_plain else []


def with_values(spec: Spec, values: Mapping[str, Any]) -> Spec:
    """Return the model with these values in place of its own, and of those that it knows."""
    given = {unspaced(key): (str(key), value) for key, value in values.items()}
    declared = {unspaced(key): (key, value) for key, value in spec.values.items()}
    known = tuple(text for text in spec.known if not _is_replaced(spec, text, given))
    spec = settled(replace(spec, values=dict((declared | given).values()), known=known))
    # A parameter that an equation defines is no parameter of the law, so its value is an equation.
    defined = {k: v for k, v in spec.values.items() if k in spec.outside_families}
    known += tuple(knowns.equation(name, value) for name, value in defined.items())
    values = {key: value for key, value in spec.values.items() if key not in defined}
    return settled(replace(spec, values=values, known=known)) if defined else spec


def _is_replaced(spec: Spec, statement: str, given: Collection[str]) -> bool:
    """Say whether a known statement sets a parameter that is now given another value."""
    name = knowns.parameter_set_by(statements(spec)[statement])
    return name in (*spec.parameters, *spec.intervals) and unspaced(str(name)) in given


def parameters(spec: Spec, ruled: Collection[str] = ()) -> Floats:
    """Return the vector of parameters that `[values]` and the known values give."""
    model = numeric(spec)
    fixed, equations = known_values(spec)
    named = _named(spec, fixed)
    left = space(model, named)  # Refuses values outside the model.
    try:
        theta = _as_given(spec, model, named, ruled)
    except _IncompleteError:
        if model.unrestricted or not left.size or not (equations or constraints.binding(spec)):
            raise
        theta = given_law.solved(spec, left, _probabilities(spec))
    inequalities = read_knowledge(spec).inequalities
    if ruled:
        _refuse_unchecked(spec, [*equations, *((each.text, each.excess) for each in inequalities)])
    if equations:
        gaps = Quantities(model, None, [expr for _, expr in equations]).at(theta).values
        for (text, _), gap in zip(equations, gaps, strict=True):
            if not abs(gap) < 1e-6:
                raise InputError(f"The values contradict the known equation {text}. Correct them.")
    if inequalities:
        constraints.refuse_broken(model, inequalities, theta, "The values")
    return theta


class _IncompleteError(InputError):
    """The values are not simply those of every parameter, and of every row of every table."""


def _as_given(
    spec: Spec, model: QuadratureLaw, named: Mapping[str, sympy.Expr], ruled: Collection[str]
) -> Floats:
    values: dict[str, float | Fraction] = {name: float(x) for name, x in named.items()}
    if absent := [name for name in spec.parameters if name not in values]:
        raise _no_value(absent)
    if tabled := [table.node.name for table in model.tables if table.node.name not in ruled]:
        entries = _entries(spec, model, tabled).point
        for name, entry in zip(model.layout.names, entries, strict=True):
            values[name] = Fraction(int(entry.p), int(entry.q))
    return model.vector(values)


def _refuse_unchecked(spec: Spec, stated: Sequence[tuple[str, Expr]]) -> None:
    for text, expr in stated:
        if names := [name for name in nodes_named(expr) if name in spec.indicators]:
            raise InputError(
                f"`simulate` cannot check {text} while {names[0]} has only an expression under "
                f"[values]. Write that as its family, Bernoulli( ), under [variables]."
            )


def _probabilities(spec: Spec) -> dict[str, object]:
    return {k: v for k, v in spec.values.items() if str(k).lstrip().startswith("P(")}


def _named(spec: Spec, fixed: Mapping[str, Fraction]) -> dict[str, sympy.Expr]:
    values = read_values(spec.parameters, spec.values, "The simulated law")
    for name, known in fixed.items():
        if values.setdefault(name, sympy.Rational(known)) != sympy.Rational(known):
            raise InputError(f"The value of {name} contradicts its known value. Correct one.")
    return values


def _entries(spec: Spec, model: QuadratureLaw, tabled: list[str]) -> ExactLaw:
    layout = model.layout
    if not (given := _probabilities(spec)):
        absent = [n for n, o in zip(layout.names, layout.owners, strict=True) if o in tabled]
        raise _no_value(absent)
    if model.unrestricted:
        given = {k: v for k, v in given.items() if _subject(k) not in spec.indicators}
    others = _evenly(model, set(spec.nodes).difference(tabled))
    for key in given:
        if _subject(key) in spec.distributions:
            raise _IncompleteError(f"{key} is given a value, but {_subject(key)} has a family.")
    try:
        return read_law(layout, others | given, "simulated")
    except InputError as error:
        raise _IncompleteError(str(error)) from None
    except WrongError as error:
        raise InputError(f"{str(error)[0].upper()}{str(error)[1:]}") from None


def _evenly(model: QuadratureLaw, nodes: Collection[str]) -> dict[str, str]:
    """Return entries for tables that a reader of whole laws insists on, and that are not used."""
    layout = model.layout
    return {
        name: f"1/{len(layout.spec.nodes[owner].levels)}"
        for name, owner in zip(layout.names, layout.owners, strict=True)
        if owner in nodes
    }


def _subject(key: str) -> str:
    """Return the node of an entry such as P(Y=1|X=0), or "" for a parameter."""
    head, _, rest = key.partition("(")
    return rest.partition("=")[0].strip().strip("`") if head.strip() == "P" else ""


def _responses(spec: Spec, model: QuadratureLaw) -> dict[str, sympy.Expr]:
    """Read response probabilities that are given as expressions, as `verify` reads them."""
    if not model.unrestricted:
        return {}
    name = model.unrestricted[0]
    if not any(_subject(str(key)) == name for key in spec.values):
        node = spec.nodes[name]
        raise InputError(
            f"Simulation needs a law for {name}. Give it a family under [variables], such as "
            f'{name} = "Bernoulli(~ {" + ".join(node.parents)})", or an expression under [values], '
            f'such as "P({name}={node.seen} | {", ".join(node.parents)})" = "1/2".'
        )
    known = {name: str(value) for name, value in known_values(spec)[0].items()}
    entries = {
        k: v
        for k, v in spec.values.items()
        if _subject(str(k)) not in (*spec.variables, *spec.latents)
    }
    variables = [t.node.name for t in model.tables if t.node.role != "indicator"]
    try:
        law = GivenLaw(spec, known | entries | _evenly(model, variables), "simulated")
    except WrongError as error:
        raise InputError(f"{str(error)[0].upper()}{str(error)[1:]}") from None
    responses = {}
    for name in law.rules:
        node, pieces = spec.nodes[name], []
        for when, level in node.zeros:
            sure = sympy.S(int(level != node.seen))
            given = (x for at, x in law.rules[name] if set(when) <= law.levels(at).items())
            if any(chance != sure for chance in given):
                where = ", ".join(spec.term(*item) for item in when)
                raise InputError(f"The values contradict P({name}={level} | {where}) = 0.")
            pieces.append((sure, sympy.And(*(sympy.Eq(symbol(parent), k) for parent, k in when))))
        for state in law.states(law.parents[name], {}):
            is_sure = any(set(when) <= law.levels(state).items() for when, _ in node.zeros)
            if law.has_choice(name, state) and not is_sure:
                symbols = (s for parent in state for s in components(spec.nodes[parent]))
                here = (
                    sympy.Eq(s, law.at(s, state)) for s in symbols if law.at(s, state).is_number
                )
                pieces.append((law.response(name, state), sympy.And(*here)))
        responses[name] = sympy.Piecewise(*pieces, (0, True))
    return responses


def _no_value(names: list[str]) -> InputError:
    return _IncompleteError(
        f"Simulation needs a value for {listing(names)}. Give each under [values], as in "
        f'"{names[0]}" = "1/2". `simulate` also takes --value "{names[0]}=1/2".'
    )
