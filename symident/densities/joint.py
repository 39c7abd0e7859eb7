"""A model's nodes as densities in sympy, and its margins in closed form.

A state gives each node its values: numbers for a point of its support, or symbols for its other
values. An unrestricted table with finitely many entries has a parameter for each. Any other
unrestricted node has no density here: it is a nuisance.
"""

import itertools
import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property, lru_cache
from types import FunctionType
from typing import Any

import sympy

from symident import budget
from symident.algebra import analytic, closed_forms
from symident.densities.domain import Domain
from symident.errors import InputError, LimitError, UnsettledError
from symident.model import independence
from symident.model.arguments import components
from symident.model.declarations import read_interval
from symident.model.families import Distribution, Powers, bernoulli, categorical
from symident.model.functions import Phi, expit, symbol, write
from symident.model.names import listing, probability
from symident.model.spec import Spec

MAX_STATES = 4_096
MAX_PARAMETERS = 400
_MAX_CORNERS = 256

State = Mapping[str, tuple[Any, ...]]

_ASSUMPTIONS = {
    "real": {"real": True},
    "positive": {"positive": True},
    "count": {"nonnegative": True},
}


class NoClosedFormError(UnsettledError):
    """A sum or an integral cannot be done exactly."""


class Joint:
    def __init__(
        self, spec: Spec, mechanisms: bool = True, fixed: Mapping[Any, Any] | None = None
    ) -> None:
        """Unrestricted indicators get parameters only with `mechanisms`. `fixed` replaces some."""
        self.spec = spec
        self.fixed = dict(fixed or {})
        self.parents = independence.parents_of(spec)
        self.tabled = [
            name
            for name, node in spec.nodes.items()
            if name not in spec.distributions
            and (mechanisms or node.role != "indicator")
            and node.levels
            and all(spec.nodes[parent].levels for parent in node.parents)
        ]
        self.nuisance = [
            n for n in spec.nodes if n not in spec.distributions and n not in self.tabled
        ]
        self.overrides: dict[str, Any] = {}
        """For a nuisance indicator: a function from a state to its probability of "seen"."""
        self._logs: dict[Any, Any] = {}

    @cached_property
    def declared(self) -> list[Any]:
        """Every parameter: those that are named, then the table entries."""
        count = sum(
            math.prod(len(self.spec.nodes[p].levels) for p in (*self.parents[n], n)) // 2
            for n in self.tabled
        )
        if len(self.spec.parameters) + count > MAX_PARAMETERS:
            raise LimitError(
                f"With families or --using, a model may have at most {MAX_PARAMETERS} parameters."
            )
        entries = [
            e
            for n in self.tabled
            for state in self.states(self.parents[n])
            for e in self.entries(n, state)
        ]
        return [*map(symbol, self.spec.parameters), *entries]

    @cached_property
    def parameters(self) -> list[Any]:
        return [s for s in self.declared if s not in self.fixed]

    @cached_property
    def domain(self) -> Domain:
        positive: dict[Any, str] = {}
        for name, text in self.spec.intervals.items():
            low, high = read_interval(name, text)
            sides = [
                (symbol(name) - low, f"{name} minus its lower limit"),
                (high - symbol(name), f"the upper limit of {name} minus {name}"),
            ]
            positive |= {
                side.xreplace(self.fixed): words for side, words in sides if side.is_finite
            }
        implied, unsure = [], []
        for expr, state, words, inner in self._requirements():
            limits, exact = _everywhere(expr, _variables(state))
            if limits is None:
                raise _unsure(expr, state, words)
            if not exact:
                unsure.append((limits, expr, state, words))
                continue
            positive |= dict.fromkeys(limits, words)
            if inner or expr.free_symbols & _variables(state):
                implied += limits
        domain = Domain(self.parameters, positive, implied)
        # Limits that are enough but not needed would cut valid laws out of the model.
        for limits, expr, state, words in unsure:
            if lacking := [limit for limit in limits if domain.sign(limit) != 1]:
                raise _unsure(expr, state, words, lacking)
        return domain

    @cached_property
    def exponents(self) -> set[Any]:
        """The parameters in exponents: taking them as logarithms keeps things rational."""
        arguments = (
            a.xreplace(self.fixed)
            for law in self.spec.distributions.values()
            for a in law.arguments.values()
        )
        inside = (f for argument in arguments for f in argument.atoms(sympy.exp, expit))
        return {s for f in inside for s in f.free_symbols}.intersection(self.parameters)

    def cases(self, name: str) -> list[tuple[Any, ...]]:
        """Return a node's points, and then symbols for its other values if it has any."""
        node, distribution = self.spec.nodes[name], self.spec.distributions.get(name)
        points = distribution.points if distribution else [(k,) for k in range(len(node.levels))]
        kind = distribution.kind if distribution else None if node.levels else "real"
        others = (
            [tuple(sympy.Symbol(s.name, **_ASSUMPTIONS[kind]) for s in components(node))]
            if kind
            else []
        )
        return [tuple(map(sympy.Integer, point)) for point in points] + others

    def symbols(self, name: str) -> tuple[Any, ...]:
        """Return the symbols that stand for a node's value."""
        last = self.cases(name)[-1]
        return last if last[0].is_Symbol else tuple(components(self.spec.nodes[name]))

    def can_respond(self, name: str, state: State) -> bool:
        """Say whether dropout leaves a node any choice."""
        return name not in self.spec.dropout or self._possible({**state, **self.seen([name])})

    def states(self, names: Iterable[str], given: State | None = None) -> Iterator[State]:
        """Yield each possible combination of the nodes' cases."""
        given = given or {}
        names = [name for name in names if name not in given]
        options = [self.cases(name) for name in names]
        if math.prod(map(len, options)) > MAX_STATES:
            raise LimitError(
                f"{listing(names)} have more than {MAX_STATES:,} combinations of levels, the "
                "limit with families."
            )
        for values in itertools.product(*options):
            budget.check()
            state = {**given, **dict(zip(names, values, strict=True))}
            if self._possible(state):
                yield state

    def seen(self, indicators: Iterable[str]) -> dict[str, tuple[Any, ...]]:
        return {name: (sympy.Integer(self.spec.nodes[name].seen),) for name in indicators}

    def ancestors(self, names: Iterable[str]) -> tuple[str, ...]:
        return self.spec.ordered(independence.closure(self.parents, names))

    def bearing(self, targets: Iterable[str], given: Collection[str]) -> tuple[str, ...]:
        """Return the nodes whose densities reach a target, directly or through nodes not given."""
        reach, needed = set(targets), set[str]()
        nodes = self.ancestors([*reach, *given])
        while more := [n for n in nodes if n not in needed and reach & {n, *self.parents[n]}]:
            needed.update(more)
            reach.update(
                other for n in more for other in (n, *self.parents[n]) if other not in given
            )
        return self.spec.ordered(needed)

    def at(self, expr: Any, state: State) -> Any:
        """Put a state's values, and the fixed parameters, into an expression."""
        pairs = (
            pair
            for name, values in state.items()
            for pair in zip(components(self.spec.nodes[name]), values, strict=True)
        )
        return sympy.S(expr).xreplace(dict(pairs) | self.fixed)

    def distribution(self, name: str, state: State) -> Distribution | None:
        """Return a node's law at its parents' state, or None where dropout leaves it no choice."""
        node = self.spec.nodes[name]
        if not self.can_respond(name, state) or not self._possible(state):
            return None
        if name in self.spec.distributions:
            return self.spec.distributions[name]
        if name in self.nuisance and name not in self.overrides:
            raise NoClosedFormError(f"{name} is unrestricted.")
        entries = (
            [self.overrides[name](state)] if name in self.overrides else self.entries(name, state)
        )
        if node.role == "indicator":
            return bernoulli(entries[0] if node.seen else 1 - entries[0])
        return (
            categorical([1 - sympy.Add(*entries), *entries])
            if entries[1:]
            else bernoulli(entries[0])
        )

    def powers(self, name: str, state: State) -> Powers:
        distribution = self.distribution(name, state)
        if distribution is None:
            return []
        parents = {parent: state[parent] for parent in self.parents[name]}
        own = [
            sympy.Dummy(**value.assumptions0) if value.is_Symbol else value for value in state[name]
        ]
        back = dict(zip(own, state[name], strict=True))
        pairs = [
            [self.at(part, parents).xreplace(back) for part in pair]
            for pair in distribution.powers(own)
        ]
        return [(base, exponent) for base, exponent in pairs if exponent != 0 and base != 1]

    def density(self, name: str, state: State) -> Any:
        return sympy.Mul(*(base**exponent for base, exponent in self.powers(name, state)))

    def log_density(self, name: str, state: State) -> Any:
        key = name, tuple(state[n] for n in (*self.parents[name], name))
        if key not in self._logs:
            self._logs[key] = sympy.Add(
                *(e * self.domain.log(base) for base, e in self.powers(name, state))
            )
        return self._logs[key]

    def margin(self, state: State, nodes: Iterable[str], times: Any = 1) -> Any:
        """Multiply the nodes' densities and `times`, and integrate out those not in the state."""
        order = self.spec.ordered(nodes)

        def rest(k: int, state: State) -> Any:
            if k == len(order):
                return times(state) if isinstance(times, FunctionType) else self.at(times, state)
            name = order[k]
            if name in state:
                return self.density(name, state) * rest(k + 1, state)
            terms = []
            for wider in self.states([name], state):
                inner = rest(k + 1, wider)
                terms.append(
                    self._integral(name, wider, inner)
                    if wider[name][0].is_Symbol
                    else self.density(name, wider) * inner
                )
            return sympy.Add(*terms)

        if math.prod(len(self.cases(name)) for name in order if name not in state) > MAX_STATES:
            raise NoClosedFormError("Too many levels are hidden to sum over.")
        return rest(0, state)

    def log_margin(self, state: State, nodes: Iterable[str]) -> Any:
        """Return the logarithm of `margin`, with the nodes that touch nothing hidden kept apart."""
        nodes = list(nodes)
        apart = [n for n in nodes if all(other in state for other in (*self.parents[n], n))]
        rest = self.margin(state, [name for name in nodes if name not in apart])
        return sympy.Add(*(self.log_density(name, state) for name in apart), self.domain.log(rest))

    def _integral(self, name: str, state: State, inner: Any) -> Any:
        """Integrate over a node's other values: by its mean if that is enough, or as a normal."""
        distribution, symbols = self.distribution(name, state), state[name]
        assert distribution is not None
        terms = closed_forms.shapes(inner, symbols)
        if set(terms) <= {sympy.S.One, *symbols}:
            points = [{**state, name: point} for point in self.cases(name)[:-1]]
            moments = {sympy.S.One: 1 - sympy.Add(*(self.density(name, point) for point in points))}
            parents = {parent: state[parent] for parent in self.parents[name]}
            moments |= {
                s: self.at(mean, parents)
                for s, mean in zip(symbols, distribution.mean, strict=True)
            }
            return sympy.Add(
                *(coefficient * moments[shape] for shape, coefficient in terms.items())
            )
        result = self.density(name, state) * inner if distribution.normal else None
        for s in symbols:
            result = None if result is None else closed_forms.gaussian_integral(result, s, Phi)
        if result is None:
            raise NoClosedFormError(f"The integral over {name} has no closed form here.")
        return result

    def entries(self, name: str, state: State) -> list[Any]:
        spec, node = self.spec, self.spec.nodes[name]
        if not self.can_respond(name, state):
            return []
        given = [spec.term(parent, int(state[parent][0])) for parent in node.parents]
        levels = [node.seen] if node.role == "indicator" else range(1, len(node.levels))
        return [symbol(probability([spec.term(name, k)], given, gap="")) for k in levels]

    def _possible(self, state: State) -> bool:
        return self.spec.possible({r: int(state[r][0]) for r in self.spec.dropout if r in state})

    def _requirements(self) -> Iterator[tuple[Any, State, str, bool]]:
        """Yield what must be positive at each state, its words, and if it is inside an argument."""
        for name in (*self.spec.distributions, *self.tabled, *self.overrides):
            for state in self.states(self.parents[name]):
                distribution = self.distribution(name, state)
                if distribution is None:
                    continue
                for part in _partial_functions(tuple(distribution.arguments.values())):
                    yield from self._defined(part, state, f"{write(part)} in the law of {name}")
                for words, expr in distribution.positive.items():
                    words, value = f"{words} in the law of {name}", self.at(expr, state)
                    if value.has(sympy.zoo, sympy.nan, sympy.I):
                        raise InputError(f"There is no real value for {words}. Correct it.")
                    yield value, state, words, False

    def _defined(
        self, part: Any, state: State, words: str
    ) -> Iterator[tuple[Any, State, str, bool]]:
        """Yield what must be positive for a logarithm or a power to have a real value."""
        base = self.at(part.args[0], state)
        power = self.at(part.exp, state) if part.is_Pow else sympy.S.NaN
        if power.is_Integer:
            broken = power < 0 and _vanishes(base, _variables(state))
        elif power.is_positive and base.is_nonnegative:
            broken = False
        elif base.is_number:
            broken = not analytic.ball(base) > 0
        else:
            broken = False
            yield base, state, f"the {'base' if part.is_Pow else 'argument'} of {words}", True
        if broken:
            value = write(base) if base.is_number else "0"
            raise InputError(
                f"{write(part.args[0])} can be {value}, where {words} has no real value. "
                "Correct the formula."
            )


