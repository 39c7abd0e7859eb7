"""Plain questions that the graph answers: what the data can test, and what obstructs a query."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from symident.certificates.selection import Implied
from symident.graphical import full_law
from symident.model import independence
from symident.model.constructs import Construct
from symident.model.names import listing, quoted
from symident.model.queries import Query
from symident.model.question import Question
from symident.model.restrictions import sets_apart
from symident.model.spec import Spec
from symident.records import Obstruction

MAX_TESTABLE = 50
_VISITS = 6_000
"""About how many nodes the search for testable independences may visit in all."""


def testable(spec: Spec) -> tuple[Implied, ...]:
    """Return some independences that the graph implies, among what is seen."""
    return () if spec.samples else tuple(itertools.islice(_testable(spec), MAX_TESTABLE))


def sentence(spec: Spec, implied: Implied) -> str:
    """Put a testable independence into words."""
    held = [
        spec.term(name, spec.nodes[name].seen) if name in implied.seen else quoted(name)
        for name in spec.ordered(implied.given + implied.seen)
    ]
    conditions = f" given {listing(held, len(held))}" if held else ""
    return f"{quoted(implied.first)} is independent of {quoted(implied.second)}{conditions}"


def obstruction(spec: Spec, query: Query) -> Obstruction | None:
    """Name an obstruction among the nodes that bear on a query."""
    nodes = independence.closed_under_indicators(spec, query.nodes)
    return full_law.obstruction(replace(spec, nodes={name: spec.nodes[name] for name in nodes}))


def is_to_blame(question: Question, path: Obstruction) -> bool:
    """Say whether an obstruction may be named as the cause of a failure.

    A zero or a query on a latent can fail with no obstruction, and a restriction can undo one.
    """
    if question.constructs & (Construct.ZERO | Construct.LATENT_QUERY):
        return False
    return not any(sets_apart(each, set(path.nodes)) for each in question.knowledge.restrictions)


def _testable(spec: Spec) -> Iterator[Implied]:
    """Yield each node's independences from earlier ones, given its parents, that can be seen."""
    parents, pillows = independence.parents_of(spec), independence.without_latents(spec)
    children = independence.children_of(parents)
    order, gate_of, visits = list(pillows), spec.indicator_of, 0
    for k in range(1, len(order)):
        name, given = order[k], pillows[order[k]]
        gates = {gate_of[n] for n in (name, *given) if n in gate_of}
        if name in gates:
            continue
        reached = None
        for other in reversed(order[:k]):
            gate = gate_of.get(other, other)
            if other in given or other in gates or gate == name:
                continue
            if reached is None:
                reached = set(independence.connected(parents, children, [name], {*given, *gates}))
                visits += len(reached)
            seen = gates | ({gate} - {other})
            if other not in reached and gate in reached:
                wider = independence.connected(parents, children, [name], {*given, *seen})
                visits += len(wider)
                if other in wider:
                    continue
            visits += 1
            if visits > _VISITS:
                return
            if other in reached or not {name, other}.isdisjoint(spec.with_zeros):
                continue
            if not spec.rules_out(spec.indicator_levels(seen)):
                yield Implied(other, name, spec.ordered(set(given) - seen), spec.ordered(seen))
