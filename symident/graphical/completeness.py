"""Judge whether a system can have a unique solution, where no table has a rank to take.

A condition is stated only if the declared state spaces allow it. An infinite variable needs an
infinite shadow, joined to it by a path that passes through nothing finite. Where the joining edge
has an exponential family, Theorem 2.2 of Newey and Powell (2003) turns completeness into a
condition on its coefficients: the density is psi(h) k(w) exp(lambda(w) eta(h)), with lambda
ranging over an open set and eta one-to-one.
"""

import itertools
import math
from typing import Any

from symident.formula.ledger import Ledger
from symident.formula.steps import Mixture, Response
from symident.formula.terms import Names
from symident.model import independence
from symident.model.names import listing
from symident.model.spec import Spec


def is_possible(ledger: Ledger, step: Response | Mixture) -> bool:
    """Say whether each hidden variable has a shadow, and a path to it, as rich as itself."""
    spec = ledger.spec
    parents, given = _table_of(ledger, step)
    children, hidden = independence.children_of(parents), ledger.hidden(step)
    finite = all(_size(spec, name) < math.inf for name in hidden)
    spare = [name.removesuffix("*") for name in step.shadows]
    if len(hidden) == 1:
        # Completeness in the first shadow, at one value of the others, is enough.
        given.update(spare[1:])
    for name in sorted(hidden, key=lambda name: -_size(spec, name)):
        narrow = {other for other in spec.nodes if _size(spec, other) < _size(spec, name)}
        # A family may leave a path too little freedom, and two hidden variables cannot share one.
        own = {
            n: tuple(
                p
                for p in parents[n]
                if n not in spec.distributions and (len(hidden) == 1 or name in (n, p))
            )
            for n in parents
        }
        graph = (parents, children) if own == parents else (own, independence.children_of(own))
        reached = independence.connected(*graph, [name], given, closed=narrow)
        shadow = next((other for other in spare if other in reached and other not in narrow), None)
        if shadow is None:
            return False
        if not finite or _size(spec, shadow) < math.inf:
            spare.remove(shadow)
    return True


def _table_of(ledger: Ledger, step: Response | Mixture) -> tuple[independence.Parents, set[str]]:
    """Return the graph of a system's weighted table, and the nodes that are fixed in it."""
    weights, own = ((), step.missing) if isinstance(step, Mixture) else (step.weights, ())
    parents = independence.without_edges_into(independence.parents_of(ledger.spec), weights)
    return parents, {*ledger.strata(step), *step.seen, *(own or [step.indicator])}


def discharge(ledger: Ledger, step: Response | Mixture) -> Names | None:
    """Return conditions on a family's coefficients that give completeness, if there are such."""
    spec, hidden, strata = ledger.spec, ledger.hidden(step), ledger.strata(step)
    if len(hidden) != 1 or len(step.shadows) != 1 or step.shadows[0] not in spec.nodes:
        return None
    parent, child = spec.ordered((*hidden, *step.shadows))
    law = spec.distributions.get(child)
    if (
        not law
        or set(spec.nodes[child].parents) - set(strata) != {parent}
        or spec.nodes[parent].dimension
    ):
        return None
    # The rest of the table must be a function of the one variable times a function of the other.
    parents, fixed = _table_of(ledger, step)
    parents = {**parents, child: tuple(p for p in parents[child] if p != parent)}
    if child in independence.connected(parents, independence.children_of(parents), [parent], fixed):
        return None
    return _coefficients(spec, parent, child, hidden[0], strata)


def _coefficients(spec: Spec, parent: str, child: str, hidden: str, strata: Names) -> Names | None:
    import sympy

    from symident.densities.blocks import unlinked
    from symident.model.functions import symbol, write

    law, x = spec.distributions[child], symbol(parent)
    varying = {
        key: unlinked(argument) for key, argument in law.arguments.items() if argument.has(x)
    }
    if len(varying) != 1 or spec.nodes[child].dimension:
        return None
    ((key, predictor),) = varying.items()
    shadow = child if hidden == parent else parent
    natural = key in ("mean", "rate") and spec.is_continuous(child) and not law.points
    binary_cause = _size(spec, hidden) == 2 and hidden == parent
    if not binary_cause and not (natural and spec.is_continuous(shadow)):
        return None
    levels = range(len(spec.nodes[parent].levels))
    gaps = [
        predictor.subs(x, j) - predictor.subs(x, i) for i, j in itertools.combinations(levels, 2)
    ] or [predictor.diff(x)]
    # A comparison has no derivative, so a constant slope alone does not make the predictor linear.
    if not levels and (gaps[0].has(x) or sympy.expand(predictor - x * gaps[0]).has(x)):
        return None
    finite = [name for name in strata if spec.nodes[name].levels and predictor.has(symbol(name))]
    found: dict[Any, None] = {}
    for cell in itertools.product(*(range(len(spec.nodes[name].levels)) for name in finite)):
        found |= dict.fromkeys(
            sympy.expand(gap.subs(dict(zip(map(symbol, finite), cell, strict=True))))
            for gap in gaps
        )
    if 0 in found:
        return None
    conditions = []
    for gap in (gap for gap in found if gap.free_symbols):
        others = [name for name in strata if gap.has(symbol(name))]
        gap = -gap if gap.could_extract_minus_sign() else gap
        conditions.append(
            f"{write(gap)} is not 0" + f" for almost every {listing(others)}" * bool(others)
        )
    return tuple(conditions) or ("the family holds as written",)


def _size(spec: Spec, name: str) -> float:
    law = spec.distributions.get(name)
    return len(spec.nodes[name].levels) or (len(law.points) if law and not law.kind else math.inf)
