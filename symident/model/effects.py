"""What causal queries mean: the truncated product, and when the mediation formula applies."""

import math
from collections.abc import Iterator, Mapping
from fractions import Fraction

from symident.errors import LimitError
from symident.model import expressions as ex
from symident.model import independence
from symident.model.expressions import Apply, Causal, Event, Expr, Mediated, Prob, Sum, Term
from symident.model.names import listing
from symident.model.spec import Spec

MAX_TERMS = 4_096


def expanded(spec: Spec, effect: Causal | Mediated) -> Expr:
    """Write a causal effect on nodes with levels in single probabilities, which may be long."""
    if isinstance(effect, Causal):
        above, below = (_truncated(spec, e, effect.do) for e in (effect.joint, effect.given))
        return ex.combine("/", above, below)
    law, y = mediation(spec, effect), effect.outcome
    terms = (
        ex.combine(
            "*", effect.values[at[y]], *(written_out(spec, f, at) for f in ex.leaves(law.body))
        )
        for at in _cells(spec, (*law.over, y), {})
    )
    return ex.combine("+", *terms)


def mediation(spec: Spec, effect: Mediated) -> Sum:
    """Return the law of the outcome under one treatment, with the mediator as under another."""
    t, m, y, covariates = effect.treatment, effect.mediator, effect.outcome, effect.covariates or ()
    factors = [
        Term((y,), spec.ordered((t, m, *covariates)), ((t, effect.direct),)),
        Term((m,), spec.ordered((t, *covariates)), ((t, effect.indirect),)),
    ]
    if covariates:
        factors.append(Term(covariates))
    return Sum((*covariates, m), Apply("*", tuple(factors)))


def written_out(spec: Spec, formula: Expr, at: Mapping[str, int]) -> Expr:
    """Return a formula's value where its free nodes have some levels, in single probabilities.

    A condition that is left without a level does not matter to the value, and takes the first.
    """

    def leaf(part: Expr) -> Expr:
        if isinstance(part, Sum):
            cells = _cells(spec, part.over, {})
            return ex.combine("+", *(written_out(spec, part.body, {**at, **c}) for c in cells))
        assert isinstance(part, Term)
        levels = {**at, **dict(part.pins)}
        event, given = (
            tuple((name, (levels.get(name, 0),)) for name in sorted(names))
            for names in (part.targets, part.given)
        )
        return Prob(event, given)

    return ex.interpret(formula, leaf, lambda op, args: ex.combine(op, *args or [Fraction(1)]))


def adjustment(spec: Spec, t: str, m: str, y: str) -> tuple[str, ...] | None:
    """Return covariates, none caused by the treatment, that give sequential ignorability."""
    parents = independence.parents_of(spec)
    caused = independence.closure(independence.children_of(parents), [t, m, y])
    chosen = [
        n
        for n in spec.ordered(independence.closure(parents, [t, m, y]))
        if n in spec.variables and n not in caused
    ]

    def ignorable(names: list[str]) -> bool:
        treatment = independence.confounded(parents, [t], (m, y), set(names), ())
        return not treatment and not independence.confounded(parents, [m], (y,), {t, *names}, ())

    if not ignorable(chosen):
        return None
    for name in sorted(chosen, key=lambda name: name not in spec.indicator_of):
        if ignorable(fewer := [other for other in chosen if other != name]):
            chosen = fewer
    return tuple(chosen)


def _truncated(spec: Spec, event: Event, do: Event) -> Expr:
    """Return a probability under an intervention, as a sum of products of table entries."""
    fixed = ex.held(do)
    parents = independence.without_edges_into(independence.parents_of(spec), fixed)
    nodes = spec.ordered(independence.closure(parents, (name for name, _ in event)) - set(fixed))
    product = Apply("*", tuple(Term((name,), parents[name]) for name in nodes))
    cells = _cells(spec, nodes, dict(event))
    return ex.combine("+", *(written_out(spec, product, cell | fixed) for cell in cells))


def _cells(
    spec: Spec, nodes: tuple[str, ...], allowed: Mapping[str, tuple[int, ...]]
) -> Iterator[dict[str, int]]:
    options = {name: allowed.get(name, range(spec.level_count(name))) for name in nodes}
    if math.prod(map(len, options.values())) > MAX_TERMS:
        raise LimitError(
            f"This causal query sums over {listing(nodes)}: more than {MAX_TERMS:,} cells, "
            "which is the limit."
        )
    return ex.grid(options)
