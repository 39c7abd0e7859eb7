"""Test the hypotheses of docs/lemmas/hidden-tilt.md, and that such a tilt moves a query.

A query is seen to move if it holds the variable's law, or if one of its cells weighs some values of
the variable more than others and otherwise names only variables whose joint law stays as it is.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

import sympy
from sympy import Expr

from symident.algebra.analytic import ball
from symident.algebra.spans import is_nonzero
from symident.budget import rewrite
from symident.certificates import texts
from symident.checker.families import closed_values
from symident.checker.families.densities import Case, Densities
from symident.checker.families.open_latents import readable
from symident.checker.findings import WrongError
from symident.errors import UnsettledError
from symident.model import expressions as ex
from symident.model import integrands
from symident.model.arguments import components
from symident.model.expressions import Comparison, Integral, Prob, Variable, averaged_variable
from symident.model.functions import is_share, symbol
from symident.model.queries import Query
from symident.model.spec import Spec
from symident.model.symbolic import apply, as_sympy

Pins = dict[str, Sequence[int | Fraction]]


class Stratum(NamedTuple):
    """The nodes that have one value in a set, and the value of each comparison on the others."""

    state: dict[str, Case]
    comparisons: dict[Expr, Expr]


class Censored:
    """A variable that causes its own indicator, which has no family.

    Attributes
    ----------
    readable : set of str
        The nodes that the indicator may depend on.
    hidden_with : set of str
        The variable, and the descendants that it reaches through what its indicator hides.
    shadows : tuple of str
        The other nodes that those cause. Each has a family.
    effects : tuple of sympy.Expr
        The arguments of those families.
    """

    def __init__(self, model: Densities, name: str) -> None:
        spec, self.model, self.name = model.spec, model, name
        self.indicator = spec.indicator_of.get(name, "")
        causes = model.parents.get(self.indicator, ())
        if self.indicator in spec.distributions or name not in causes:
            raise WrongError(f"{name:.40} does not cause an unrestricted indicator of its own.")
        self.readable, self.hidden_with, shadows = readable(spec, self.indicator), {name}, []
        for other, parents in model.parents.items():
            if other != self.indicator and not self.hidden_with.isdisjoint(parents):
                if spec.indicator_of.get(other) == self.indicator:
                    self.hidden_with.add(other)
                else:
                    shadows.append(other)
        if not spec.distributions.keys() >= set(shadows):
            raise WrongError(f"an unrestricted effect of {name} may reveal its law.", name)
        self.shadows = tuple(shadows)
        self.effects = tuple(x for s in shadows for x in spec.distributions[s].arguments.values())

    def symbols(self, names: Iterable[str]) -> set[str]:
        return {x for name in names for x in self.model.spec.nodes[name].components}

    def is_idle(self, effects: Iterable[Expr]) -> bool:
        """Say whether the shadows' arguments, in some stratum, hold no hidden variable."""
        used = (s.name for effect in effects for s in rewrite.expand_mul(effect).free_symbols)
        return self.symbols(self.hidden_with).isdisjoint(used)

    def idle_stratum(self, point: Mapping[str, Sequence[str]], query: Query) -> Stratum:
        """Return the stratum around a point, having shown that a tilt there moves a query."""
        spec, parents = self.model.spec, set(self.model.parents[self.name])
        is_free = not spec.has_statements and self.name not in spec.distributions
        if not (is_free and self.readable >= parents >= point.keys()):
            raise WrongError(f"the law of {self.name} is not free to change unseen.", self.name)
        stratum, effects = self._around(point)
        if not self.is_idle(effects):
            raise WrongError(f"{self.name} has an effect in the certificate's stratum.", self.name)
        switched = {s.name for switch in stratum.comparisons for s in switch.free_symbols}

        def meets(name: str, values: Sequence[int | Fraction], is_ranging: bool) -> bool:
            if spec.nodes[name].levels:
                return name not in stratum.state or int(stratum.state[name][0]) in values
            return is_ranging or not (name in stratum.state or switched & self.symbols([name]))

        if (self.name in query.law and query.keyword != "parameters") or any(
            all(meets(name, values, term.integral is None) for name, values in others.items())
            for term, others in self._terms(query)
        ):
            return stratum
        raise UnsettledError(f"{query.text} was not seen to move within the stratum.")

    def is_shifted(self, s: sympy.Symbol, sign: Callable[[Expr], object], query: Query) -> bool:
        """Say whether a query is a mean that a parameter moves one way, whatever the parents."""
        spec = self.model.spec
        law, is_binary = spec.distributions[self.name], len(spec.nodes[self.name].levels) == 2
        is_mean = any(is_binary or averaged_variable(term) for term, _ in self._terms(query))
        slopes = [self.model.at(mean, {}).diff(s) for mean in law.mean]
        return is_mean and len(slopes) == 1 and bool(sign(slopes[0]))

    def _around(self, point: Mapping[str, Sequence[str]]) -> tuple[Stratum, list[Expr]]:
        """Return a set of positive probability, and the shadows' arguments within it."""
        stratum, ranging = Stratum({}, {}), {}
        inside: dict[Expr, Expr] = {}
        for name, written in point.items():
            value, cases = tuple(texts.read(x, {}) for x in written), self.model.cases(name)
            x, is_whole = cases[-1][0], len(value) == len(cases[-1])
            is_count = x.is_Symbol and x.is_nonnegative and not x.is_positive
            if value in cases or (is_whole and is_count and value[0].is_Integer and value[0] >= 0):
                stratum.state[name] = value
            elif is_whole and x.is_Symbol and not is_count and _is_within(x, value[0]):
                ranging[name] = cases[-1]
                inside |= dict(zip(cases[-1], value, strict=True))
                if len(cases) > 1:  # The symbol leaves out the atom at 0.
                    off_atom = sympy.Piecewise((1, symbol(x.name) > 0), (0, True))
                    stratum.comparisons[off_atom] = sympy.S.One
            else:
                raise WrongError(f"the certificate gives {name} a value that it never takes.", name)
        effects = sympy.Tuple(*(self.model.at(x, stratum.state | ranging) for x in self.effects))
        for switch in sympy.ordered(effects.atoms(sympy.Piecewise)):
            if switch.free_symbols.issubset(inside):
                gaps = ((test.lhs - test.rhs).xreplace(inside) for test in switch.atoms(sympy.Rel))
                if not all(is_nonzero(ball(gap)) for gap in gaps):
                    raise WrongError("the certificate's point is on the edge of its stratum.")
                stratum.comparisons[switch] = switch.xreplace(inside)
        return stratum, [*effects.xreplace(stratum.comparisons)]

    def _terms(self, query: Query) -> Iterator[tuple[Prob, Pins]]:
        """Yield each cell that is the variable's mean, or the probability of some of its values.

        Each comes with what it says of other variables. Any values that it allows can occur
        together.
        """
        spec, name = self.model.spec, self.name
        for _, term in () if query.omits_values else query.cells:
            if not isinstance(term, Prob) or not _is_about(spec, name, term, query.is_table):
                continue
            if term.integral and not _is_possible_apart(spec, term.integral):
                continue
            settings = term.integral.given if term.integral and averaged_variable(term) else ()
            others: Pins = {other: levels for other, levels in term.joint if other != name}
            others |= {other: (x,) for other, x in settings if isinstance(x, Fraction)}
            if others.keys() <= set(spec.variables) - self.hidden_with:
                yield term, others


