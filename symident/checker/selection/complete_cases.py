"""Whether the units with a query's variables seen give its value (docs/lemmas/complete-cases.md).

They do if selection keeps each law, odds ratio and coefficient that the query is computed from.
"""

import random
from dataclasses import replace
from fractions import Fraction
from functools import cached_property, partial

from symident.certificates import steps, terms
from symident.certificates.selection import PlainAnswers
from symident.checker.findings import Basis, Grade, WrongError
from symident.checker.graph import identities
from symident.checker.graph.ledger import sides_of
from symident.checker.graph.zeros import Zeros
from symident.checker.selection.restrictions import Restrictions, on_tables
from symident.checker.separation import Graph, ancestors, keeps_odds_ratio, separated
from symident.checker.tables.law import Law
from symident.errors import InputError, UnsettledError
from symident.model import effects, integrands
from symident.model import expressions as ex
from symident.model.constructs import Construct, understands
from symident.model.expressions import Apply, Causal, Expr, Mediated, Names, Parameter, Prob, Term
from symident.model.question import Question
from symident.model.restrictions import Independent
from symident.model.spec import Spec
from symident.model.tables import Layout

_LEMMAS = ("complete-cases",)


@understands(~Construct.SAMPLES)
def check(question: Question, claimed: bool, answers: PlainAnswers) -> Basis:
    """Check that complete cases give a query at every law, or that they are biased at some."""
    if not question.spec.indicators and not claimed:
        raise WrongError("the model has no indicator, so missing values can bias nothing.")
    true, basis = Selection(question, answers).answer()
    if claimed != true:
        truth = "give" if true else "can be biased for"
        raise WrongError(f"complete cases {truth} {question.query.text}, not as the result says.")
    return basis


