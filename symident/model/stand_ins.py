"""Finite special cases of a model with open state spaces, in which a question keeps its meaning.

For P(Y>1000), the levels 0 and 1 would make the query 0 at every law. So an open variable gets
numbers as its levels: each value that the query or a known statement conditions on, and one for
each way that their comparisons can go. Numbers as labels are their own values, so the same query
then reads rightly on the special case.

A level of a continuous variable stands for a narrow interval. No comparison may change inside it,
so a level lies on a cut only if the interval can lie to one side.
"""

import contextlib
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache

from symident.errors import InputError, UnsettledError
from symident.model import integrands
from symident.model.event_reader import Use
from symident.model.expressions import Comparison, Variable, grid, leaves
from symident.model.free_parameters import parameter_range
from symident.model.nodes import Node, numbered
from symident.model.queries import Query
from symident.model.query_text import Syntax
from symident.model.spec import Spec
from symident.model.statement_reader import StatementReader
from symident.model.supports import Support, support_of

_IRREGULAR = (2, -5, 11, -17, 29, -41)
"""Values at which no usual polynomial repeats itself, as Y^2 - Y does at 0 and 1."""
_MOST_TIES = 4_096
_MOST_SPARE = 7
_MOST_COUNTED = 12


def choose(spec: Spec, query: Query | None, counts: Mapping[str, int]) -> Spec:
    """Give each open node at least its count of levels, by default two."""
    uses, levels = _uses(spec, query), {}
    for shift, name in enumerate(spec.undeclared):
        use, count = uses.get(name, Use()), counts.get(name, 2)
        named = [*use.points, *(comparison.cut for comparison in use.comparisons)]
        if any(isinstance(x, str) for x in named):
            levels[name] = _words(use, [x for x in named if x is not None], count)
        elif use == Use():
            levels[name] = _any_numbers(support_of(spec, name), count)
        else:
            levels[name] = _numbers(use, support_of(spec, name), count, shift)
    return _special_case(spec, uses, levels)


def with_levels(spec: Spec, query: Query, levels: Mapping[str, tuple[str, ...]]) -> Spec:
    """Give the open nodes these levels. A query cannot name one for which they are ambiguous."""
    return _special_case(spec, _uses(spec, query), levels)


def known_by_value(spec: Spec) -> list[str]:
    """Return the open nodes of which a known statement picks out some values.

    Arithmetic can do so too, unless the node is continuous: E[T*Y] leaves out T=0.
    """
    return [
        name
        for name, use in _uses(spec, None).items()
        if use.points
        or use.comparisons
        or use.is_contrasted
        or (use.is_curved and not spec.nodes[name].continuous)
    ]


def countable(spec: Spec, query: Query) -> dict[str, int]:
    """Return the open nodes whose values bear on a question by their size, and may be 0, 1, ...

    Each comes with the fewest such levels that hold the values that the question names.
    """
    fewest = {}
    for name, use in _uses(spec, query).items():
        is_sized = use.is_curved or any(c.sign not in ("==", "!=") for c in use.comparisons)
        counts = [k for k in range(2, _MOST_COUNTED + 1) if _named(use) <= set(numbered(k))]
        if is_sized and counts and not spec.nodes[name].continuous:
            fewest[name] = counts[0]
    return fewest


def fewest_values(spec: Spec, query: Query, name: str) -> int:
    """Return a node's number of levels, or if it is open how many values the question names."""
    return len(spec.nodes[name].levels) or len(_named(_uses(spec, query).get(name, Use())))


def is_faithful(spec: Spec, query: Query) -> bool:
    """Say whether every state space holds the fewest levels that stand in for it, or their like."""
    is_narrowest = next(narrowed(spec, query), None) is None
    return query.determines_parts and is_narrowest and not countable(spec, query)


def narrowed(spec: Spec, query: Query) -> Iterator[Spec]:
    """Yield the model with some open nodes declared to lack values that stand in for them.

    Beside P(Y=0) and P(Y=1) stands a level for any other value, but there may be no other. And
    where T<5 is asked, the nodes may have just the levels 0 and 1. The values that the question
    names stay, and a continuous variable lacks none.
    """
    uses = {
        name: use for name, use in _uses(spec, query).items() if not spec.nodes[name].continuous
    }
    nodes = choose(spec, query, {}).nodes if uses else {}
    binary = [name for name, use in uses.items() if _named(use) <= {"0", "1"}]
    if any(not {"0", "1"} <= set(nodes[name].levels) for name in binary):
        yield spec.declaring(dict.fromkeys(binary, numbered(2)))
    choices = {name: [(), *_parts(nodes[name].levels, _named(use))] for name, use in uses.items()}
    yield from map(spec.declaring, itertools.islice(grid(choices), 1, None))


def _named(use: Use) -> set[str]:
    named = [*use.points, *(c.cut for c in use.comparisons if c.sign in ("==", "!="))]
    return {x if isinstance(x, str) else number_label(x) for x in named if x is not None}


def _parts(levels: tuple[str, ...], named: set[str]) -> Iterator[tuple[str, ...]]:
    """Yield each way to drop some levels, and keep at least two and the named ones."""
    spare = [label for label in levels if label not in named]
    if len(spare) > _MOST_SPARE:
        raise UnsettledError("The question cuts a variable in too many places.")
    for count in range(1, len(levels) - 1):
        for dropped in itertools.combinations(spare, count):
            yield tuple(label for label in levels if label not in dropped)


