"""The restrictions that a mechanism, an undirected edge or a seen copy as a cause stands for.

`Node.parents` always gives a DAG whose laws include the model's. These restrictions cut the model
out of it.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from symident.errors import LimitError
from symident.model.expressions import Event, Names
from symident.model.names import quoted
from symident.model.query_text import NO_INTERACTION
from symident.model.restrictions import Events, Independent, NoInteraction, Restriction, SameLaw
from symident.model.spec import Mechanism, Pattern, Spec

MAX_PATTERNS = 4_096


def implied(spec: Spec) -> tuple[Restriction, ...]:
    """Return the restrictions that a model has besides its known statements."""
    restrictions: list[Restriction] = [*_of_seen_copies(spec), *_of_undirected_edges(spec)]
    if spec.mechanism:
        restrictions += _of_mechanism(spec, spec.mechanism)
    return tuple(replace(each, text=written(spec, each)) for each in restrictions)


def written(spec: Spec, restriction: Restriction) -> str:
    """Write a restriction as it would be typed under `known`."""
    match restriction:
        case Independent(left, right, given, context):
            return f"{_list(left)} _||_ {_list(right)}{_bar(spec, given, (context,))}"
        case SameLaw(targets, given, first, second):
            return " = ".join(f"P({_list(targets)}{_bar(spec, given, e)})" for e in (first, second))
        case NoInteraction(among, given):
            return f"{NO_INTERACTION}({_list(among)}{_bar(spec, given, ((),))})"


def _list(names: Names) -> str:
    return ", ".join(map(quoted, names))


def _bar(spec: Spec, given: Names, events: Events) -> str:
    cases = [
        ", ".join(spec.term(name, level) for (name, _), level in zip(event, cell, strict=True))
        for event in events
        for cell in itertools.product(*(levels for _, levels in event))
    ]
    union = cases[0] if len(cases) == 1 else " or ".join(f"({case})" for case in cases)
    conditions = ", ".join(filter(None, [_list(given), union]))
    return f" | {conditions}" if conditions else ""


def _neighbourhood(spec: Spec, name: str) -> Names:
    """Return the other members of a node's chain component, and the component's parents."""
    members = next((each for each in spec.components if name in each), (name,))
    around = (other for member in members for other in (member, *spec.nodes[member].parents))
    return spec.ordered(other for other in around if other != name)


def _of_seen_copies(spec: Spec) -> Iterator[Independent]:
    """Where a variable is missing, its copy has one value. A family's formula says so itself."""
    for name, node in spec.nodes.items():
        for missing in _missing_together(spec, node.copies) if not node.family else ():
            indicators = spec.ordered(spec.indicator_of[variable] for variable in missing)
            rest = tuple(n for n in _neighbourhood(spec, name) if n not in missing + indicators)
            yield Independent((name,), missing, rest, _event(spec, [], indicators))


def _missing_together(spec: Spec, copied: Names) -> Iterator[Names]:
    """Yield each variable, then each set of those that zeros may keep from changing one by one."""
    yield from ((variable,) for variable in copied)
    tied = [variable for variable in copied if variable in spec.with_zeros]
    if 2 ** len(tied) > MAX_PATTERNS:
        raise LimitError("Too many seen copies with structural zeros are causes of one node.")
    for size in range(2, len(tied) + 1):
        yield from itertools.combinations(tied, size)


def _of_undirected_edges(spec: Spec) -> Iterator[Independent]:
    """In a chain component, a node depends only on its neighbours and its own parents."""
    for name in itertools.chain(*spec.components):
        node, around = spec.nodes[name], _neighbourhood(spec, name)
        near = {other for edge in spec.undirected if name in edge for other in edge}
        near.update(node.drawn, node.copies, (spec.indicator_of[v] for v in node.copies))
        if far := tuple(other for other in around if other not in near):
            yield Independent((name,), far, tuple(other for other in around if other in near))


