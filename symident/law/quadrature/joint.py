"""A model in floating point: its parameters as one vector, and a factor for each node.

The vector holds the named parameters as they are written, and then each free table entry as a log
odds. A node with no family and no finite table has no factor. Where it and its parents are always
seen, it drops out of the likelihood: a covariate then takes its empirical law, and a mechanism
stays unrestricted.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import sympy

from symident.errors import InputError, LimitError
from symident.law.base import Law, Total, is_tabled
from symident.law.quadrature import designs
from symident.law.quadrature.factors import WHOLE, Factor, FamilyFactor, TableFactor
from symident.model import independence
from symident.model.names import listing
from symident.model.nodes import numbered
from symident.model.spec import Spec
from symident.model.tables import Layout
from symident.numerics import jets
from symident.numerics.arrays import Bools, Columns, Floats, Ints
from symident.numerics.jets import Differentiated

if TYPE_CHECKING:
    from symident.data.sample import Sample

MAX_PARAMETERS = 1_000


class Evaluated(NamedTuple):
    """What queries are computed from, at one point."""

    totals: Mapping[Total, Differentiated]
    parameters: Floats
    gradients: Floats
    """A row for each parameter."""
    width: int
    """The length of every gradient. Beyond the parameters it holds each unit's effect."""

    def parameter(self, position: int) -> Differentiated:
        gradient = np.zeros(self.width)
        gradient[: len(self.parameters)] = self.gradients[position]
        return self.parameters[position], gradient


Estimand = Callable[[Evaluated], Differentiated]
"""A number in floating point, as a function of the parameters. `Quantities` evaluates these."""


class QuadratureLaw(Law[Estimand]):
    """A model whose probabilities and means are sums in floating point. `numeric` caches these."""

    def __init__(self, spec: Spec, ignorable: bool) -> None:
        self.spec = spec
        self.parents = independence.parents_of(spec)
        self.nodes = _modelled(spec, ignorable)
        laws = {name: law for name, law in spec.distributions.items() if name in self.nodes}
        used = {s.name for law in laws.values() for s in _symbols(law.arguments.values())}
        used.update(spec.free_parameters)
        self.named = tuple(name for name in spec.parameters if name in used)
        self.index = {name: k for k, name in enumerate(self.named)}
        tabled = [name for name in self.nodes if is_tabled(spec, name)]
        self.layout = _layout(spec, tabled)
        """The tables. Every other node has a stand-in there, with only the parents of its zeros."""
        self.factors: dict[str, Factor] = {}
        names = list(self.named)
        for name in self.nodes:
            if name in laws:
                self.factors[name] = FamilyFactor(spec.nodes[name], laws[name], self.index)
            elif name in tabled:
                table = self.layout.tables[name]
                shifted = table.index + len(names) - table.parameters.min(initial=self.layout.size)
                index = np.where(table.index >= 0, shifted, -1)
                self.factors[name] = TableFactor(spec.nodes[name], table, index)
                names += [self.layout.names[k] for k in table.parameters]
        self.names = tuple(names)
        self.size = len(names)
        tables = (f for f in self.factors.values() if isinstance(f, TableFactor))
        self.tables = [table for table in tables if table.parameters.size]
        self.has_zeros = any(factor.has_zeros for factor in self.factors.values())
        self.unrestricted = tuple(name for name in self.nodes if name not in self.factors)
        causes = independence.closure(self.parents, spec.variables)
        covariates = (name for name in self.unrestricted if name in causes)
        self.empirical = spec.ordered(independence.closure(self.parents, covariates))
        """The covariates whose joint law is that of the sample."""

    def constant(self, number: Fraction) -> Estimand:
        return lambda at: (np.float64(number), np.zeros(at.width))

    def parameter(self, name: str) -> Estimand:
        if name not in self.names:
            raise InputError(f"{name} belongs to the mechanism, which is not fitted.")
        position = self.names.index(name)
        return lambda at: at.parameter(position)

    def total(self, total: Total) -> Estimand:
        return lambda at: at.totals[total]

    def apply(self, op: str, args: list[Estimand]) -> Estimand:
        return lambda at: jets.compose(op, [arg(at) for arg in args])

    def refuse_if_large(self) -> None:
        if self.size > MAX_PARAMETERS:
            raise LimitError(
                f"The model has {self.size:,} parameters, and the limit for maximum likelihood is "
                f"{MAX_PARAMETERS:,}. Where the graph justifies it, the method pairwise gives an "
                "odds ratio, and eif a mean, without fitting the whole model."
            )

    @cached_property
    def owners(self) -> dict[str, list[int]]:
        """The parameters of each node's factor."""
        return {
            name: factor.parameters.tolist()
            if isinstance(factor, TableFactor)
            else sorted(
                self.index[s.name] for s in _symbols(factor.expressions) if s.name in self.index
            )
            for name, factor in self.factors.items()
        }

    @cached_property
    def tabled_covariates(self) -> tuple[str, ...]:
        """The variables with tables that a regression would take as given, with their causes."""
        spec = self.spec
        families = [name for name in self.factors if name in spec.distributions]
        modelled = {*families, *spec.indicator_of, *spec.indicators, *spec.latents}
        causes = () if spec.samples else independence.closure(self.parents, families)
        return tuple(
            name
            for name in self.factors
            if name in causes and modelled.isdisjoint(independence.closure(self.parents, [name]))
        )

    def shown(self, theta: Floats) -> tuple[Floats, Floats]:
        """Return the parameters as they are named, with table entries as probabilities.

        Their derivatives come second, with a row for each.
        """
        values, jacobian = theta.copy(), np.eye(self.size)
        for table in self.tables:
            entries = table.parameters
            values[entries] = np.exp(table.log_probabilities(theta))[table.free]
            jacobian[entries[:, None], entries] = table.jacobian(table.log_probabilities(theta))
        return values, jacobian

    def vector(self, values: Mapping[str, float | Fraction]) -> Floats:
        """Undo `shown`, given the parameters by name. A table that is left out is uniform."""
        theta = np.zeros(self.size)
        theta[: len(self.named)] = [float(values[name]) for name in self.named]
        for table in self.tables:
            if self.names[table.parameters[0]] not in values:
                continue
            for row in (line[line >= 0] for line in table.index):
                entries = [values[self.names[k]] for k in row]
                rest = 1 - sum(entries)
                theta[row] = np.log([float(x / rest) for x in entries])
        return theta

    def columns(self, name: str) -> list[str]:
        """Return a node's name, or the names of its components."""
        return self.spec.nodes[name].components

    def values_of(self, sample: "Sample") -> dict[str, Floats]:
        """Return a sample's variables and indicators, with a column for each component."""
        columns = {
            column: array
            for name, values in sample.values.items()
            for column, array in zip(self.columns(name), np.atleast_2d(values.T), strict=True)
        }
        if sample.origin is not None:
            columns[designs.ORIGIN] = sample.origin.astype(float)
        return columns

    def can_respond(self, name: str, values: Mapping[str, Floats | float]) -> Bools:
        """Say in which rows a node's parents leave it any choice."""
        is_free = np.asarray(True)
        for parent, when, _ in self.spec.nodes[name].forced:
            is_free = is_free & (values[parent] != when)
        return is_free

    def log_density(
        self,
        nodes: Iterable[str],
        theta: Floats,
        values: Columns,
        size: int,
        parameters: Ints | None = None,
    ) -> tuple[Floats, Floats]:
        """Return the sum of some nodes' log densities, and its gradient in any `parameters`."""
        total = np.zeros(size)
        scores = np.zeros((0 if parameters is None else len(parameters), size))
        for name in nodes:
            for form, where in self.factors[name].terms(values, np.full(size, WHOLE)):
                if not where.any():
                    continue
                at = slice(None) if where.all() else np.flatnonzero(where)
                bound = form.on({key: column[at] for key, column in values.items()})
                here = bound.at(theta, parameters is not None)
                total[at] += here.value
                if parameters is not None:
                    slots = np.searchsorted(parameters, here.parameters)
                    for slot, score in zip(slots, here.scores(int(where.sum())), strict=True):
                        scores[slot, at] += score
        return total, scores


