"""Shorten a formula in the conditional laws of the variables, without changing its value.

Three rules are used: the chain rule, that a conditional law sums to one, and that a condition may
be added or dropped where d-separation makes it irrelevant. They hold on any state space.
"""

import itertools
from collections.abc import Collection, Iterable
from typing import NamedTuple

from symident import budget
from symident.certificates import terms
from symident.model import independence
from symident.model.expressions import Apply, Expr, Names, Sum, Term
from symident.model.spec import Spec


def forms(spec: Spec, tree: Expr) -> list[Expr]:
    """Return equal forms of a tree that holds no node at a level, the shortest first.

    The longer ones still matter: the data may give each factor of a product more easily than the
    joint law that they make.
    """
    shortened = (_Simplifier(spec, joins).whole(tree) for joins in (True, False))
    return sorted(dict.fromkeys([*shortened, tree]), key=length)


def length(tree: Expr) -> int:
    """Return how many names of nodes a tree's probabilities hold, with one more for each."""
    return sum(len(term.nodes) + 1 for term in terms.terms(tree))


class _Ratio(NamedTuple):
    """A product over a product. Each factor is a probability or a sum."""

    top: list[Expr]
    bottom: list[Expr]

    def tree(self) -> Expr:
        return terms.over(terms.times(*self.top), terms.times(*self.bottom))

    def times(self, other: "_Ratio") -> "_Ratio":
        return _Ratio(self.top + other.top, self.bottom + other.bottom)

    def split(self, names: Collection[str]) -> tuple["_Ratio", "_Ratio"]:
        """Return the factors that are free of some nodes, and the others."""
        rest, holders = _Ratio([], []), _Ratio([], [])
        for side, factors in enumerate(self):
            for factor in factors:
                part = rest if terms.free(factor).isdisjoint(names) else holders
                part[side].append(factor)
        return rest, holders