def _is_within(x: sympy.Symbol, value: Expr) -> bool:
    return bool((value > 0 or not x.is_positive) and (value < 1 or not is_share(x)))


def _is_possible_apart(spec: Spec, integral: Integral) -> bool:
    """Return True if a term's comparisons and values can hold, whatever the nodes with levels do.

    A condition such as X*W > 1 may rule out W=0, and a count is never sqrt(2).
    """
    return (
        integrands.nodes_in(integral.within) <= set(spec.undeclared)
        and all(isinstance(value, Fraction | str) for _, value in integral.given)
        and bool(integrands.values_taken(spec, Fraction(1), integral.within, integral.given))
    )


def _is_about(spec: Spec, name: str, term: Prob, is_table: bool) -> bool:
    """Say whether a term weighs some values of a variable more than it does others."""
    levels = dict(term.event).get(name)
    if levels is None or name in dict(term.given):
        return False
    is_proper = 0 < len(levels) < len(spec.nodes[name].levels)
    if term.integral is None:
        return is_table or is_proper
    integrand = term.integral.integrand
    if term.integral.point or integrand == 1:
        return is_proper and not term.integral.point
    if isinstance(integrand, Comparison) and isinstance(integrand.cut, Fraction):
        is_half_line = integrand.sign in ("<", "<=", ">", ">=") and spec.is_continuous(name)
        return is_half_line and isinstance(integrand.left, Variable) and integrand.left.node == name
    is_whole = len(levels) >= len(spec.nodes[name].levels)
    return is_whole and isinstance(integrand, Variable) and integrand.node == name


def means_exist(model: Densities, query: Query, by_size: bool = False) -> bool:
    """Return True if each mean that a query takes is finite, at every law.

    A closed form does not show it. That comes from averaging over one node at a time, which gives
    0 for a normal variable with the mean 0 however heavy the tails that its variance lends it.
    With `by_size`, it is enough to have one for a size of what is averaged, where nothing cancels.
    """

    def bounded(leaf: ex.Expr) -> Expr:
        return sympy.Dummy() if isinstance(leaf, Comparison) else as_sympy(leaf)

    def is_finite(term: ex.Expr) -> bool:
        if isinstance(term, ex.Mediated):
            return _have_moments(model, [symbol(term.outcome)], ())
        if not isinstance(term, Prob | ex.Causal) or not (integral := term.integral):
            return True
        formula = ex.interpret(integral.integrand, bounded, apply)
        return _have_moments(model, [formula], dict(integral.given + integral.do))

    terms = (term for _, cell in query.cells for term in ex.leaves(cell))
    return all(is_finite(x) or (by_size and closed_values.has_size(model, x)) for x in terms)


def _have_moments(model: Densities, formulas: Iterable[Expr], held: Collection[str]) -> bool:
    """Return True if some formulas have all their moments, with some nodes held at a value.

    Comparisons aside, they must be polynomials in the nodes with infinitely many values, and those
    must have all theirs. A node with no family is taken to.
    """

    def varies(name: str) -> bool:
        return name not in held and bool(model.cases(name)[-1][0].is_Symbol)

    def has_moments(name: str) -> bool:
        law = model.spec.distributions.get(name)
        if law and law.tail_index != sympy.oo:
            return False
        if law and law.normal:
            return _have_moments(model, [*law.mean, *law.variance], held)
        return law is None or not any(map(varies, model.parents[name]))

    whole = sympy.Tuple(*formulas)
    whole = whole.xreplace({switch: sympy.Dummy() for switch in whole.atoms(sympy.Piecewise)})
    for name in filter(varies, model.spec.nodes):
        symbols = components(model.spec.nodes[name])
        holding = [formula for formula in whole if formula.has(*symbols)]
        if holding and not (all(f.is_polynomial(*symbols) for f in holding) and has_moments(name)):
            return False
    return True
