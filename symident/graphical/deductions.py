"""Deduce independences from a model's restrictions together with its graph.

An independence is *evident* if it is a d-separation, or is stated, or is what is left of a stated
one after decomposition and weak union. Any other is split into independences of two nodes. For each
pair, the search starts from an evident independence of the same pair, and changes its conditions
one at a time: a node may come or go if it is independent of either of the two. Each such move is a
contraction or an intersection (docs/lemmas/deduction.md).
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from symident import budget
from symident.certificates.steps import Deduction
from symident.model import independence
from symident.model.expressions import Event, held
from symident.model.restrictions import Independent, Restriction, SameLaw
from symident.model.spec import Spec

_MOST_CLAIMS = 3_000
"""The most independences that are not evident, and are searched for."""
_DEEPEST = 150

Proof = tuple[Deduction, ...]


class _Claim(NamedTuple):
    left: frozenset[str]
    right: frozenset[str]
    given: frozenset[str]
    """All the conditions, with those that are held at a level."""
    at: frozenset[tuple[str, int]]

    def between(self, left: Iterable[str], right: Iterable[str], *more: str) -> "_Claim":
        """Return a claim about other sides, with the same conditions and a few more."""
        return _Claim(frozenset(left), frozenset(right), self.given.union(more), self.at)


class Deducer:
    def __init__(self, spec: Spec, restrictions: Sequence[Restriction]) -> None:
        self.spec = spec
        self._parents = independence.parents_of(spec)
        self._children = independence.children_of(self._parents)
        nodes = spec.nodes.values()
        self._vanishing = {node.name for node in nodes if node.every_zero or node.is_cut_off}
        self._stated: dict[str, list[_Claim]] = {}
        """Under each node, the stated independences that have it on the left."""
        for claim in filter(None, map(self._as_claim, restrictions)):
            for turned in (claim, claim.between(claim.right, claim.left)):
                for name in turned.left:
                    self._stated.setdefault(name, []).append(turned)
        self._proofs: dict[_Claim, Proof | None] = {}
        self._depth = 0

    @property
    def has_statements(self) -> bool:
        return bool(self._stated)

    def prove(
        self,
        left: Iterable[str],
        right: Iterable[str],
        given: Iterable[str] = (),
        at: Iterable[tuple[str, int]] = (),
    ) -> Proof | None:
        """Return the deductions that make an independence evident, if they are found."""
        return self._prove(_claim(left, right, given, at))

    def is_evident(
        self,
        left: Iterable[str],
        right: Iterable[str],
        given: Iterable[str] = (),
        at: Iterable[tuple[str, int]] = (),
    ) -> bool:
        return self._is_evident(_claim(left, right, given, at))

    def _as_claim(self, restriction: Restriction) -> _Claim | None:
        """Equal laws at the two levels of one node, or at one and at both, are an independence."""
        match restriction:
            case Independent(left, right, given, context) if len(held(context)) == len(context):
                return _claim(left, right, given, held(context).items())
            case SameLaw(targets, given, (first,), (second,)):
                common, apart = tuple({*first} & {*second}), tuple({*first} ^ {*second})
                names = dict(apart)
                is_binary = [self.spec.level_count(name) for name in names] == [2]
                if is_binary and all(len(levels) == 1 for _, levels in common + apart):
                    return _claim(targets, names, given, held(common).items())
        return None

    def _is_evident(self, claim: _Claim) -> bool:
        if not claim.left or not claim.right:
            return True
        for stated in self._stated.get(min(claim.left), ()):
            has_sides = claim.left <= stated.left and claim.right <= stated.right
            widest = stated.given | stated.left | stated.right
            if has_sides and stated.at <= claim.at and stated.given <= claim.given <= widest:
                return True
        reached = independence.connected(self._parents, self._children, claim.left, claim.given)
        return claim.right.isdisjoint(reached)

    def _prove(self, claim: _Claim) -> Proof | None:
        if claim in self._proofs:
            return self._proofs[claim]
        if len(self._proofs) > _MOST_CLAIMS or self._depth > _DEEPEST:
            return None
        if self._is_evident(claim):
            return ()
        budget.check()
        self._proofs[claim] = None  # It may not serve in its own proof.
        self._depth += 1
        proof = self._of_pair(claim) if len(claim.left | claim.right) == 2 else self._split(claim)
        self._depth -= 1
        self._proofs[claim] = None if proof is None else tuple(dict.fromkeys(proof))
        return self._proofs[claim]

    def _split(self, claim: _Claim) -> Proof | None:
        whole, parted = sorted((claim.left, claim.right), key=len)
        name, *rest = self.spec.ordered(parted)
        return self._joined(claim.between(whole, [name]), claim.between(whole, rest, name))

    def _joined(self, first: _Claim, second: _Claim) -> Proof | None:
        one = self._prove(first)
        other = None if one is None else self._prove(second)
        if one is None or other is None:
            return None
        return (*one, *other, self._deduction(first, second))

    def _of_pair(self, goal: _Claim) -> Proof | None:
        for claim in self._origins(goal):
            proof: Proof = ()
            while move := next(self._moves(claim, goal), None):
                claim, proof = move[0], proof + move[1]
            if claim == goal:
                return proof
        return None

    def _origins(self, goal: _Claim) -> Iterator[_Claim]:
        """Yield evident independences of a pair, with as many of the goal's conditions as fit."""
        (a,), (b,) = goal.left, goal.right
        for stated in self._stated.get(a, ()):
            if b in stated.right and stated.at <= goal.at:
                given = stated.given | ((stated.left | stated.right) & goal.given)
                yield goal._replace(given=given, at=frozenset(p for p in goal.at if p[0] in given))
        later = max(a, b, key=self.spec.position.__getitem__)
        causes = frozenset(self._parents[later])
        for given in () if causes & {a, b} else (causes | goal.given, causes):
            origin = goal._replace(given=given, at=frozenset(p for p in goal.at if p[0] in given))
            if self._is_evident(origin):
                yield origin

    def _moves(self, claim: _Claim, goal: _Claim) -> Iterator[tuple[_Claim, Proof]]:
        """Yield the claim with one condition more or less, as the goal has, and the proof."""
        turns = claim, claim.between(claim.right, claim.left)
        for name in self.spec.ordered(goal.given - claim.given):
            at = claim.at.union(pin for pin in goal.at if pin[0] == name)
            for turn in turns:
                aside = turn.between(turn.left, [name], *turn.right)
                if (proof := self._prove(aside)) is not None:
                    wider = claim._replace(given=claim.given | {name}, at=at)
                    yield wider, (*proof, self._deduction(turn, aside))
        for name in self.spec.ordered(claim.given - goal.given):
            narrower = claim._replace(given=claim.given - {name})
            is_positive = self._vanishing.isdisjoint(claim.left | claim.right | claim.given)
            for turn in turns:
                for more in [turn.right, ()] if is_positive else [()]:
                    aside = narrower.between(turn.left, [name], *more)
                    if (proof := self._prove(aside)) is not None:
                        yield narrower, (*proof, self._deduction(aside, turn))

    def _deduction(self, first: _Claim, second: _Claim) -> Deduction:
        return Deduction(self._written(first), self._written(second))

    def _written(self, claim: _Claim) -> Independent:
        context: Event = tuple((name, (level,)) for name, level in sorted(claim.at))
        sets = claim.left, claim.right, claim.given.difference(dict(claim.at))
        left, right, given = map(self.spec.ordered, sets)
        return Independent(left, right, given, context)


def _claim(
    left: Iterable[str], right: Iterable[str], given: Iterable[str], at: Iterable[tuple[str, int]]
) -> _Claim:
    pins = frozenset(at)
    return _Claim(frozenset(left), frozenset(right), frozenset(given).union(dict(pins)), pins)
