"""Weights from a formula of sums, products and quotients of probabilities.

Each probability is one weighting of the rows over another: P(Y | X, R=1) is the law of X and Y
among the units with R=1, over their law of X. Two such laws of the same nodes have a ratio that a
regression can fit. A sum over a node that only one law is left with is then that law, reweighted by
the ratios. So sum_X P(Y | X, R=1) P(X) weights the units with R=1 by 1 / P(R=1 | X).
Laws of separate nodes are first made one, on the rows that show them all.
"""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from symident.errors import InputError, UnjustifiedError
from symident.estimate.rows import is_saturated
from symident.estimate.stacked import Fitted
from symident.estimate.weights.working import WorkingModel
from symident.model import independence
from symident.model.expressions import Apply, Expr, Names, Sum, Term, grid
from symident.model.names import listing, quoted
from symident.model.spec import Spec
from symident.numerics.arrays import Bools

if TYPE_CHECKING:
    from symident.estimate.weights.weighting import Weights

Levels = Mapping[str, int]
Recipe = Callable[["Weights"], Fitted]
"""How to find a number for each row."""


@dataclass(frozen=True)
class Measure:
    """The law of some nodes under a weighting of the rows. It need not sum to 1."""

    nodes: frozenset[str]
    among: Levels
    """The event whose units it keeps."""
    weights: Recipe | None = None
    """None if it is just the rows of that event."""

    def on(self, weights: "Weights") -> Fitted:
        if self.weights:
            return weights.once(self.weights)
        return Fitted.of(weights.marks(self.among))


class _Ratio(NamedTuple):
    above: Measure
    below: Measure


@dataclass
class _Product:
    above: list[Measure] = field(default_factory=list)
    below: list[Measure] = field(default_factory=list)
    ratios: list[_Ratio] = field(default_factory=list)

    def __mul__(self, other: "_Product") -> "_Product":
        above, below = self.above + other.above, self.below + other.below
        return _Product(above, below, self.ratios + other.ratios)

    def inverse(self) -> "_Product":
        return _Product(self.below, self.above, [_Ratio(b, a) for a, b in self.ratios])


def measure(
    spec: Spec, left: Term, right: Expr, law: Callable[[Term], tuple[Measure, Measure]]
) -> Measure:
    """Return a weighting under which the rows have the law that a formula gives.

    It lacks any given node on which the formula does not depend.

    Parameters
    ----------
    spec : Spec
    left : Term
        The law.
    right : Expr
        Its formula.
    law : callable
        From a term of the formula, to the two laws whose quotient it is.

    Raises
    ------
    UnjustifiedError
        If the formula joins laws that no one set of rows is known to have together.
    """

    def read(expr: Expr) -> _Product:
        match expr:
            case Term():
                whole, given = law(expr)
                return _Product([whole], [given])
            case Apply("*", factors):
                product = _Product()
                for factor in factors:
                    product *= read(factor)
                return product
            case Apply("/", (above, below)):
                return read(above) * read(below).inverse()
            case Sum(over, body):
                return _summed(spec, read(body), list(over))
        raise _unjustified()

    product, targets = read(right), set(left.targets)
    found = _joined(spec, product, targets) or _joined(spec, _paired(spec, product), targets, True)
    if found is None or not found[0].nodes >= set(left.targets).difference(dict(left.pins)):
        raise _unjustified()
    return found[0]


def _summed(spec: Spec, product: _Product, over: list[str]) -> _Product:
    if not over:
        return product
    for may_multiply, name in itertools.product((False, True), over):
        factors = _paired(spec, product) if may_multiply else product
        found = _joined(spec, factors, {name}, may_multiply)
        if found:
            one, rest = found
            rest.above.append(replace(one, nodes=one.nodes - {name}))
            return _summed(spec, rest, [other for other in over if other != name])
    raise _unjustified()


