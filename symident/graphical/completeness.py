"""Judge whether a system can have a unique solution, where no table has a rank to take.

A condition is stated only if the declared state spaces allow it. An infinite variable needs an
infinite shadow, joined to it by a path that passes through nothing finite. Several hidden variables
may share a shadow that is unrestricted, if each has an edge to it.
"""

import math

from symident.certificates.steps import Response, System
from symident.formula.derivation import Derivation
from symident.model import independence
from symident.model.spec import Spec


def is_possible(derivation: Derivation, step: System) -> bool:
    """Say whether each hidden variable has a shadow, and a path to it, as rich as itself."""
    spec = derivation.spec
    parents, given = table_of(derivation, step)
    hidden = derivation.hidden(step)
    infinite = any(size(spec, name) == math.inf for name in hidden)
    spare = [spec.behind(name).name for name in step.shadows]
    if len(hidden) == 1:
        # Completeness in the first shadow, at one value of the others, is enough.
        given.update(spare[1:])
    for name in sorted(hidden, key=lambda name: -size(spec, name)):
        needed = size(spec, name)
        if all(size(spec, other) < needed for other in spare):
            return False
        narrow = {other for other in spec.nodes if size(spec, other) < needed}
        # A family may leave a path too little freedom, and two hidden variables cannot share one.
        carrying = dict(parents)
        if hidden[1:]:
            carrying = {n: (name,) if name in causes else () for n, causes in parents.items()}
            carrying[name] = parents[name]
        carrying |= dict.fromkeys(spec.distributions, ())
        below = independence.children_of(carrying)
        reached = independence.connected(carrying, below, [name], given, closed=narrow)
        shadow = next((other for other in spare if other in reached and other not in narrow), None)
        if shadow is None:
            return False
        if size(spec, shadow) < math.inf or (shadow in spec.distributions and infinite):
            spare.remove(shadow)
    return True


def table_of(derivation: Derivation, step: System) -> tuple[independence.Parents, set[str]]:
    """Return the graph of a system's weighted table, and the nodes that are fixed in it."""
    parents = independence.parents_of(derivation.spec)
    fixed = {*derivation.strata(step), *step.seen}
    if isinstance(step, Response):
        return independence.without_edges_into(parents, step.weights), fixed | {step.indicator}
    return parents, fixed.union(step.missing)


def size(spec: Spec, name: str) -> float:
    law = spec.distributions.get(name)
    return len(spec.nodes[name].levels) or (len(law.points) if law and not law.kind else math.inf)
