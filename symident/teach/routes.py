"""The derivations that a student can do by hand, each with its reasons.

* `chain`: the chain rule, where d-separation lets each factor be read from the units in which its
  variables are seen (Mohan, Pearl and Tian 2013).
* `weights`: complete cases, divided by response probabilities that can be read in that way.
* `shadow`: linear equations for a response probability, from a shadow variable.

The engines know more, and will learn more still. Questions are chosen by these three alone, so that
a stronger engine changes no worksheet. The engines then give the answer.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from symident.model.names import probability
from symident.teach.diagrams import Diagram, read_probability
from symident.teach.problems import Block, bullets, display, maths, tex


class Factor(NamedTuple):
    """P(node | given), which equals P(node | given, each of `gates` at 1)."""

    node: str
    given: tuple[str, ...]
    gates: tuple[str, ...]

    def sides(self, state: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the event and the condition at these levels. Indicators are at 1."""
        given = {name: state.get(name, 1) for name in self.given + self.gates}
        return {self.node: state.get(self.node, 1)}, given

    def reason(self) -> str:
        node, *held = (f"{n}=1" if n.startswith("R_") else n for n in (self.node, *self.given))
        plain = tex(probability([node], held))
        if not self.gates:
            return f"${plain}$ is read from the data as it stands."
        given = f" given {maths(self.given)}" * bool(self.given)
        return (
            f"${self.node}$ is d-separated from {maths(self.gates)}{given}, so ${plain}$ can be "
            f"read from the units with {maths(gate[2:] for gate in self.gates)} seen."
        )


@dataclass(frozen=True)
class Route:
    """A way to the law of `variables` given `given`."""

    kind: Literal["chain", "weights", "shadow"]
    diagram: Diagram
    variables: tuple[str, ...]
    given: tuple[str, ...] = ()
    factors: tuple[Factor, ...] = ()
    """For `shadow`, the variables are the shadow and the hidden one, and there are no factors."""
    cancelled: tuple[str, ...] = ()
    """Indicators whose response probabilities are left out, since they cancel in a conditional."""

    def cell(self, state: Mapping[str, Any]) -> tuple[str, str]:
        """Return the numerator and the denominator, if any, of one cell."""
        written = self.diagram.written
        product = "*".join(written(*factor.sides(state)) for factor in self.factors)
        if self.kind == "chain":
            return product, ""
        gates = dict.fromkeys(self.diagram.gates(self.variables), 1)
        return written({v: state[v] for v in self.variables} | gates), product

    def formula(self, query: str) -> str:
        """Write a query in observed probabilities, as a student would type it."""

        def total(fixed: Mapping[str, int]) -> str:
            rest = [name for name in self.variables if name not in fixed]
            cells = (self.cell(state | dict(fixed)) for state in self.diagram.states(rest))
            return " + ".join(f"{top}/({low})" if low else top for top, low in cells)

        event, given = read_probability(query)
        whole = total(event | given)
        return whole if len(given) == len(self.given) else f"({whole}) / ({total(given)})"

    def working(self, query: str) -> list[Block]:
        """Derive a query, giving the reason for each step."""
        if self.kind == "shadow":
            return [*self.equations(), f"That law gives ${tex(query)}$."]
        event, given = read_probability(query)
        fixed = event | given
        summed = {v: v.lower() for v in self.variables if v not in fixed}
        steps: list[Block] = [bullets(factor.reason() for factor in self.factors)]
        if len(given) > len(self.given):
            every = {v: v.lower() for v in self.variables}
            ratio = rf"{tex(self.diagram.written(fixed))} / {tex(self.diagram.written(given))}"
            cell, last = tex(self.diagram.written(every)), f"${tex(query)} = {ratio}$"
            if self.cancelled:
                return [
                    *steps,
                    f"The response probability of {maths(self.cancelled)} depends on no variable "
                    f"but {maths(given)}. So, up to a factor that depends on {maths(given)} alone,",
                    display(rf"{cell} \propto {self.typeset(every)}."),
                    f"That factor cancels in {last}, whose terms are sums of such cells.",
                ]
            return [
                *steps,
                f"{self.rule}, every cell of the joint law is",
                display(f"{cell} = {self.typeset(every)}."),
                f"Adding cells gives both terms of {last}.",
            ]
        total = rf"\sum_{{{', '.join(summed.values())}}} " * bool(summed)
        equation = display(f"{tex(query)} = {total}{self.typeset(fixed | summed)}.")
        if self.kind == "chain" and len(self.factors) == 1:
            return [f"{self.factors[0].reason()} So", equation]
        return [*steps, f"{self.rule},", equation]

    @property
    def rule(self) -> str:
        if self.kind == "chain":
            return "By the chain rule"
        return "A complete case is seen with the product of these probabilities. Dividing by it"

    def typeset(self, state: Mapping[str, Any]) -> str:
        top, low = map(tex, self.cell(state))
        return rf"\frac{{{top}}}{{{low}}}" if low else top

    def equations(self) -> list[Block]:
        """Give the shadow variable's argument."""
        shadow, hidden = self.variables
        at, gate = {shadow: shadow.lower()}, {f"R_{hidden}": 1}
        written = self.diagram.written
        seen = [tex(written(at | {hidden: k} | gate)) for k in (0, 1)]
        return [
            f"${shadow}$ is a shadow variable: it is always seen, it is joined to ${hidden}$, and "
            f"it is d-separated from $R_{hidden}$ given ${hidden}$. With the weights "
            f"$w_j = 1/{tex(written(gate, {hidden: 'j'}))}$, the seen units must add up to all:",
            display(
                f"w_0 {seen[0]} + w_1 {seen[1]} = {tex(written(at))}"
                rf"\quad ({shadow.lower()} = 0, 1)."
            ),
            f"These two linear equations have one solution unless ${shadow}$ and ${hidden}$ are "
            f"independent. The weighted cells are then the law of ${shadow}$ and ${hidden}$.",
        ]