def _joined(
    spec: Spec, product: _Product, names: set[str], may_multiply: bool = False
) -> tuple[Measure, _Product] | None:
    """Make one law of the factors that hold any of some nodes, and return it with the others."""

    def is_chosen(law: Measure) -> bool:
        return not names.isdisjoint(law.nodes)

    above, ratios = list(filter(is_chosen, product.above)), list(product.ratios)
    for below in filter(is_chosen, product.below):
        alike = [each for each in above if each.nodes == below.nodes]
        if not alike:
            return None
        partner = min(alike, key=lambda each: len(each.among.items() ^ below.among.items()))
        above.remove(partner)
        ratios.append(_Ratio(partner, below))
    taken = [ratio for ratio in ratios if is_chosen(ratio.above)]
    if may_multiply and (joint := _multiplied(spec, above)):
        above = [joint]
    if len(above) != 1 or not all(ratio.above.nodes <= above[0].nodes for ratio in taken):
        return None
    (one,) = above
    for ratio in taken:
        among = {name: k for name, k in one.among.items() if name not in ratio.below.among}
        one = Measure(one.nodes, among | {**ratio.above.among}, partial(_scaled, spec, one, ratio))
    return one, _Product(
        [each for each in product.above if not is_chosen(each)],
        [each for each in product.below if not is_chosen(each)],
        [ratio for ratio in ratios if not is_chosen(ratio.above)],
    )


def _paired(spec: Spec, product: _Product) -> _Product:
    """Multiply the laws that together have the nodes of a divisor, so that the two are a ratio."""
    above = product.above
    for below in product.below:
        parts = [each for each in above if each.nodes and each.nodes < below.nodes]
        joint = _multiplied(spec, parts)
        if joint and joint.nodes == below.nodes:
            above = [each for each in above if each not in parts] + [joint]
    return replace(product, above=above)


def _multiplied(spec: Spec, laws: Sequence[Measure]) -> Measure | None:
    """Return the product of laws of separate nodes, if all but one of them have few cells."""
    nodes = frozenset[str]().union(*(each.nodes for each in laws))
    if len(laws) < 2 or len(nodes) < sum(len(each.nodes) for each in laws):
        return None
    if not nodes.isdisjoint(independence.gates(spec, nodes)):
        return None  # No row shows a variable beside both levels of its indicator.
    joint, *rest = sorted(laws, key=lambda each: is_saturated(spec, each.nodes))
    for each in rest:
        if not is_saturated(spec, each.nodes):
            return None
        joint = Measure(joint.nodes | each.nodes, {}, partial(_independent, spec, joint, each))
    return joint


def _independent(spec: Spec, first: Measure, finite: Measure, weights: "Weights") -> Fitted:
    """Weight the rows that show both laws to have the first, and then each cell of the second."""
    stack, causes, names = weights.stack, spec.ordered(first.nodes), spec.ordered(finite.nodes)
    seen = spec.indicator_levels(independence.gates(spec, names))
    whole, masses, total = first.on(weights), finite.on(weights), Fitted.of(0.0)
    if not whole.value[weights.marks(seen)].any():
        raise InputError(f"No row has all of {listing(causes + names)} seen.")
    if whole.value[~weights.marks(seen)].any():
        own = (lambda x: first.on(x).where(x.marks(seen))) if first.weights else None
        part = Measure(first.nodes, {**first.among, **seen}, own)
        whole = _scaled(spec, part, _Ratio(first, part), weights)
    for cell in grid({name: range(spec.level_count(name)) for name in names}):
        is_in, used = weights.marks(cell), whole.value != 0
        rows = used & is_in
        if not masses.value[is_in].any():
            continue
        if not rows.any():
            raise InputError(f"No row with {_event(spec, cell)} has {listing(causes)} seen.")
        subject = f"{_event(spec, cell)} where {listing(causes + names)} are seen"
        model = weights.sparing(subject, causes, used, rows)
        chance = weights.share(model, whole.where(rows), whole, is_selection=False).mean(rows)
        total += (whole / (chance + ~rows)).where(rows) * stack.mean(is_in, masses)
    return total / stack.mean(whole)


def _scaled(spec: Spec, law: Measure, ratio: _Ratio, weights: "Weights") -> Fitted:
    """Return a law's weights times a ratio."""
    own, (above, below) = law.on(weights), ratio
    rows = own.value != 0
    if above.among.items() < below.among.items():
        chance = _by_families(spec, law, ratio, weights, rows)
        if chance := chance or _chance(spec, below, above, weights, rows):
            return own / (chance + Fitted.of(~rows))
    elif below.among.items() < above.among.items():
        if chance := _chance(spec, above, below, weights, rows):
            return own * chance
    elif above == below:
        return own
    sides = (_event(spec, each.among) for each in ratio)
    subject, causes = " against ".join(sides), spec.ordered(above.nodes)
    differing = dict(above.among.items() ^ below.among.items())
    indicators = [name for name in spec.indicators if name in differing]
    return own * weights.odds(
        subject, causes, above.on(weights), below.on(weights), rows, indicators
    )