class Selection:
    """A query, with the indicators that must say "seen" in its complete cases."""

    def __init__(self, question: Question, answers: PlainAnswers) -> None:
        self.question, self.answers, self.spec = question, answers, question.spec
        self.query, self.restrictions = question.query, Restrictions(question)
        self.wanted: list[Expr] = [cell for _, cell in self.query.cells]
        if self.query.keyword == "parameters" and self.spec.parameters:
            self.wanted = [*map(Parameter, self.spec.parameters)]
        elif self.query.law:
            self.wanted = [Term(self.query.law)]
        leaves = dict.fromkeys(leaf for expr in self.wanted for leaf in ex.leaves(expr))
        self.laws = {leaf: self._laws(leaf) for leaf in leaves}
        self.named = {name for laws in self.laws.values() for law in laws for name in law.nodes}
        if not self.named <= set(self.spec.variables):
            raise UnsettledError("complete cases are defined only for a query about variables.")
        gate_of = self.spec.indicator_of
        own = [gate_of[name] for name in self.named if name in gate_of]
        self.gates = self.spec.ordered([*own, *self.spec.forcers(*own)])
        zeros = Zeros(self.spec)
        written = self.named | self.query.names.intersection(self.spec.nodes)  # Constants too.
        needed = [gate_of[name] for name in written if name in gate_of]
        zeros.require_seen([*needed, *self.spec.forcers(*needed)], written)
        zeros.require_none(self.named if self.query.is_causal else ())

    def answer(self) -> tuple[bool, Basis]:
        spec, restrictions, query = self.spec, self.restrictions, self.query
        seen = spec.indicator_levels(self.gates)
        graph = {name: restrictions.parents(name, seen) for name in spec.nodes}
        distinct = {self._outline(expr): expr for expr in self.wanted}.values()
        if all(self._is_kept(graph, expr) for expr in distinct):
            how = "selection keeps all that the query is computed from."
            if any(isinstance(leaf, Parameter) for leaf in self.laws):
                return True, Basis(Grade.RANDOMISED, how, None, _LEMMAS)
            return True, restrictions.basis(how, *_LEMMAS)
        if self._is_constant(restrictions.graph):
            how = "the query is the same constant with and without selection."
            return True, Basis(Grade.RANDOMISED, how, 2.0**-50, _LEMMAS)
        involved, law = ancestors(restrictions.graph, [*self.named, *self.gates]), self._one_law()
        is_free = restrictions.nodes.isdisjoint(involved)
        if is_free and law:
            how = "an open path joins the query to an indicator, and nothing restricts it."
            return False, Basis(Grade.THEOREM, how, lemmas=_LEMMAS)
        restrictions.require_draws()
        is_plain = all(isinstance(leaf, Prob | Term | Fraction) for leaf in self.laws)
        is_tabular = restrictions.are_tables(()) and involved.isdisjoint(spec.distributions)
        how = "the definition was tested on random laws of the tables."
        if is_plain and restrictions.are_tables(involved):
            holds = restrictions.always(partial(self._agrees, self.question), query.law)
            if holds or (holds is False and query.determines_parts):
                return holds, on_tables(how, holds)
        elif is_plain and (is_free or is_tabular) and query.determines_parts:
            free = replace(spec.without_families(), known=())
            special = self._with_few_values(free if is_free else spec)
            if Restrictions(special).always(partial(self._agrees, special), query.law) is False:
                return False, on_tables(how, False)
        from symident.checker.selection import simulation

        whole = law if query.law or query.is_table else None
        return False, simulation.biased(restrictions, self.answers, query, whole, self.gates)

    def _laws(self, leaf: Expr) -> list[Term]:
        """Return the conditional laws that one term of the query is computed from."""
        spec = self.spec
        if isinstance(leaf, Parameter):
            from symident.checker.selection import regressions

            self.restrictions.require_draws()
            outcome = regressions.outcome_of(spec, leaf.name)
            return [Term((outcome,), spec.nodes[outcome].parents)]
        if isinstance(leaf, Mediated) and leaf.covariates is not None:
            return [*terms.terms(effects.mediation(spec, leaf))]
        if isinstance(leaf, Term | Fraction):
            return [leaf] if isinstance(leaf, Term) else []
        targets, given, do = map(spec.ordered, ex.conditional_of(leaf) or ((), (), ()))
        if isinstance(leaf, Prob):
            return [Term(targets, given)]
        for step in map(steps.from_document, self.answers.effects):
            if isinstance(step, steps.Identity) and step.left == Term(targets, given, do=do):
                laws = [*terms.terms(step.right)]
                is_plain = terms.named(step.right) <= set(spec.variables)
                is_plain &= all(law == Term(law.targets, law.given) for law in laws)
                if is_plain and identities.are_equal(spec, step.left, step.right):
                    return laws
        raise UnsettledError("no formula is given for the effect, to apply to complete cases.")

    def _outline(self, expr: Expr) -> object:
        """Return what is alike for the cells of one table, so that only one of them is tested."""
        return tuple(self.laws[expr]) if isinstance(expr, Prob) else expr

    def _is_kept(self, graph: Graph, expr: Expr) -> bool:
        if isinstance(expr, Apply) and expr.op == "either":
            sides = sides_of(expr)
            if sides:
                (first, second), strata = sides
                if keeps_odds_ratio(graph, [first], [second], strata, self.gates):
                    return True
            return any(self._is_kept(graph, form) for form in expr.args)
        if isinstance(expr, Apply):
            return all(self._is_kept(graph, arg) for arg in expr.args)
        if isinstance(expr, Parameter):
            from symident.checker.selection import regressions

            return regressions.is_kept(self.restrictions, graph, expr.name, self.gates)
        return all(
            separated(graph, law.targets, self.gates, law.given)
            or self.restrictions.statements.give(Independent(law.targets, self.gates, law.given))
            for law in self.laws[expr]
        )

    def _is_constant(self, graph: Graph) -> bool:
        """Say whether the query's terms cancel, once conditions that never matter are dropped."""
        if self.query.law or not all(isinstance(leaf, Prob | Fraction) for leaf in self.laws):
            return False
        plain: dict[Expr, object] = {
            x: _without_idle(graph, x, self.gates) for x in self.laws if isinstance(x, Prob)
        }
        if len(set(plain.values())) == len(plain):
            return False

        def values() -> list[Fraction]:
            drawn = {term: Fraction(random.getrandbits(64) + 1) for term in plain.values()}

            def of_leaf(leaf: Expr) -> Fraction:
                return leaf if isinstance(leaf, Fraction) else drawn[plain[leaf]]

            return [ex.interpret(part, of_leaf, ex.arithmetic) for part in self.query.parts]

        return values() == values()

    def _one_law(self) -> Term | None:
        """Return the conditional law that the query is, or of which it is a mean or an event."""
        laws = {law for each in self.laws.values() for law in each}
        if len(laws) != 1:
            return None
        law = laws.pop()
        return law if all(self._varies_with(law, cell) for cell in self.wanted) else None

    def _varies_with(self, law: Term, cell: Expr) -> bool:
        """Say whether a cell evidently changes with the law of each target, whatever the others."""
        if not isinstance(cell, Prob | Causal):
            return isinstance(cell, Term)
        if set(law.targets) != set(dict(cell.event)) or len(ex.held(cell.given)) < len(cell.given):
            return False
        nodes = self.spec.nodes
        if self.query.is_table:
            return True
        if any(len(levels) == len(nodes[name].levels) for name, levels in cell.event):
            return False
        opened = [name for name in law.targets if not nodes[name].levels]
        if not cell.integral:  # An outline does not say what is averaged.
            return not opened or (len(opened) == 1 and self._is_plain_outline)
        return sorted(_averaged(cell.integral.integrand)) == sorted(opened)

    @cached_property
    def _is_plain_outline(self) -> bool:
        """Whether the query is no constant once its nodes stand alone, with a few values each."""
        nodes = self.spec.without_families().nodes
        alone = Spec({name: replace(nodes[name], parents=()) for name in self.query.nodes})
        special = self._with_few_values(alone)
        return bool(Law.random(Layout(special.spec)).gradients(special.query.parts[:16]).any())

    def _with_few_values(self, spec: Spec) -> Question:
        try:
            return self.question.on(spec).with_stand_ins(dict.fromkeys(self.query.nodes, 3))
        except InputError:
            raise UnsettledError(f"{self.query.text} cannot be tested on a few values.") from None

    def _agrees(self, question: Question, law: Law) -> bool:
        """Say whether the query is the same among the complete cases, at one law."""
        query, seen = question.query, self.spec.indicator_levels(self.gates)
        if query.law:
            joint = law.margin(self.gates + query.law)[tuple(seen.values())]
            chance = law.margin(self.gates)[..., None][tuple(seen.values())]
            return bool((joint == law.ring.mul(law.margin(query.law), chance)).all())
        selected = partial(_among_seen, question.spec, self.gates)
        return all(law.value(x) == law.value(ex.substituted(x, selected)) for x in query.parts)