def _special_case(
    spec: Spec, uses: Mapping[str, Use], levels: Mapping[str, tuple[str, ...]]
) -> Spec:
    nodes = dict(spec.declaring(levels, stand_in=True).nodes)
    for name, use in uses.items():
        support = support_of(spec, name)
        if support.kind in ("real", "positive") and not _are_intervals(nodes, name, use, support):
            nodes[name] = replace(nodes[name], is_ambiguous=True)
    return replace(spec, nodes=nodes)


def _uses(spec: Spec, query: Query | None) -> dict[str, Use]:
    """Return what a query and the known statements ask of each open variable."""
    if not spec.undeclared:
        return {}
    asked = [query.syntax] if query and query.syntax else []
    uses: dict[str, Use] = {}
    averaged: set[str] = set()
    ends = [end for name in spec.outside_families for end in parameter_range(spec, name)]
    sizes = [abs(end) for end in ends if end is not None]
    for syntax in (*asked, *(Syntax.of(text, spec.parameters) for text in spec.known)):
        reader = StatementReader(spec, syntax)
        reader.uses = uses
        with contextlib.suppress(InputError):  # It is reported when the question is resolved.
            statement = reader.resolve()
            if not statement.restricts:
                continue
            if not spec.outside_families:  # A parameter carries numbers between statements.
                averaged, sizes = set(), []
            terms = (term for expr in statement.expressions for term in leaves(expr))
            sizes += [abs(x) for x in terms if isinstance(x, Fraction)]
            averaged |= reader.averaged
            for name in averaged:
                reach = 1 + 2 * int(max(sizes, default=0) + 1)
                uses[name].reach = max(uses[name].reach, reach)
    return uses


def _words(use: Use, named: list[Fraction | str], count: int) -> tuple[str, ...]:
    labels = list(dict.fromkeys(x if isinstance(x, str) else number_label(x) for x in named))
    spare = (name for k in itertools.count(1) if (name := f"other{k}") not in labels)
    if any(comparison.sign not in ("==", "!=") for comparison in use.comparisons):
        labels = [next(spare), *labels, next(spare)]
    elif use.comparisons:
        labels.insert(0, next(spare))
    return (*labels, *itertools.islice(spare, max(count - len(labels), 0)))


@lru_cache(maxsize=256)
def _any_numbers(support: Support, count: int) -> tuple[str, ...]:
    return _numbers(Use(), support, count, 0)


def _numbers(use: Use, support: Support, count: int, shift: int) -> tuple[str, ...]:
    cuts = {x for comparison in use.comparisons if isinstance(x := comparison.cut, Fraction)}
    plain = [x for piece in support.pieces(cuts) for x in piece.values(count + 2)]
    preferred = [2 * use.reach, -use.reach, 0] if use.reach else []
    if use.is_curved:
        preferred += [x + shift for x in _IRREGULAR]
    candidates = [
        x
        for x in (*map(Fraction, preferred), *sorted(plain, key=lambda x: (x < 0, abs(x))))
        if support.holds(x) and (x not in cuts or support.has_mass(x))
    ]

    def outcomes(x: Fraction, comparisons: Iterable[Comparison]) -> tuple[bool, ...]:
        return tuple(bool(integrands.value(c, {_left(c): x})) for c in comparisons)

    chosen = list(dict.fromkeys(x for x in use.points if isinstance(x, Fraction)))
    simple = list(dict.fromkeys(c for c in use.comparisons if c.cut is not None))
    met = {outcomes(x, simple) for x in chosen}
    for x in candidates:
        if (way := outcomes(x, simple)) not in met:
            met.add(way)
            chosen.append(x)
    for conditions in use.ranges:  # A mean within a range varies only if that holds two levels.
        inside = [x for x in dict.fromkeys(chosen + candidates) if all(outcomes(x, conditions))]
        chosen += [x for x in inside[:2] if x not in chosen]
    chosen = list(dict.fromkeys(chosen + candidates))[: max(count, len(chosen))]
    # An odds ratio or a natural effect sets the second level against the first: 1 against 0.
    chosen.sort(key=lambda x: (use.is_contrasted and x not in (0, 1), x))
    return tuple(map(number_label, chosen))


def _left(comparison: Comparison) -> str:
    assert isinstance(comparison.left, Variable)
    return comparison.left.component


def number_label(x: Fraction) -> str:
    decimal = f"{Decimal(x.numerator) / x.denominator:f}"
    return decimal if Fraction(decimal) == x else str(x)


def _are_intervals(nodes: Mapping[str, Node], name: str, use: Use, support: Support) -> bool:
    """Say whether each level of a continuous variable can widen without changing a comparison."""
    numbers = nodes[name].numbers
    for x in (x for x in numbers if not support.has_mass(x)):
        signs = {comparison.sign for comparison in use.comparisons if comparison.cut == x}
        if not (signs <= {">", "<="} or signs <= {"<", ">="}):
            return False
    general = [comparison for comparison in use.comparisons if comparison.cut is None]
    return bool(numbers) and not any(_may_tie(nodes, comparison) for comparison in general)


def _may_tie(nodes: Mapping[str, Node], comparison: Comparison) -> bool:
    tie = replace(comparison, sign="==")
    named = [nodes[name] for name in integrands.nodes_in(tie)]
    options = {
        node.name: node.numbers if node.is_stand_in else [*map(Fraction, range(len(node.levels)))]
        for node in named
    }
    if any(node.dimension for node in named) or math.prod(map(len, options.values())) > _MOST_TIES:
        return True
    try:
        return any(integrands.value(tie, point) for point in grid(options))
    except InputError:  # It has no exact value, as with log(2).
        return True
