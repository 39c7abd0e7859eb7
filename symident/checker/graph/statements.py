"""The independences that a model states, and those that checked deductions add to them.

The rules are those of docs/lemmas/deduction.md.
"""

from collections.abc import Iterable, Sequence

from symident.certificates.steps import Deduction
from symident.checker.findings import WrongError
from symident.checker.separation import graph_of, separated
from symident.model.expressions import Event
from symident.model.restrictions import Independent, Restriction, SameLaw
from symident.model.spec import Spec


class Statements:
    def __init__(self, spec: Spec, restrictions: Sequence[Restriction]) -> None:
        self.spec, self._graph = spec, graph_of(spec)
        self.equalities = [each for each in restrictions if isinstance(each, SameLaw)]
        self._known = [each for each in restrictions if isinstance(each, Independent)]
        self._known += filter(None, map(self._independence_in, self.equalities))

    def give(self, claim: Independent) -> bool:
        """Say whether an independence is in the graph, or is a weaker form of one that is known."""
        if not self._is_well_formed(claim):
            return False
        if any(_implies(known, claim) for known in reversed(self._known)):
            return True
        return separated(self._graph, claim.left, claim.right, (*claim.given, *dict(claim.context)))

    def deduce(self, deduction: Deduction) -> None:
        """Check a contraction or an intersection, and add its conclusion."""
        first, second = deduction.first, deduction.second
        if not self.give(first) or not self.give(second):
            raise WrongError("a deduction needs an independence that the model does not give.")
        base = set(second.given).difference(first.right)
        is_matched = set(first.left) == set(second.left) and first.context == second.context
        is_matched &= set(first.right) <= set(second.given)
        nodes = [self.spec.nodes[name] for name in second.nodes]
        is_positive = not any(node.every_zero or node.is_cut_off for node in nodes)
        allowed = [base, base.union(second.right)] if is_positive else [base]
        if not is_matched or set(first.given) not in allowed:
            raise WrongError("a deduction is no contraction, nor an intersection with positivity.")
        right = first.right + second.right
        self._known.append(Independent(first.left, right, tuple(base), first.context))

    def _is_well_formed(self, claim: Independent) -> bool:
        names = [*claim.left, *claim.right, *claim.given, *(name for name, _ in claim.context)]
        if len(self.spec.nodes.keys() & names) < len(names):
            return False
        count = self.spec.level_count
        return all(len(ks) == 1 and 0 <= ks[0] < count(name) for name, ks in claim.context)

    def _independence_in(self, equality: SameLaw) -> Independent | None:
        """Return the independence that equal laws are, if one binary node sets them apart."""
        if len(equality.first) != 1 or len(equality.second) != 1:
            return None
        first, second = dict(equality.first[0]), dict(equality.second[0])
        apart = [name for name in first | second if first.get(name) != second.get(name)]
        is_held = all(len(levels) == 1 for levels in (*first.values(), *second.values()))
        if len(apart) != 1 or self.spec.level_count(apart[0]) != 2 or not is_held:
            return None
        context = tuple(item for item in first.items() if item[0] != apart[0])
        return Independent(equality.targets, (apart[0],), equality.given, context)


def as_context(pins: Iterable[tuple[str, int]]) -> Event:
    return tuple((name, (level,)) for name, level in sorted(pins))


def _implies(known: Independent, claim: Independent) -> bool:
    """Say whether symmetry, decomposition and weak union lead from one to the other."""
    left, right = set(known.left), set(known.right)
    if not left.issuperset(claim.left):
        left, right = right, left
    if not left.issuperset(claim.left) or not right.issuperset(claim.right):
        return False
    conditions = {*claim.given, *dict(claim.context)}
    is_inside = set(known.context) <= set(claim.context)
    return is_inside and set(known.given) <= conditions <= set(known.nodes)