def _variables(state: State) -> set[Any]:
    return {value for values in state.values() for value in values if value.is_Symbol}


@lru_cache(maxsize=256)
def _partial_functions(arguments: tuple[Any, ...]) -> list[Any]:
    """Return the logarithms, roots and quotients in some expressions, the innermost first."""
    parts = (part for argument in arguments for part in sympy.postorder_traversal(argument))
    return [
        part
        for part in dict.fromkeys(parts)
        if (isinstance(part, sympy.log) or part.is_Pow)
        and not (part.is_Pow and part.exp.is_Integer and part.exp > 0)
        and not part.args[0].is_positive
    ]


def _vanishes(expr: Any, variables: set[Any]) -> bool:
    """Say whether an expression is evidently zero with positive probability."""
    if expr.is_Mul:
        return any(_vanishes(factor, variables) for factor in expr.args)
    if not expr.free_symbols & variables:
        return bool(expr == 0)
    switches = expr.atoms(sympy.Piecewise)
    if any(_vanishes(expr.xreplace({s: sympy.S(k)}), variables) for s in switches for k in (0, 1)):
        return True
    counts = [s for s in expr.free_symbols & variables if s.is_nonnegative and not s.is_positive]
    if counts and expr.free_symbols == {counts[0]} and expr.is_polynomial():
        roots = sympy.Poly(expr, counts[0]).ground_roots()
        return any(root.is_Integer and root >= 0 for root in roots)
    return any(expr.xreplace(dict.fromkeys(counts, sympy.S(k))) == 0 for k in (0, 1))


