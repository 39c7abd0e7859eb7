"""Weights from a formula of sums, products and quotients of probabilities.

Each probability is one weighting of the rows over another: P(Y | X, R=1) is the law of X and Y
among the units with R=1, over their law of X. Two such laws of the same nodes have a ratio that a
regression can fit. A sum over a node that only one law is left with is then that law, reweighted by
the ratios. So sum_X P(Y | X, R=1) P(X) weights the units with R=1 by 1 / P(R=1 | X).
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from symident.errors import UnjustifiedError
from symident.estimate.stacked import Fitted
from symident.estimate.working import WorkingModel
from symident.model import independence
from symident.model.expressions import Apply, Expr, Names, Sum, Term
from symident.model.names import listing, quoted
from symident.model.spec import Spec
from symident.numerics.arrays import Bools

if TYPE_CHECKING:
    from symident.estimate.weighting import Weights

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

    found = _joined(spec, read(right), set(left.targets))
    if found is None or not found[0].nodes >= set(left.targets).difference(dict(left.pins)):
        raise _unjustified()
    return found[0]


def _summed(spec: Spec, product: _Product, over: list[str]) -> _Product:
    if not over:
        return product
    for name in over:
        found = _joined(spec, product, {name})
        if found:
            one, rest = found
            rest.above.append(replace(one, nodes=one.nodes - {name}))
            return _summed(spec, rest, [other for other in over if other != name])
    raise _unjustified()


def _joined(spec: Spec, product: _Product, names: set[str]) -> tuple[Measure, _Product] | None:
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


def _scaled(spec: Spec, law: Measure, ratio: _Ratio, weights: "Weights") -> Fitted:
    """Return a law's weights times a ratio."""
    own, (above, below) = law.on(weights), ratio
    rows = own.value != 0
    if above.among.items() < below.among.items():
        if chance := _chance(spec, below, above, weights, rows):
            return own / (chance + Fitted.of(~rows))
    elif below.among.items() < above.among.items():
        if chance := _chance(spec, above, below, weights, rows):
            return own * chance
    elif above == below:
        return own
    sides = (_event(spec, each.among) for each in ratio)
    causes = spec.ordered(above.nodes)
    return own * weights.odds(
        " against ".join(sides), causes, above.on(weights), below.on(weights), rows
    )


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
    if not model.is_declared:
        weights.pass_over(name for name in further if name in spec.indicators)
    if model.is_saturated or not part.on(weights).value.any():
        return None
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
        return WorkingModel.of_node(spec, name, kept, at, spec.nodes[name].seen)
    return WorkingModel(spec, quoted(name), kept)


def _event(spec: Spec, levels: Levels) -> str:
    return (
        listing([spec.term(name, levels[name]) for name in spec.ordered(levels)], 20) or "all units"
    )


def _unjustified() -> UnjustifiedError:
    return UnjustifiedError("the formula multiplies laws that no one set of rows has together")