def numeric(spec: Spec, ignorable: bool = False) -> QuadratureLaw:
    """Return a model's numeric side. What it asks and knows plays no part."""
    return _cached(replace(spec, known=(), values={}), ignorable)


_cached = lru_cache(maxsize=64)(QuadratureLaw)


def obstacle(spec: Spec, ignorable: bool = False) -> str | None:
    """Say why a model has no likelihood to maximise, or return None if it has one."""
    nodes = _modelled(spec, ignorable)
    unrestricted = [n for n in nodes if n not in spec.distributions and not is_tabled(spec, n)]
    for name in (name for name in nodes if name in spec.distributions):
        if spec.nodes[name].has_open_function:
            return (
                f"the family of {name} has an unknown function of a variable with no levels, "
                "which is no finite list of parameters"
            )
    for name in unrestricted:
        scope = (name, *spec.nodes[name].parents)
        earlier = spec.forcers(name)
        hidden = [
            other
            for other in scope
            if other in spec.latents
            or (other in spec.indicator_of and spec.indicator_of[other] not in earlier)
        ]
        if hidden and hidden[0] == name and not spec.nodes[name].levels:
            state = "is latent" if name in spec.latents else "can be missing"
            return f"{name} {state}, and has neither levels nor a family"
        if hidden:
            open_ = listing(p for p in scope if not spec.nodes[p].levels)
            unseen = "it" if hidden[0] == name else f"its parent {hidden[0]}"
            return f"{name} needs a family, since {unseen} can be unseen and {open_} has no levels"
    if len(unrestricted) == len(nodes):
        return "no variable has levels or a family"
    return designs.obstacle(spec, unrestricted)


def _modelled(spec: Spec, ignorable: bool) -> tuple[str, ...]:
    """Return the nodes, but with `ignorable` none that only the mechanism needs."""
    parents = independence.parents_of(spec)
    return spec.ordered(independence.closure(parents, spec.variables) if ignorable else parents)


def _layout(spec: Spec, tabled: list[str]) -> Layout:
    nodes = {}
    for name, node in spec.nodes.items():
        if name not in tabled:
            named = spec.ordered(parent for zero in node.every_zero for parent, _ in zero.when)
            node = replace(node, parents=named, levels=node.levels or numbered(2))
        nodes[name] = replace(node, copies=())
    plain = replace(spec, nodes=nodes, known=(), mechanism=None, undirected=())
    return Layout(plain.without_families())


def _symbols(expressions: Iterable[sympy.Expr]) -> set[sympy.Symbol]:
    return {s for expr in expressions for s in expr.free_symbols}
