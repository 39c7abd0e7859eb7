"""The condition under which a step's linear system has one solution, and whether it can hold.

A minor that is not 0 at one law modulo a prime is not 0 at almost every law. Completeness is an
assumption, and is allowed only where the state spaces leave room for it: each hidden variable needs
a shadow that is as rich as itself, and a path to it through nothing poorer.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from symident.algebra import linear
from symident.algebra.rings import Residues
from symident.certificates.steps import Response, ShadowedOdds, System
from symident.checker.findings import WrongError
from symident.checker.graph.reasons import Factorisation
from symident.checker.separation import ancestors, separated
from symident.checker.tables import pieces
from symident.checker.tables.law import Law
from symident.checker.tables.sums import Factor, contract
from symident.conditions import Condition, Kind
from symident.errors import UnsettledError
from symident.model.expressions import Names, grid
from symident.model.names import listing
from symident.model.nodes import numbered
from symident.model.question import Question
from symident.model.restrictions import holds_if_idle
from symident.model.spec import Spec
from symident.model.tables import Layout

Laws = Callable[[int], Sequence[Law]]
"""From a number of levels for each density, to one law on each piece of a model."""

_MOST_INTERVALS = 8


def conditions(graph: Factorisation, step: System, draws: Sequence[Laws]) -> tuple[Condition, ...]:
    """Return what a system needs of the law. It must have full rank on one of the draws."""
    spec, (hidden, strata) = graph.spec, graph.system(step)
    names = f"the equations for {listing(hidden)}"
    if given := spec.ordered(strata + step.seen + step.missing):  # Each has its own condition.
        names += f" given {listing(given, len(given))}"
    cells = math.prod(map(spec.level_count, hidden))
    has_tables_only = not spec.undeclared and not spec.distributions
    if has_tables_only or (cells and not step.assumed):
        levels = min(cells, _MOST_INTERVALS)
        if any(all(_has_full_rank(graph, step, law) for law in draw(levels)) for draw in draws):
            return (Condition(f"{names} have full rank", Kind.RANK, None, hidden, step.shadows),)
        if all(map(spec.level_count, step.shadows)):
            kind = UnsettledError if spec.undeclared else WrongError
            raise kind(f"{names} have no unique solution at the levels tried.")
    if not _may_be_complete(graph, step):
        raise WrongError(f"the declared state spaces make it impossible that {names} are complete.")
    return (Condition(f"{names} are complete", Kind.COMPLETE, None, hidden, step.shadows),)


def shadowed(question: Question, step: ShadowedOdds) -> tuple[Condition, ...]:
    """Return the completeness that each self-censoring indicator needs, if some law has it.

    One does if the indicators may ignore all else, and a shadow may copy the hidden variable.
    """
    spec, indicators, needed = question.spec, set(question.spec.indicators), []
    is_free = not spec.distributions and not spec.with_zeros
    is_free &= not any(x.binds_numbers for x in question.statements.values())
    is_free &= all(holds_if_idle(each, indicators) for each in question.knowledge.restrictions)
    if not is_free:
        raise UnsettledError("a family or a known statement may rule out completeness.")
    if not spec.nodes.keys() >= set(step.nodes):
        raise WrongError("a system uses a node that is set aside.")
    if not step.shadows or len(dict(step.shadows)) < len(step.shadows):
        raise WrongError("each indicator that censors itself needs one list of shadows.")
    for indicator, shadows in step.shadows:
        hidden = tuple(name for name in step.nodes if spec.indicator_of.get(name) == indicator)
        shown = set(step.nodes).difference(indicators, hidden)
        if len(hidden) != 1 or not shown.issuperset(shadows):
            raise WrongError(f"the shadows of {indicator:.60} do not fit what it hides.")
        (name,), nodes = hidden, spec.nodes
        near = [s for s in shadows if s in nodes[name].parents or name in nodes[s].parents]
        if all(size(spec, shadow) < size(spec, name) for shadow in near):
            raise UnsettledError(f"no shadow that is as rich as {name} has an edge to or from it.")
        text = f"the equations for {name} are complete"
        needed.append(Condition(text, Kind.COMPLETE, None, hidden, shadows))
    return tuple(needed)


def random_laws(question: Question, levels: int) -> list[Law]:
    """Draw tables. An open variable may have just two values, but a density has many."""
    spec, knowledge = question.spec, question.knowledge
    if spec.distributions or (knowledge.equations and spec.undeclared):
        raise UnsettledError("a family or a known equation may break the rank of a system.")
    counts = {name: levels if spec.nodes[name].continuous else 2 for name in spec.undeclared}
    finite = spec.declaring({name: numbered(count) for name, count in counts.items()})
    layout = Layout(finite)
    return [pieces.random_law(layout, knowledge, each) for each in pieces.split(layout, knowledge)]


def fixed_in(step: System) -> tuple[Names, Names]:
    """Return the indicators at "seen" in a system's coefficients, and those divided out."""
    return (
        ((*step.seen, step.indicator), step.weights)
        if isinstance(step, Response)
        else (step.seen, ())
    )


