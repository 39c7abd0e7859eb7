"""Models to set beside a user's own: its variables under other accounts of what is missing.

Each keeps the names and the order of the levels, so that one sample serves them all.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

from symident.law.base import totals_in
from symident.model import independence
from symident.model.document import from_document
from symident.model.expressions import Comparison, leaves
from symident.model.functions import write
from symident.model.graph_syntax import write_name
from symident.model.names import quoted
from symident.model.nodes import numbered
from symident.model.queries import Query
from symident.model.query_reader import statements
from symident.model.spec import Spec

_MOST_ROWS = 32
"""A node whose parents have more combinations than this gets a regression, and not a table."""


def variables_alone(spec: Spec) -> Spec:
    """Return the model with no indicators. A family that uses one is dropped."""
    parents, indicators = independence.parents_of(spec), set(spec.indicators)
    nodes, laws = {}, {}
    for name in (name for name in spec.nodes if name not in indicators):
        node = spec.nodes[name]
        if causing := indicators.intersection(node.parents):
            others = spec.nodes.keys() - indicators
            above = independence.closure(parents, causing, blocked=others)
            through = {p for r in above & indicators for p in parents[r]}
            node = replace(
                node,
                parents=spec.ordered({*node.parents, *through} - indicators),
                continuous=spec.is_continuous(name),
                family="",
                copies=(),
                undrawn=tuple(p for p in node.undrawn if p not in node.copies),
            )
        elif name in spec.distributions:
            laws[name] = spec.distributions[name]
        nodes[name] = node
    causes = {parent for node in nodes.values() for parent in node.parents}
    kept = [name for name in nodes if name in causes or name in spec.variables]
    symbols = (s for n in laws if n in kept for a in laws[n].arguments.values() for s in a.atoms())
    used = set(map(str, symbols)).intersection(spec.parameters)
    gone = {*spec.nodes, *spec.parameters, *spec.outside_families}.difference(kept, used)
    known = (
        t
        for t, each in statements(spec).items()
        if each.restricts and gone.isdisjoint({*each.names, *each.nodes})
    )
    alone = replace(spec, nodes=nodes, distributions=laws, monotone=()).keeping(kept, known, used)
    ranges = {name: ends for name, ends in spec.intervals.items() if name in used}
    return from_document(replace(alone, intervals=ranges).to_document())


def working_families(alone: Spec, queries: Sequence[Query]) -> dict[str, str]:
    """Return a regression for each variable that needs one, if the model is to have a likelihood.

    A family numbers its levels, so a variable with labels gets none if a query or another family
    might read them. Nor does a number whose chance of one exact value is asked for: it would be 0.
    """
    families, asked = {}, {name for query in queries for name in query.nodes}
    exact = {
        name
        for total in totals_in(expr for query in queries for _, expr in query.cells)
        for term in leaves(total.integrand)
        if isinstance(term, Comparison) and term.sign in ("==", "!=")
        for name in total.targets
    }
    for name in alone.variables:
        node = alone.nodes[name]
        terms = " + ".join(map(quoted, node.parents)) or "1"
        keeps_meaning = node.levels == numbered(len(node.levels)) or not (
            name in asked or alone.distributions
        )
        if node.family or name in exact or not set(node.parents).isdisjoint(alone.latents):
            continue
        if not node.levels:
            families[name] = f"Normal(~ {terms})"
        elif keeps_meaning and not _has_table(alone, node.parents):
            count = len(node.levels)
            families[name] = (
                f"Bernoulli(~ {terms})" if count == 2 else f"Categorical(~ {terms}, levels={count})"
            )
    return families


def _has_table(spec: Spec, parents: Sequence[str]) -> bool:
    return 0 < math.prod(map(spec.level_count, parents)) <= _MOST_ROWS


def amended(
    base: Spec,
    families: Mapping[str, str],
    hiding: Spec | None = None,
    edges: Sequence[tuple[str, str]] = (),
) -> Spec:
    """Return a model with more families and edges, and with the bare indicators of `hiding`."""
    document = base.to_document()
    indicators = hiding.to_document()["indicators"] if hiding else document["indicators"]
    arrows = (f"{write_name(cause)} -> {write_name(effect)}" for cause, effect in edges)
    graph = "; ".join([document["graph"], *map(write_name, indicators), *arrows])
    variables = document["variables"] | dict(families)
    return from_document(
        document | {"graph": graph, "variables": variables, "indicators": indicators}
    )


def always_seen(spec: Spec) -> list[str]:
    return [name for name in spec.variables if name not in spec.sometimes_unseen]


def at_random(spec: Spec, but: str | None = None) -> Spec:
    """Return the model in which indicators depend on what is always seen, and on those before."""
    indicators, seen = [name for name in spec.indicators if name != but], always_seen(spec)
    edges = [(c, r) for k, r in enumerate(indicators) for c in (*seen, *indicators[:k])]
    return amended(spec, {}, edges=edges)


def shifted(ignorable: Spec, outcome: str, arm: str | None, delta: str) -> Spec:
    """Return the model in which a normal outcome's mean is `delta` more where it is missing.

    With an `arm`, that is so only at its last level. The outcome must have no children: they would
    tell of its missing values, and undo the shift.
    """
    law, indicator = ignorable.distributions[outcome], ignorable.indicator_of[outcome]
    causes = always_seen(ignorable)
    is_missing = f"({quoted(indicator)} == {1 - ignorable.nodes[indicator].seen})"
    shift = f"{delta}*{is_missing}{_only_in(ignorable, arm)}"
    edges = [(indicator, outcome), *((name, indicator) for name in causes)]
    if arm and arm not in ignorable.nodes[outcome].parents:
        edges.append((arm, outcome))
    variance, sd = law.variance[0], law.standard_deviation
    spread = f"sd={write(sd)}" if sd in law.arguments.values() else f"var={write(variance)}"
    families = {outcome: f"Normal({write(law.mean[0])} + {shift}, {spread})"}
    if not _has_table(ignorable, causes):
        families[indicator] = _logistic(causes)
    return amended(ignorable, families, edges=edges)


def tilted(ignorable: Spec, outcome: str, level: str | None, arm: str | None, tilt: str) -> Spec:
    """Return the model in which an outcome times `tilt` is added to its log odds of being seen.

    With a `level`, only that level adds it. With an `arm`, which must be always seen, it is added
    only at its last level.
    """
    indicator, causes = ignorable.indicator_of[outcome], always_seen(ignorable)
    sign = "" if ignorable.nodes[indicator].seen else "-"
    score = quoted(outcome) if level is None else _equals(outcome, level)
    offset = f"offset({sign}{tilt}*{score}{_only_in(ignorable, arm)})"
    edges = [(name, indicator) for name in (*causes, outcome)]
    return amended(ignorable, {indicator: _logistic(causes, offset)}, edges=edges)


def _logistic(causes: Sequence[str], *more: str) -> str:
    return f"Bernoulli(~ {' + '.join([*map(quoted, causes), *more]) or '1'})"


def _only_in(spec: Spec, arm: str | None) -> str:
    return f"*{_equals(arm, spec.nodes[arm].levels[-1])}" if arm else ""


def _equals(name: str, level: str) -> str:
    return f"({quoted(name)} == {quoted(level)})"


def unrestricted(spec: Spec, names: Sequence[str]) -> Spec:
    """Return the model that assumes nothing of some variables, in this order, or of their gaps."""
    document = spec.without_families().to_document()
    indicators = {
        indicator: {"of": hidden, "seen": spec.nodes[indicator].seen}
        for indicator in spec.indicators
        if (hidden := [name for name in spec.nodes[indicator].indicates if name in names])
    }
    visits = [name for name in spec.monotone if name in names]
    nodes = [*map(write_name, [*names, *indicators])]
    return from_document(
        {
            "graph": "; ".join([*nodes, *map(" -> ".join, combinations(nodes, 2))]),
            "variables": {n: kind for n, kind in document["variables"].items() if n in names},
            "indicators": indicators,
            "monotone": visits if len(visits) > 1 else [],
        }
    )