class _Simplifier:
    def __init__(self, spec: Spec, joins: bool) -> None:
        """Without `joins`, factors are merged only to sum a node out or to cancel."""
        self.spec, self.joins = spec, joins
        self.parents = independence.parents_of(spec)
        self.children = independence.children_of(self.parents)

    def ratio(self, tree: Expr) -> _Ratio:
        budget.check()
        if isinstance(tree, Term):
            return _Ratio([self._term(tree.targets, tree.given)], [])
        if isinstance(tree, Sum):
            return self._sum(tree.over, self.ratio(tree.body))
        assert isinstance(tree, Apply)
        parts = [self.ratio(part) for part in tree.args]
        if tree.op == "/":
            parts[1] = _Ratio(parts[1].bottom, parts[1].top)
        top = [factor for part in parts for factor in part.top]
        return self._cancelled(_Ratio(top, [factor for part in parts for factor in part.bottom]))

    def whole(self, tree: Expr) -> Expr:
        return self._tidied(self.ratio(tree)).tree()

    def _sum(self, over: Names, body: _Ratio) -> _Ratio:
        names = list(self.spec.ordered(over))
        is_shorter = True
        while is_shorter:
            is_shorter = False
            for name in names[::-1]:
                rest, holders = body.split([name])
                if (summed := self._summed_out(name, holders)) is not None:
                    body, is_shorter = self._cancelled(rest.times(summed)), True
                    names.remove(name)
        if not names:
            return body
        rest, holders = body.split(names)
        inside = self._tidied(holders).tree()
        return rest.times(_Ratio([Sum(tuple(names), inside)], []))

    def _summed_out(self, name: str, holders: _Ratio) -> _Ratio | None:
        """Return a sum over one node in a form that does not mention it, if there is one."""
        sums = [factor for factor in holders.top if isinstance(factor, Sum)]
        if holders.bottom or len(sums) > 1:
            return None
        if sums:
            (inner,) = sums
            outside = terms.times(*(factor for factor in holders.top if factor != inner))
            if not terms.free(outside).isdisjoint(inner.over):
                return None
            whole = self._sum((name, *inner.over), self.ratio(terms.times(outside, inner.body)))
            return None if name in terms.named(whole.tree()) else whole
        merged = self._merged(holders.top, always=True)
        joint = merged[0] if len(merged) == 1 else None
        if not isinstance(joint, Term) or name not in joint.targets:
            return None
        targets = [target for target in joint.targets if target != name]
        return _Ratio([self._term(targets, joint.given)] if targets else [], [])

    def _cancelled(self, ratio: _Ratio) -> _Ratio:
        """Cancel what is common to the two sides, merging factors if that lets more cancel."""
        ratio = self._divided(ratio)
        if ratio.bottom:
            merged = self._divided(_Ratio(*(self._merged(side) for side in ratio)))
            if len(merged.bottom) < len(ratio.bottom):
                return merged
        return ratio

    def _tidied(self, ratio: _Ratio) -> _Ratio:
        sides = [self._merged(side) if self.joins else side for side in ratio]
        return _Ratio(*(sorted(side, key=self._place) for side in sides))

    def _place(self, factor: Expr) -> int:
        if isinstance(factor, Term):
            return self.spec.position[factor.targets[-1]]
        return len(self.spec.position)

    def _divided(self, ratio: _Ratio) -> _Ratio:
        top, bottom = list(ratio.top), list(ratio.bottom)
        for above, below in itertools.product(ratio.top, ratio.bottom):
            if above == below:
                top.remove(above)
                bottom.remove(below)
                return self._divided(_Ratio(top, bottom))
        for above, below in itertools.product(ratio.top, ratio.bottom):
            if (quotient := self._quotient(above, below)) is not None:
                top[top.index(above)] = quotient
                bottom.remove(below)
            elif (quotient := self._quotient(below, above)) is not None:
                bottom[bottom.index(below)] = quotient
                top.remove(above)
            else:
                continue
            return self._divided(_Ratio(top, bottom))
        return ratio

    def _quotient(self, joint: Expr, margin: Expr) -> Term | None:
        """Return P(a, b | c) / P(b | c) as P(a | b, c)."""
        if not isinstance(joint, Term) or not isinstance(margin, Term):
            return None
        is_inside = set(margin.targets) < set(joint.targets)
        if not is_inside or not self._holds_given(margin, joint.given):
            return None
        targets = set(joint.targets).difference(margin.targets)
        return self._term(targets, margin.targets + joint.given)

    def _merged(self, factors: list[Expr], always: bool = False) -> list[Expr]:
        """Join factors by the chain rule. Unless `always`, only where that is shorter."""
        done: list[Expr] = []
        waiting = sorted(factors, key=self._place, reverse=True)
        while waiting:
            factor = waiting.pop()
            for other in done:
                joint = self._joint(factor, other, always) or self._joint(other, factor, always)
                if joint is not None:
                    done.remove(other)
                    waiting.append(joint)
                    break
            else:
                done.append(factor)
        return done

    def _joint(self, later: Expr, earlier: Expr, always: bool) -> Term | None:
        """Return P(a | b, c) P(b | c) as P(a, b | c)."""
        if not isinstance(later, Term) or not isinstance(earlier, Term):
            return None
        is_linked = always or not set(earlier.targets).isdisjoint(later.given)
        if not is_linked or not set(later.targets).isdisjoint(earlier.nodes):
            return None
        given = {*later.given, *earlier.given}.difference(earlier.targets)
        if not self._holds_given(earlier, given):
            return None
        if not self._holds_given(later, given.union(earlier.targets)):
            return None
        return Term(self.spec.ordered(later.targets + earlier.targets), self.spec.ordered(given))

    def _holds_given(self, term: Term, given: Collection[str]) -> bool:
        """Say whether a probability is the same with these conditions, which include its own."""
        more = set(given).difference(term.given)
        return set(term.given) <= set(given) and self._separated(term.targets, more, term.given)

    def _term(self, targets: Collection[str], given: Iterable[str]) -> Term:
        """Return a probability without the conditions that have no bearing on it."""
        kept = set(given)
        parents = {parent for target in targets for parent in self.parents[target]}
        for name in self.spec.ordered(kept - parents):
            if self._separated(targets, {name}, kept - {name}):
                kept.remove(name)
        return Term(self.spec.ordered(targets), self.spec.ordered(kept))

    def _separated(self, names: Iterable[str], others: set[str], given: Collection[str]) -> bool:
        if not others:
            return True
        budget.check()
        return others.isdisjoint(independence.connected(self.parents, self.children, names, given))