def _has_full_rank(graph: Factorisation, step: System, law: Law) -> bool:
    spec, ring, (hidden, strata) = graph.spec, law.ring, graph.system(step)
    seen, weights = fixed_in(step)
    assert isinstance(ring, Residues)
    keep, at = strata + hidden + step.shadows, spec.indicator_levels(seen, step.missing)
    if not law.layout.tables.keys() >= {*keep, *at}:
        raise WrongError("a system uses a node that is set aside.")
    factors = [*law.factors([*keep, *at]).values()]
    factors += [Factor((name,), np.eye(2, dtype=np.int64)[k, :, None]) for name, k in at.items()]
    for name in weights:
        joint = law.margin((*graph.parents[name], name))
        responding = joint[..., at[name], None]
        inverse = ring.inverse(np.where(responding == 0, 1, responding))
        factors.append(
            Factor(
                graph.parents[name],
                ring.mul(ring.sum(joint[..., None], (joint.ndim - 1,)), inverse),
            )
        )
    table, unknowns = contract(ring, factors, keep).array, law.layout.count_cells(hidden)
    options = dict(zip(strata, map(range, law.layout.shape(strata)), strict=True))
    return all(
        linear.rank(table[tuple(stratum.values())].reshape(unknowns, -1), ring) == unknowns
        for stratum in grid(options)
        if spec.possible(stratum | spec.indicator_levels(seen))
    )


def _may_be_complete(graph: Factorisation, step: System) -> bool:
    spec, (hidden, strata), (seen, weights) = graph.spec, graph.system(step), fixed_in(step)
    spare = [spec.behind(name).name for name in step.shadows]
    given = {*strata, *seen, *step.missing, *(spare[1:] if len(hidden) == 1 else ())}
    is_infinite = any(size(spec, name) == math.inf for name in hidden)
    # A family may leave a path too little freedom, and two hidden variables cannot share one.
    free = graph.drawn | dict.fromkeys([*weights, *spec.distributions], ())
    for name in sorted(hidden, key=lambda name: -size(spec, name)):
        edges = {n: [p for p in free[n] if len(hidden) == 1 or name in (n, p)] for n in free}
        poor = {other for other in spec.nodes if size(spec, other) < size(spec, name)}
        for shadow in (other for other in spare if other not in poor | given):
            blocked = given | (poor & ancestors(edges, [name, shadow, *given]))
            if not separated(edges, [name], [shadow], blocked):
                break
        else:
            return False
        if size(spec, shadow) < math.inf or (shadow in spec.distributions and is_infinite):
            spare.remove(shadow)
    return True


def size(spec: Spec, name: str) -> float:
    """Count a node's values."""
    law = spec.distributions.get(name)
    return spec.level_count(name) or (len(law.points) if law and not law.kind else math.inf)