def _everywhere(expr: Any, variables: set[Any]) -> tuple[list[Any] | None, bool]:
    """Return expressions in the parameters whose positivity keeps one positive at every value.

    None means that none were found. The flag says that they are necessary too, but for a boundary.
    """
    factors = [f for f in sympy.Mul.make_args(sympy.together(expr)) if not f.is_positive]
    varying = [f for f in factors if not f.free_symbols.isdisjoint(variables)]
    if not varying:
        return [sympy.Mul(*factors)], True
    if closed_forms.below_one(1 - expr, variables):
        return [], True
    base, power = (varying[0].base, varying[0].exp) if varying[0].is_Pow else (varying[0], 1)
    if len(varying) > 1 or abs(power) != 1:
        return None, False
    terms = closed_forms.shapes(
        base * sympy.Mul(*(f for f in factors if f not in varying)), variables
    )
    corners = [(terms.pop(sympy.S.One, sympy.S.Zero), True)]
    slopes, exact = [], closed_forms.are_separate(terms, variables)
    # The expression is linear in the shapes, so it is least at a corner of their ranges.
    for shape, coefficient in terms.items():
        found = closed_forms.extent(shape, variables)
        exact &= found is not None
        ends = found or closed_forms.bounds(shape)
        finite = [(x, reached) for x, reached in ends if abs(x) != sympy.oo]
        slopes += [coefficient * sympy.sign(x) for x, _ in ends if abs(x) == sympy.oo]
        corners = [(c + coefficient * x, on and hit) for c, on in corners for x, hit in finite]
        if not 0 < len(corners) <= _MAX_CORNERS:
            return None, False
    corners = [(sympy.expand(value), reached) for value, reached in corners]
    if (0, True) in corners:
        return None, False
    limits = [value for value, _ in corners if value != 0] + slopes
    if any(limit.is_number and not analytic.ball(limit) > 0 for limit in limits):
        return None, False
    return limits, exact


def _unsure(expr: Any, state: State, words: str, enough: Iterable[Any] = ()) -> InputError:
    names = listing(sorted(map(str, expr.free_symbols & _variables(state))))
    limits = listing([f"{write(limit)} > 0" for limit in enough]) if enough else ""
    return InputError(
        f"{words[0].upper()}{words[1:]}, {write(expr)}, is not sure to be positive at every value "
        f"of {names}. Use a link such as exp( ) or expit( ), or a family with fewer values"
        + (f", or give ranges under [parameters] that make {limits}." if limits else ".")
    )
