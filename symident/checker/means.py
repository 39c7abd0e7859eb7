"""Check that each step finds one mean from others, by the lemma in docs/lemmas/total-mean.md."""

from collections.abc import Iterable

from symident.certificates.means import ByMeans, FromStatement, FromTotal
from symident.checker.findings import Basis, Grade, OneValue, WrongError
from symident.errors import UnsettledError
from symident.model import expressions as ex
from symident.model.constructs import Construct, understands
from symident.model.means import Mean, Means, Unknown
from symident.model.question import Question


@understands(~Construct.SAMPLES)
def one_value(question: Question, argument: ByMeans) -> OneValue:
    """Check that the steps lead from the means that are seen to all of the query's."""
    if question.using:
        raise WrongError("the argument reads the observed law, which is not the evidence.")
    if question.spec.is_cut_off:
        raise UnsettledError("a family may rule out a stratum that the argument divides by.")
    ledger = _Ledger(Means(question))
    for step in argument.steps:
        if isinstance(step, FromStatement):
            ledger.check_statement(step)
        else:
            ledger.check_total(step)
        ledger.found.add(step.found)
    for _, expr in ledger.means.asked:
        ledger.require(ledger.means.unknowns(expr))
    how = "each mean follows from those before it by a linear equation, and they give the query"
    return OneValue(Basis(Grade.EXACT, how, lemmas=("total-mean",)), everywhere=True)


class _Ledger:
    def __init__(self, means: Means) -> None:
        self.means, self.spec = means, means.spec
        self.found: set[Unknown] = set()

    def check_statement(self, step: FromStatement) -> None:
        relation = self.means.relations.get(step.statement)
        unknowns = self.means.unknowns(relation.expr) if relation else []
        if relation is None or step.found not in unknowns:
            raise WrongError("a step cites no known statement about what it finds.")
        for mean in (each for each in unknowns if isinstance(each, Mean)):
            self._require_stratum(mean)
        leaf, terms = self.means.leaf(step.found), ex.summands(relation.expr)
        holding = [(scale, term) for scale, term in terms if leaf in ex.leaves(term)]
        if any(term != leaf for _, term in holding) or not sum(scale for scale, _ in holding):
            raise WrongError(f"{step.statement} is not linear in what it is said to give.")
        self.require(each for each in unknowns if each != step.found)

    def check_total(self, step: FromTotal) -> None:
        spec, whole, node = self.spec, step.whole, step.node
        self._require_stratum(whole)
        if node not in spec.nodes or node in (*dict(whole.levels), *whole.each):
            raise WrongError("a mean is split by a node that is not free.")
        if not self._are_seen([node], whole):
            raise WrongError(f"the shares of {node} in a mean's units are not seen.")
        if count := spec.level_count(node):
            cells = ({**dict(whole.levels), node: k} for k in range(count))
            possible = (tuple(sorted(cell.items())) for cell in cells if spec.possible(cell))
            members = [whole, *(Mean(whole.of, cell, whole.each) for cell in possible)]
        else:
            members = [whole, Mean(whole.of, whole.levels, spec.ordered([*whole.each, node]))]
        if step.found not in (members if count else [whole]):
            raise WrongError("a total does not give the mean that it is said to.")
        self.require(each for each in members if each != step.found)

    def require(self, unknowns: Iterable[Unknown]) -> None:
        for each in unknowns:
            if each in self.found:
                continue
            if isinstance(each, str):
                raise WrongError(f"the parameter {each} is used before it is found.")
            self._require_stratum(each)
            if not self._are_seen(self.means.functions[each.of].nodes, each):
                raise WrongError(f"a mean of {each.of} is used that is neither seen nor found.")

    def _require_stratum(self, mean: Mean) -> None:
        spec, levels = self.spec, dict(mean.levels)
        are_levels = all(n in spec.nodes and 0 <= k < spec.level_count(n) for n, k in mean.levels)
        is_listed = are_levels and mean.levels == tuple(sorted(levels.items()))
        is_named = mean.of in self.means.functions and set(mean.each) <= set(spec.undeclared)
        if not (is_listed and is_named and spec.possible(levels)):
            raise WrongError("a step names a mean that the model does not have.")
        if mean.each and spec.distributions:
            raise UnsettledError("under a family, two strata may not share their values.")

    def _are_seen(self, nodes: Iterable[str], mean: Mean) -> bool:
        """A variable is seen in a stratum if its indicator says so, or could not say otherwise."""
        spec, levels = self.spec, dict(mean.levels)
        named = {*nodes, *levels, *mean.each}
        gates = {spec.nodes[spec.indicator_of[n]] for n in named if n in spec.indicator_of}
        return named.isdisjoint(spec.latents) and all(
            levels.get(gate.name) == gate.seen
            or not spec.possible({**levels, gate.name: 1 - gate.seen})
            for gate in gates
        )