def find(diagram: Diagram, nodes: Sequence[str], given: Sequence[str] = ()) -> Route | None:
    """Return the shortest route to P(nodes | given), if there is one."""
    wanted = {*nodes, *given}
    if not wanted <= set(diagram.variables):
        return None
    rest = [name for name in diagram.variables if name not in wanted]
    sets = [
        tuple(name for name in diagram.variables if name in {*wanted, *extra})
        for count in range(len(rest) + 1)
        for extra in itertools.combinations(rest, count)
    ]
    routes = itertools.chain(
        (r for names in sets for r in _chains(diagram, names, tuple(given))),
        (r for names in sets if given for r in _chains(diagram, names, ())),
        (r for names in sets for r in _weights(diagram, names, given)),
        shadows(diagram, wanted),
    )
    return next(routes, None)


def for_query(diagram: Diagram, query: str) -> Route | None:
    event, given = read_probability(query)
    return find(diagram, list(event), list(given))


@lru_cache(maxsize=256)
def _factor(diagram: Diagram, node: str, given: tuple[str, ...]) -> Factor | None:
    gates = tuple(gate for gate in diagram.gates([node, *given]) if gate not in given)
    readable = node not in gates and diagram.separated([node], gates, given)
    return Factor(node, given, gates) if readable else None


def _chains(diagram: Diagram, names: tuple[str, ...], given: tuple[str, ...]) -> Iterator[Route]:
    for order in itertools.permutations(name for name in names if name not in given):
        factors = [_factor(diagram, name, given + order[:k]) for k, name in enumerate(order)]
        if all(factors):
            yield Route("chain", diagram, order, given, tuple(filter(None, factors)))


def _weights(diagram: Diagram, names: tuple[str, ...], given: Sequence[str]) -> Iterator[Route]:
    """With `given`, a response probability that depends on those alone need not be found."""
    gates = diagram.gates(names)
    if all(set(diagram.parents[gate]) <= {*names, *gates} for gate in gates):
        idle = tuple(g for g in gates if given and set(diagram.parents[g]) <= {*given, *gates})
        factors = [_factor(diagram, g, diagram.parents[g]) for g in gates if g not in idle]
        if factors and all(factors):
            yield Route("weights", diagram, names, (), tuple(filter(None, factors)), idle)


def shadows(diagram: Diagram, wanted: set[str]) -> Iterator[Route]:
    """Yield the routes by a shadow variable to a law that holds the wanted variables."""
    always = [name for name in diagram.variables if name not in diagram.missing]
    for hidden, shadow in itertools.product(diagram.missing, always):
        joined = {(hidden, shadow), (shadow, hidden)} & set(diagram.edges)
        if joined and diagram.parents[f"R_{hidden}"] == (hidden,) and wanted <= {hidden, shadow}:
            yield Route("shadow", diagram, (shadow, hidden))
