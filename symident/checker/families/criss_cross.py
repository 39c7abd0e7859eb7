"""The hypotheses of two lemmas on the criss-cross: docs/lemmas/finite-cause and normal-tails."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING

from symident.algebra.spans import is_nonzero
from symident.checker.findings import WrongError
from symident.model.spec import Spec

if TYPE_CHECKING:
    from symident.checker.families.observables import Observables


def finite_cause(data: Observables) -> str:
    """Return the variable whose law the two indicators can hide, or raise `WrongError`."""
    spec, model = data.spec, data.model
    if len(spec.nodes) != 4 or not _has_two_gaps(spec):
        raise WrongError("the graph is not a criss-cross.")
    x, y = spec.variables
    first, second = spec.indicator_of[y], spec.indicator_of[x]
    if x not in model.parents[first] or not {y, first} <= set(model.parents[second]):
        raise WrongError("the graph is not a criss-cross.")
    law, count = spec.distributions.get(y), len(spec.nodes[x].levels)
    if spec.distributions.keys() & spec.indicators or not law or not count:
        raise WrongError(f"the lemma needs free indicators, levels for {x} and a family for {y}.")
    if count > 2 and not law.normal:
        raise WrongError(f"the laws of {y} given {x} may be linearly dependent.")
    for a, b in itertools.combinations(model.cases(x), 2):
        gaps = (model.at(u, {x: a}) - model.at(u, {x: b}) for u in law.arguments.values())
        if not any(is_nonzero(data.domain.anywhere.value(gap)) for gap in gaps):
            raise WrongError(f"two levels of {x} give {y} the same law.")
    return x


def by_tails(spec: Spec) -> tuple[str, str] | None:
    """Return the finite variable and the normal one, if the tails determine the target law."""
    covariates = set(spec.variables).difference(spec.indicator_of)
    parents = {name: set(node.parents) - covariates for name, node in spec.nodes.items()}
    if not _has_two_gaps(spec) or spec.latents or any(parents[name] for name in covariates):
        return None
    for x, y in itertools.permutations(spec.indicator_of):
        first, second = spec.indicator_of[x], spec.indicator_of[y]
        cause, outcome = spec.distributions.get(x), spec.distributions.get(y)
        is_finite = not cause.kind if cause else spec.nodes[x].levels
        is_drawn = parents[first] <= {y} and parents[second] <= {x, first}
        if is_finite and is_drawn and outcome and outcome.normal:
            return x, y
    return None


def _has_two_gaps(spec: Spec) -> bool:
    return len(spec.indicator_of) == len(spec.indicators) == 2 and not spec.with_zeros
