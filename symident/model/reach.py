"""Which open nodes a model's restrictions and equations depend on, though they name none.

With A -> Z -> B, the statement A _||_ B is about the kernels of Z and of B. Its laws then fall into
pieces that change with the levels of Z, in a way that no count of equations foretells.
"""

from collections.abc import Collection, Iterator
from typing import TypeGuard

from symident.model import expressions as ex
from symident.model import independence
from symident.model.query_reader import read_knowledge
from symident.model.restrictions import Independent, Restriction
from symident.model.spec import Spec


def restricts_open_nodes(spec: Spec) -> bool:
    """Say whether a restriction or an equation may depend on a kernel that holds an open node."""
    knowledge = read_knowledge(spec)
    for restriction in knowledge.restrictions:
        if all(_reaches(spec, restriction.nodes, given) for given in _conditions(restriction)):
            return True
    listed = {each.text for each in knowledge.restrictions}
    typed = (x for text, x in knowledge.equations if listed.isdisjoint(knowledge.behind([text])))
    return any(
        _reaches(spec, ex.nodes_named(term), ex.held(term.given) if _is_chance(term) else ())
        for difference in typed
        for term in ex.leaves(difference)
    )


def _is_chance(term: ex.Expr) -> TypeGuard[ex.Prob]:
    return isinstance(term, ex.Prob) and not term.integral


def _conditions(restriction: Restriction) -> Iterator[Collection[str]]:
    """Yield each set of its nodes such that it speaks only of the law of the rest given them."""
    if isinstance(restriction, Independent):
        for side in restriction.left, restriction.right:
            yield (*side, *restriction.given, *ex.held(restriction.context))
    else:
        yield restriction.given


def _reaches(spec: Spec, nodes: Collection[str], given: Collection[str]) -> bool:
    """Say whether the law of some nodes, given some of them, is an average over an open node."""
    parents = independence.parents_of(spec)
    opened = independence.closure(parents, nodes).intersection(spec.undeclared)
    targets = [name for name in nodes if name not in given]
    return not (
        opened.isdisjoint(nodes) and independence.separated(parents, targets, opened, given)
    )