def _of_mechanism(spec: Spec, mechanism: Mechanism) -> Iterator[Restriction]:
    complete = frozenset(spec.indicators)
    match mechanism.kind:
        case "no-self-censoring":
            for name in spec.indicators:
                own = spec.nodes[name].indicates
                rest = (n for n in _variables(spec) + spec.indicators if n not in (name, *own))
                yield Independent((name,), spec.ordered(own), spec.ordered(rest))
        case "mar":
            yield from (_borrowing(spec, each, ((),)) for each in _incomplete_patterns(spec))
        case "ccmv":
            donors = (_pattern(spec, complete),)
            yield from (_borrowing(spec, each, donors) for each in _incomplete_patterns(spec))
        case "acmv" | "ncmv":
            yield from _by_visit(spec, from_neighbour=mechanism.kind == "ncmv")
        case "pattern graph":
            for pattern in dict.fromkeys(child for _, child in mechanism.arrows):
                parents = (parent for parent, child in mechanism.arrows if child == pattern)
                yield _borrowing(spec, pattern, tuple(_pattern(spec, each) for each in parents))
        case "log-linear":
            yield from _absent_terms(spec, mechanism.terms)


def _event(spec: Spec, seen: Sequence[str], missing: Sequence[str]) -> Event:
    return tuple(sorted((r, (k,)) for r, k in spec.indicator_levels(seen, missing).items()))


def _pattern(spec: Spec, seen: Pattern) -> Event:
    return _event(spec, [*seen], [name for name in spec.indicators if name not in seen])


def _incomplete_patterns(spec: Spec) -> list[Pattern]:
    patterns: list[Pattern] = [frozenset()]
    for name in spec.indicators:
        earlier = set(spec.forcers(name))
        patterns = [each | {name} for each in patterns if earlier <= each] + patterns
        if len(patterns) > MAX_PATTERNS:
            raise LimitError(
                f"This mechanism says something of each pattern, and there are more than "
                f"{MAX_PATTERNS:,}, which is the limit. A pattern graph lists those that occur."
            )
    return patterns[1:]


def _variables(spec: Spec) -> Names:
    """Return the variables that a mechanism speaks of: all but those that only select a sample."""
    return spec.nodes[spec.indicators[0]].parents


def _shown(spec: Spec, seen: Pattern) -> Names:
    hidden = {v for v, indicator in spec.indicator_of.items() if indicator not in seen}
    return tuple(name for name in _variables(spec) if name not in hidden)


def _borrowing(spec: Spec, pattern: Pattern, donors: Events) -> SameLaw:
    """Given what a pattern shows, what it hides has the law that it has among the donors."""
    shown = _shown(spec, pattern)
    hidden = tuple(name for name in _variables(spec) if name not in shown)
    return SameLaw(hidden, shown, (_pattern(spec, pattern),), donors)


def _by_visit(spec: Spec, from_neighbour: bool) -> Iterator[SameLaw]:
    """Given the past, a visit after dropout is as in all who came to it, or who left after it."""
    chain = spec.indicators
    for k, name in enumerate(chain):
        visit, past = spec.ordered(spec.nodes[name].indicates), _shown(spec, frozenset(chain[:k]))
        donors = _event(spec, [name], chain[k + 1 : k + 2] if from_neighbour else [])
        for last in range(k + 1):
            dropout = _event(spec, chain[:last][-1:], [chain[last]])
            yield SameLaw(visit, past, (dropout,), (donors,))


def _absent_terms(spec: Spec, terms: Sequence[Names]) -> Iterator[Restriction]:
    """Yield each smallest set of nodes that has an indicator in it, and lies in no term."""
    nodes, indicators = spec.ordered(itertools.chain(spec.indicators, *terms)), set(spec.indicators)
    allowed = [set(term) for term in terms]

    def is_allowed(names: Sequence[str]) -> bool:
        is_free = len(names) == 1 or indicators.isdisjoint(names)
        return is_free or any(term.issuperset(names) for term in allowed)

    present: list[Names] = [(name,) for name in spec.indicators]
    while present:
        larger = dict.fromkeys(spec.ordered([*s, n]) for s in present for n in nodes if n not in s)
        present = [names for names in larger if is_allowed(names)]
        if len(present) > MAX_PATTERNS:
            raise LimitError(f"A log-linear formula may have at most {MAX_PATTERNS:,} terms.")
        for names in (names for names in larger if not is_allowed(names)):
            if all(map(is_allowed, itertools.combinations(names, len(names) - 1))):
                rest = tuple(name for name in nodes if name not in names)
                is_pair = len(names) == 2
                yield (
                    Independent(names[1:], names[:1], rest)
                    if is_pair
                    else NoInteraction(names, rest)
                )
