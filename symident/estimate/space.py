"""Where the parameters may lie, and coordinates in which they are free.

A parameter with a known value is left out. One with a range of its own becomes a logarithm or a
log odds, so that its ends lie at infinity. Limits on several parameters stay as inequalities.
"""

from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache
from typing import TypeAlias

import numpy as np
import sympy
from scipy import special

from symident.errors import InputError
from symident.law.closed_form.domain import Domain
from symident.law.closed_form.joint import ClosedFormLaw
from symident.law.quadrature.expectations import refuse_impossible_values
from symident.law.quadrature.joint import QuadratureLaw
from symident.model.expressions import Apply, Expr, Parameter
from symident.model.functions import complement, symbol, write
from symident.model.query_reader import read_knowledge
from symident.model.spec import Spec
from symident.numerics.arrays import Floats
from symident.numerics.derivatives import Formula

Constant: TypeAlias = "Fraction | float | sympy.Expr"


class ParameterSpace:
    """Maps free coordinates to a model's vector of parameters."""

    def __init__(self, model: QuadratureLaw, fixed: Mapping[str, Constant]) -> None:
        self.model = model
        exact = {symbol(name): sympy.S(value) for name, value in fixed.items()}
        try:
            self.domain = _domain(model, exact)
        except InputError as error:
            if not fixed:
                raise
            raise InputError(f"A value is outside the model. {error}") from None
        self.free = np.array([k for k, name in enumerate(model.names) if name not in fixed], int)
        self.size = len(self.free)
        self._base = np.array([float(fixed.get(name, 0)) for name in model.names])
        self.ranges = {s.name: (float(a), float(b)) for s, (a, b) in self.domain.box.items()}
        ends = [self.ranges.get(model.names[k], (-np.inf, np.inf)) for k in self.free]
        self._low, self._high = np.array(ends, dtype=float).reshape(-1, 2).T
        below, above = np.isfinite(self._low), np.isfinite(self._high)
        self.two_sided, self.one_sided = below & above, below ^ above
        self._end, self._sign = np.where(below, self._low, self._high), np.where(below, 1.0, -1.0)
        self.bounded = below | above | (self.free >= len(model.named))
        """The coordinates that have no unit: logarithms and log odds."""
        limits = _inequalities(self.domain)
        self.inequalities = {write(expr): Formula(expr, model.index) for expr in limits}
        """What else must be positive, under the words for it."""
        logs = (sympy.log(h, evaluate=False) - sympy.log(1 + h, evaluate=False) for h in limits)
        self.barrier = Formula(sympy.Add(*logs), model.index).on({})
        """It falls to minus infinity at a limit, and is level far from them."""

    def theta(self, u: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the parameters, and the first and second derivatives of those that are free."""
        value, first, second = u.copy(), np.ones(self.size), np.zeros(self.size)
        if self.one_sided.any():
            which = self.one_sided
            first[which] = second[which] = self._sign[which] * np.exp(u[which])
            value[which] = self._end[which] + first[which]
        if self.two_sided.any():
            which = self.two_sided
            share, rest = special.expit(u[which]), special.expit(-u[which])
            width = self._high[which] - self._low[which]
            value[which] = self._low[which] + width * share
            first[which] = width * share * rest
            second[which] = first[which] * (rest - share)
        theta = self._base.copy()
        theta[self.free] = value
        return theta, first, second

    def coordinates(self, theta: Floats) -> Floats:
        u = theta[self.free]
        which = self.one_sided
        u[which] = np.log(self._sign[which] * (u[which] - self._end[which]))
        which = self.two_sided
        u[which] = np.log((u[which] - self._low[which]) / (self._high[which] - u[which]))
        return np.asarray(
            u.clip(np.where(self.bounded, -700, -np.inf), np.where(self.two_sided, 30, np.inf))
        )

    def is_inside(self, u: Floats) -> bool:
        if not self.inequalities:
            return True
        theta = self.theta(u)[0]
        return all(inequality.value(theta, {}) > 0 for inequality in self.inequalities.values())

    def toward(self, u: Floats, move: Floats) -> Floats:
        """Return a point after a move, which is halved until it stays inside, or else not made."""
        trials = (u + move / 2**halvings for halvings in range(8))
        return next(filter(self.is_inside, trials), u)

    def draw(self, rng: np.random.Generator) -> Floats:
        """Return a random point inside, of moderate size."""
        theta = rng.normal(size=self.model.size)
        for s, value in self.domain.sample(rng).items():
            theta[self.model.index[s.name]] = float(value)
        return self.coordinates(theta)


def space(model: QuadratureLaw, fixed: Mapping[str, Constant]) -> ParameterSpace:
    return _space(model, tuple((name, fixed[name]) for name in model.named if name in fixed))


def stated_equations(spec: Spec) -> list[tuple[str, Expr]]:
    """Return the known equations, but for those that list a restriction cell by cell."""
    knowledge = read_knowledge(spec)
    listed = {restriction.text for restriction in knowledge.restrictions}
    return [each for each in knowledge.equations if knowledge.origins.get(each[0]) not in listed]


def known_values(spec: Spec) -> tuple[dict[str, Fraction], list[tuple[str, Expr]]]:
    """Return the parameters that are set to a number, and the other known equations."""
    fixed: dict[str, Fraction] = {}
    others = []
    for text, difference in stated_equations(spec):
        match difference:
            case Apply("+", (Parameter(name), Fraction() as c)):
                value = -c
            case Apply("+", (Fraction() as c, Apply("*", (-1, Parameter(name))))):
                value = c
            case _:
                refuse_impossible_values(spec, difference)
                others.append((text, difference))
                continue
        if fixed.setdefault(name, value) != value:
            raise InputError(f"The known value {text} contradicts another. Correct the wrong one.")
    return fixed, others


@lru_cache(maxsize=256)
def _space(model: QuadratureLaw, fixed: tuple[tuple[str, Constant], ...]) -> ParameterSpace:
    return ParameterSpace(model, dict(fixed))


def _domain(model: QuadratureLaw, fixed: Mapping[sympy.Symbol, sympy.Expr]) -> Domain:
    """Return the checker's domain, sparing it the parents that put no limit on any parameter."""
    spec, nodes, laws = model.spec, {}, {}
    for name, node in spec.nodes.items():
        nodes[name] = replace(node, parents=())
        if law := spec.distributions.get(name):
            doubtful = {w: e for w, e in law.positive.items() if not _is_positive(e)}
            parts = (p for a in law.arguments.values() for p in a.atoms(sympy.log, sympy.Pow))
            partial = [p for p in parts if not _is_total(p)]
            if name not in model.factors:
                doubtful, partial = {}, []
            used = {s.name for expr in (*doubtful.values(), *partial) for s in expr.free_symbols}
            parents = tuple(p for p in node.parents if used.intersection(model.columns(p)))
            nodes[name] = replace(node, parents=parents)
            arguments = {str(k): part for k, part in enumerate(partial)}
            laws[name] = replace(law, positive=doubtful, arguments=arguments)
    intervals = {name: text for name, text in spec.intervals.items() if name in model.index}
    plain = replace(spec, nodes=nodes, distributions=laws, intervals=intervals)
    joint = ClosedFormLaw(replace(plain, parameters=model.named), fixed=fixed)
    joint.tabled = []
    return joint.domain


def _is_positive(expr: sympy.Expr) -> bool:
    return bool(expr.is_positive or complement(1 - expr).is_positive)


def _is_total(part: sympy.Expr) -> bool:
    """Say whether a logarithm or a power has a value whatever its symbols are."""
    whole = part.is_Pow and part.exp.is_Integer and part.exp > 0
    return bool(whole or part.args[0].is_positive)


def _inequalities(domain: Domain) -> list[sympy.Expr]:
    """Return the limits that the parameters' own ranges do not imply."""
    sides = [side for s, (low, high) in domain.box.items() for side in (s - low, high - s)]
    box = Domain(domain.parameters, {side: "a range" for side in sides if side.is_finite})
    return [
        expr for expr in domain.positive if box.sign(expr) != 1 and box.sign(expr.factor()) != 1
    ]