def _by_families(
    spec: Spec, law: Measure, ratio: _Ratio, weights: "Weights", rows: Bools
) -> Fitted | None:
    """Return the indicators' chances given all their parents, if a family is declared for one.

    A ratio may leave out a parent. The family can still serve, if both just undo the selection.
    """
    (whole, part), graph = ratio, independence.parents_of(spec)
    at, further = dict(whole.among), spec.ordered(part.among.keys() - whole.among.keys())
    if (
        spec.distributions.keys().isdisjoint(further)
        or any(each.weights for each in (law, whole, part))
        or law.among != part.among
        or not set(further) <= set(spec.indicators)
        or any(part.among[name] != spec.nodes[name].seen for name in further)
        or not independence.separated(graph, further, law.nodes - part.nodes, [*part.nodes, *at])
    ):
        return None
    used, models = set(law.nodes), []
    for name in further:
        parents = graph[name]
        if not (
            set(parents) <= {*spec.variables, *spec.indicators}
            and spec.indicator_levels(independence.gates(spec, parents)).items() <= at.items()
            and independence.separated(graph, [name], {*used, *at}.difference(parents), parents)
        ):
            return None
        models.append((given_parents(spec, name, [p for p in parents if p not in at], at), at))
        used.update(parents)
        at = at | {name: part.among[name]}
    chance = Fitted.of(1.0)
    for name, (model, among) in zip(further, models, strict=True):
        chance *= weights.response(model, name, among).mean(rows)
    return chance


def _chance(
    spec: Spec, part: Measure, whole: Measure, weights: "Weights", rows: Bools
) -> Fitted | None:
    """Return the chance of the part's event, or None if odds serve better."""
    causes, at = spec.ordered(part.nodes), dict(whole.among)
    further = {name: part.among[name] for name in spec.ordered(part.among) if name not in at}
    are_seen = all(
        name in spec.indicators and k == spec.nodes[name].seen for name, k in further.items()
    )
    if are_seen and not part.weights and not whole.weights:
        chance = Fitted.of(1.0)
        for name, level in further.items():
            chance *= weights.response(_response(spec, name, causes, at), name, at).mean(rows)
            at = at | {name: level}
        return chance
    model = WorkingModel(spec, _event(spec, further), causes)
    if are_seen and not part.weights and len(further) == 1:
        model = _response(spec, min(further), causes, at)
    if model.is_saturated or not part.on(weights).value.any():
        return None
    if not model.is_declared:
        weights.pass_over((name for name in further if name in spec.indicators), model)
    return weights.share(model, part.on(weights), whole.on(weights)).mean(rows)


def _response(spec: Spec, name: str, causes: Names, at: Levels) -> WorkingModel:
    """Return the model for an indicator's chance, without the causes that cannot move it."""
    graph, kept = independence.parents_of(spec), list(causes)
    for cause in causes:
        others = [other for other in kept if other != cause]
        if independence.separated(graph, [name], [cause], [*others, *at]):
            kept = others
    beyond = set(at).difference(graph[name])
    if independence.separated(graph, [name], beyond, graph[name]):
        return given_parents(spec, name, kept, at)
    return WorkingModel(spec, _subject(spec, name, kept, at), kept)


def given_parents(spec: Spec, name: str, causes: Sequence[str], at: Levels) -> WorkingModel:
    """Return an indicator's family if these are its parents, and if not a working model."""
    subject = _subject(spec, name, causes, at)
    return WorkingModel.of_node(spec, name, causes, at, spec.nodes[name].seen, subject=subject)


def _subject(spec: Spec, name: str, causes: Sequence[str], at: Levels) -> str:
    """Name an indicator, with the units whose chance is meant if the others' may differ."""
    graph, kept = independence.parents_of(spec), dict(at)
    for node in at:
        others = {other: k for other, k in kept.items() if other != node}
        if independence.separated(graph, [name], [node], [*causes, *others]):
            kept = others
    return f"{quoted(name)} where {_event(spec, kept)}" if kept else quoted(name)


def _event(spec: Spec, levels: Levels) -> str:
    return (
        listing([spec.term(name, levels[name]) for name in spec.ordered(levels)], 20) or "all units"
    )


def _unjustified() -> UnjustifiedError:
    return UnjustifiedError("the formula multiplies laws that no one set of rows has together")
