"""Enclose a model that has latents in one that has none, whatever their state spaces.

The other nodes factorise by a DAG of their own (Tian and Pearl 2002), so a range for that DAG is an
outer range for the model. A causal query is rewritten by the identification algorithm. Where
confounding prevents that, P(y | do(t)) is P(y, t) plus an unknown share of the units that do not
take t. The shares add up to 1 over y, which gives the natural bounds of Manski (1990).
"""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from fractions import Fraction

from symident.bounds.designs import views
from symident.graphical import causal
from symident.model import expressions as ex
from symident.model import independence, stand_ins
from symident.model.effects import written_out
from symident.model.expressions import Causal, Event, Expr, Parameter, Prob
from symident.model.queries import assignments
from symident.model.spec import Spec

_MOST_LEVELS = 12
_ROOM = 1_000
"""The cells of the full law that example latents may fill."""


def as_variables(spec: Spec, names: Collection[str]) -> Spec:
    """Return the model in which some latents count as variables, and so are not projected out."""
    nodes = {name: replace(spec.nodes[name], role="variable") for name in names}
    return replace(spec, nodes={**spec.nodes, **nodes})


def without_latents(spec: Spec, kept: Collection[str], with_zeros: bool) -> Spec:
    """Return the enclosing DAG on the other nodes, and on the latents that are kept."""
    parents = independence.without_latents(as_variables(spec, kept))
    nodes = {}
    for name in parents:
        node = spec.nodes[name]
        zeros = (zero for zero in node.zeros if with_zeros and {*dict(zero.when)} <= {*parents})
        nodes[name] = replace(
            node, parents=parents[name], zeros=tuple(zeros), copies=(), undrawn=()
        )
    return Spec(nodes, spec.monotone, samples=spec.samples)


def with_examples(spec: Spec) -> Spec:
    """Return the model with a few states for each open latent.

    Its laws are laws of the model, so they attain values. No outer range is ever taken from it.
    """
    room = _ROOM / math.prod(len(node.levels) or 1 for node in spec.nodes.values())
    most = min(int(room ** (1 / max(len(spec.undeclared), 1))), _MOST_LEVELS)
    counts = {name: max(2, min(count, most)) for name, count in _wanted(spec).items()}
    return stand_ins.choose(spec, None, counts)


def has_enough_states(spec: Spec, examples: Spec) -> bool:
    """Say whether each example latent has a state for each joint level of its children."""
    return all(2 * examples.level_count(name) >= count for name, count in _wanted(spec).items())


def _wanted(spec: Spec) -> dict[str, int]:
    children = independence.children_of(independence.parents_of(spec))
    sizes = {name: len(node.levels) or 2 for name, node in spec.nodes.items()}
    return {name: 2 * math.prod(sizes[c] for c in children[name]) for name in spec.undeclared}


def named_in(spec: Spec, expr: Expr) -> list[str]:
    """Return the latents that an expression names."""
    laws = (ex.conditional_of(leaf) or () for leaf in ex.leaves(expr))
    return [name for law in laws for names in law for name in names if name in spec.latents]


class Rewriter:
    """Writes expressions without do( ), and so without sums over latents.

    The unknown shares are spare coordinates, after the `spares` that there are already.
    """

    def __init__(self, spec: Spec, spares: int) -> None:
        self.spec, self.spares = spec, spares
        self.has_interventions = False
        self._measured: dict[tuple[Event, Event], set[str]] = defaultdict(set)
        """What the experiments show. All terms about these nodes have the same shares."""
        for view in views(spec).values():
            behind = {spec.behind(name).name for name in view.shown}
            self._measured[view.do, view.given] |= {*behind, *independence.gates(spec, behind)}
        self._shares: dict[tuple[Event, Event, tuple[str, ...]], list[Parameter]] = {}

    @property
    def equations(self) -> list[Expr]:
        """The shares of each causal law that the variables' law leaves open add up to 1."""
        totals = (ex.combine("+", *shares) for shares in self._shares.values())
        return [ex.subtract(total, Fraction(1)) for total in totals]

    def __call__(self, expr: Expr) -> Expr:
        return ex.substituted(expr, self._leaf)

    def _leaf(self, expr: Expr) -> Expr:
        if not isinstance(expr, Causal):
            return expr
        targets, given, do = ex.conditional_of(expr) or ((), (), ())
        self.has_interventions = True
        tree = causal.intervention(self.spec, self.spec.ordered(targets), do, given)
        if tree is None and expr.given and {*dict(expr.joint)} <= self._measured[expr.do, ()]:
            above, below = (self(Causal(e, (), expr.do)) for e in (expr.joint, expr.given))
            return ex.combine("/", above, below)
        if tree is None:
            share = self._share(expr)
            others = ex.subtract(Fraction(1), Prob(expr.do))
            taken = Prob(tuple(sorted(expr.event + expr.do)))
            return share if expr.given else ex.combine("+", taken, ex.combine("*", share, others))
        pinned = {name: levels[0] for name, levels in expr.do + expr.given if len(levels) == 1}

        def weigh(event: Event) -> Expr:
            cells = (at for at in assignments(self.spec, targets) if _is_inside(at, event))
            return ex.combine("+", *(written_out(self.spec, tree, pinned | at) for at in cells))

        whole = all(name in given for name, _ in expr.given)
        return weigh(expr.joint) if whole else ex.combine("/", weigh(expr.joint), weigh(expr.given))

    def _share(self, expr: Causal) -> Expr:
        named, measured = set(dict(expr.event)), self._measured[expr.do, expr.given]
        key = expr.do, expr.given, tuple(sorted(measured if named <= measured else named))
        cells = list(assignments(self.spec, key[2]))
        if key not in self._shares:
            self._shares[key] = [Parameter(str(self.spares + k)) for k in range(len(cells))]
            self.spares += len(cells)
        pairs = zip(cells, self._shares[key], strict=True)
        return ex.combine("+", *(share for at, share in pairs if _is_inside(at, expr.event)))


def _is_inside(at: Mapping[str, int], event: Event) -> bool:
    return all(at[name] in levels for name, levels in event if name in at)
