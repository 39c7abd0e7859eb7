"""Give a latent's classes other labels, by a change of the parameters.

Each node must have the same law as before, with two classes exchanged. Where those equations are
linear in the new parameters they give a twin of every law. The checker decides.
"""

import itertools
from collections.abc import Iterator, Sequence

import sympy
from sympy import Expr
from sympy.solvers.solveset import NonlinearError

from symident.algebra.closed_forms import shapes
from symident.identify.parametric.ranks import unseeded
from symident.law.closed_form.blocks import unlinked
from symident.law.closed_form.domain import Values
from symident.law.closed_form.joint import ClosedFormLaw, State
from symident.model.queries import Query
from symident.model.relabellings import Labels

_DRAWS = 8


def mirrors(joint: ClosedFormLaw, query: Query) -> Iterator[tuple[Labels, Values]]:
    """Yield each exchange of two classes that the parameters can make, with their new values."""
    for name in (name for name in joint.spec.latents if name in query.nodes):
        count = len(joint.spec.nodes[name].levels)
        for first, second in itertools.combinations(range(count), 2):
            order = [{first: second, second: first}.get(k, k) for k in range(count)]
            if name not in joint.nuisance and (mirror := _mirror(joint, name, order)):
                yield {name: order}, mirror


def pairs(joint: ClosedFormLaw, mirror: Values) -> Iterator[tuple[Values, Values]]:
    """Yield valid laws whose images are valid too."""
    rng = unseeded()
    for _ in range(_DRAWS):
        first = joint.domain.sample(rng, nice=True)
        second = first | {s: image.xreplace(first) for s, image in mirror.items()}
        if second != first and not joint.domain.violated(second):
            yield first, second


def _mirror(joint: ClosedFormLaw, latent: str, order: Sequence[int]) -> Values:
    new = {s: sympy.Dummy(real=True) for s in joint.parameters}
    equations: list[Expr] = []
    for name in (name for name in joint.spec.nodes if name not in joint.nuisance):
        scope = (*joint.parents[name], name) if name == latent else joint.parents[name]
        for state in joint.states(scope):
            image = dict(state)
            if latent in state:
                image[latent] = (sympy.Integer(order[int(state[latent][0])]),)
            before, after = (_parts(joint, name, each) for each in (state, image))
            if len(before) != len(after):
                return {}
            variables = [x for case in state.values() for x in case if x.is_Symbol]
            for old, other in zip(before, after, strict=True):
                equations += shapes(other.xreplace(new) - old, variables).values()
    try:
        solutions = sympy.linsolve(equations, [*new.values()])
    except NonlinearError:
        return {}
    back = {dummy: s for s, dummy in new.items()}
    images = next(iter(solutions), ())
    return {
        s: x.xreplace(back) for s, x in zip(new, images, strict=False) if x != new[s] and x != s
    }


def _parts(joint: ClosedFormLaw, name: str, state: State) -> list[Expr]:
    """Return what determines a node's law at its parents' values, or its density at its own."""
    if name in state:
        return [unlinked(joint.density(name, state))]
    law = joint.distribution(name, state)
    if law and name in joint.tabled:
        return [entry.xreplace(joint.fixed) for entry in joint.entries(name, state)]
    return [joint.at(unlinked(x), state) for x in law.arguments.values()] if law else []