def _averaged(integrand: Expr) -> list[str]:
    """Return the node with which each factor evidently varies, or "" where that is not evident."""
    match integrand:
        case Fraction():
            return []
        case ex.Variable(node) | Apply("^", (ex.Variable(node), _)):
            return [node]
        case ex.Comparison(left=ex.Variable(node)) if integrand.cut is not None:
            return [node]
        case Apply(op, args) if op != "^":
            nodes = [node for arg in args for node in _averaged(arg)]
            return nodes if op == "*" or len(nodes) == 1 else [""]
    return [""]


def _among_seen(spec: Spec, gates: Names, leaf: Expr) -> Expr:
    if not isinstance(leaf, Prob):
        return leaf
    seen = {name: (spec.nodes[name].seen,) for name in gates}
    return replace(leaf, given=tuple(sorted((dict(leaf.given) | seen).items())))


def _without_idle(graph: Graph, term: Prob, gates: Names) -> object:
    """Return what a term is, less each condition that is idle with and without selection."""
    targets, given, _ = ex.conditional_of(term) or ((), (), ())
    integral, kept = term.integral or ex.Integral(), set(given)
    for name in sorted(kept - integrands.nodes_in(integral.integrand, integral.within)):
        conditions = kept - {name}, kept.union(gates) - {name}
        if all(separated(graph, targets, [name], each) for each in conditions):
            kept.remove(name)
    held = [item for item in term.given + integral.given if item[0] in kept.union(targets)]
    return term.event, tuple(held), replace(integral, given=(), nodes=())
