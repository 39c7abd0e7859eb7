"""A quick look at a changed model, to choose which ones are worth a check. It gives no verdict.

A categorical model costs one Jacobian at a random point. Its gap is the number of dimensions in
which the query can move while the evidence stays put. A logistic form on main effects is screened
in the same way, on the surface where the odds are products. Other models go to the graph's rules,
and then to the ranks of their families.
"""

import contextlib
import math
from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np

from symident import budget
from symident.algebra import linear
from symident.algebra.rings import Array, Residues
from symident.errors import InputError, LimitError, OutOfTimeError, UnsettledError
from symident.graphical import full_law
from symident.graphical.rules import Rules
from symident.identify.finite.pieces import inhabited_first
from symident.identify.finite.rank import generic_rank
from symident.identify.finite.uniqueness import Uniqueness
from symident.law.tensor import quantities
from symident.law.tensor.evidence import EvidenceMap
from symident.model.levels import read_families
from symident.model.names import quoted
from symident.model.query_reader import read_knowledge, read_query
from symident.model.question import Question
from symident.model.spec import Spec
from symident.model.tables import Layout
from symident.suggest.edits import regressors
from symident.suggest.moves import FEW_VARIABLES, Move, apply

UNUSABLE = 10**6
"""The gap of a change that does not apply, or that assumes the answer."""
LARGE = 30
"""A categorical model with more parameters than this is large."""
_WIDEST_GAP = 40


def is_large(spec: Spec) -> bool:
    if spec.undeclared or spec.distributions:
        return len(spec.variables) > FEW_VARIABLES
    with contextlib.suppress(LimitError):
        return Layout(spec).size > LARGE
    return True


class Screens:
    """Screens sets of moves on one model, each once, with `patience` seconds for each."""

    def __init__(self, spec: Spec, moves: list[Move], patience: float) -> None:
        self.spec, self.moves, self.patience = spec, moves, patience
        self.timed_out = False
        self._answers: dict[tuple[frozenset[Move], str], int] = {}

    def gap(self, moves: Iterable[Move]) -> int:
        return self._ask(moves, "gap", lambda screen: screen.gap)

    def formula(self, moves: Iterable[Move], algebra: bool = False) -> bool:
        question = "identities" if algebra else "graph"
        return not self._ask(moves, question, lambda screen: not screen.has_formula(algebra))

    def _ask(self, moves: Iterable[Move], question: str, lack: Callable[["Screen"], int]) -> int:
        chosen = frozenset(moves)
        if (key := (chosen, question)) not in self._answers:
            budget.check()
            try:
                with budget.allow(self.patience):
                    screen = Screen(apply(self.spec, (m for m in self.moves if m in chosen))[0])
                    self._answers[key] = lack(screen) or UNUSABLE * screen.assumes_answer
            except (InputError, UnsettledError, ZeroDivisionError, OutOfTimeError) as error:
                self.timed_out |= isinstance(error, OutOfTimeError)
                self._answers[key] = UNUSABLE
        return self._answers[key]


class Screen:
    """Making one, or reading its gap, raises `InputError` if the model cannot be used."""

    def __init__(self, spec: Spec) -> None:
        unread = [
            n for n in spec.indicators if spec.nodes[n].family and n not in spec.distributions
        ]
        plain = not (spec.distributions or spec.undeclared or any("=" in k for k in spec.known))
        self.forms = unread if plain else []
        self.spec = read_families(spec) if unread and not plain else spec
        self.query = read_query(self.spec, spec.queries[0])
        self.knowledge = read_knowledge(self.spec)
        self.rng = np.random.default_rng(0)

    @cached_property
    def gap(self) -> int:
        """0 if the query may be identified; else larger for a model that is further from it."""
        spec = self.spec
        with contextlib.suppress(LimitError, UnsettledError):
            if not spec.undeclared and not spec.distributions:
                return _added_rank(*self._rows(spec, observed=True))
            if spec.distributions and (self._by_graph(False) or self._by_families(True)):
                return 0
        if not spec.distributions and self._by_graph(bool(spec.undeclared)):
            return 0
        return 1 + len(full_law.colluding(spec))

    def has_formula(self, algebra: bool) -> bool:
        """Say whether the graph gives a formula, or with `algebra` linear identities do.

        If so, a check will end soon, with no need of a Groebner basis.
        """
        if self.forms:
            return False
        if self.spec.undeclared or self.spec.distributions:
            return not self.gap
        if self._by_graph(False):
            return True
        with contextlib.suppress(LimitError, UnsettledError):
            evidence = self._evidence(self.spec)
            rules = Rules(self.spec, [evidence.random_network(self.rng)])
            if not algebra:
                rules.know(self.knowledge)
                return rules.derive(self.query) is not None
            rank = generic_rank(evidence, self.query, self.rng)
            return bool(Uniqueness(evidence, self.query, rank, rules, self.rng).by_identities())
        return False

    @cached_property
    def assumes_answer(self) -> bool:
        """Whether what is known or assumed gives the query with no data at all."""
        wanted = set(self.query.nodes)
        if wanted and any(wanted <= set(known.law) for known in self.knowledge.quantities):
            return True
        with contextlib.suppress(InputError, UnsettledError):
            if self.spec.distributions:
                return self._by_families(False)
            # With nothing known, a joint law of variables is never a constant.
            if self.spec.known or not self.query.law:
                return not _added_rank(*self._rows(self.spec.with_stand_ins({}), observed=False))
        return False

    def _by_graph(self, conditions: bool) -> bool:
        if self.query.text.lower() == "parameters" and self.spec.parameters:
            return False
        rules = Rules(self.spec, [], completeness=conditions)
        rules.patient = False
        rules.know(self.knowledge)
        return rules.derive(self.query, conditions) is not None

    def _by_families(self, observed: bool) -> bool:
        from flint import ctx

        from symident.algebra.spans import PRECISION
        from symident.identify.parametric.ranks import Ranks
        from symident.identify.parametric.system import EquationSystem
        from symident.law.closed_form.quantities import quantity

        with ctx.workprec(PRECISION):
            using = Question.read(self.spec, self.query.text, self.spec.using).using
            problem = EquationSystem.of(self.spec, self.knowledge, using, self.rng)
            wanted = quantity(problem.joint, self.query)
            if not observed:
                given = Ranks.at(problem.truth, self.rng).plus(problem.given)
                return not wanted.unrestricted and bool(given.determine(wanted.blocks))

            def may_fix(each: EquationSystem | None) -> bool:
                if each is None or (reduced := each.reduce(wanted)) is None:
                    return False
                return each.ranks.determine(reduced[0].blocks) is not False

            return may_fix(problem) or may_fix(problem.with_tails())

    def _evidence(self, spec: Spec) -> EvidenceMap:
        knowledge = self.knowledge if spec is self.spec else read_knowledge(spec)
        return inhabited_first(Layout(spec), knowledge, self.rng)[0]

    def _rows(self, spec: Spec, observed: bool) -> tuple[Array, Array, Residues]:
        """Return the gradients of the evidence, or of only what is known, and of the query."""
        evidence, rng = self._evidence(spec), self.rng
        layout, network = evidence.layout, evidence.random_network(rng)
        ring = network.ring
        assert isinstance(ring, Residues)
        point, directions = network.point.copy(), {}
        for name in self.forms:
            at = layout.tables[name].parameters
            point[at, 0], directions[name] = _logistic(layout, name, ring, rng)
        network = evidence.network(ring, point)
        query = self.query if spec is self.spec else read_query(spec, spec.queries[0])
        if query.law:
            sizes = zip(query.law, layout.shape(query.law), strict=True)
            spare = _WIDEST_GAP if observed else 1
            count = min(layout.count_cells(query.law), spare)
            quantities.refuse_if_large(count, layout.size)
            weights = [((name,), ring.draw(rng, size, 1, count)) for name, size in sizes]
            wanted = network.gradient(weights)[1]
        else:
            wanted = quantities.stack(network, quantities.jets(network, query.parts, True), True)[1]
        probes = layout.size if observed else 1
        rows = evidence.jacobian(network, rng, probes)[0 if observed else 1 :]
        both = np.concatenate([rows, wanted[:, 0].T])
        for name, tangents in directions.items():
            at = layout.tables[name].parameters
            along = np.stack([ring.dot(both[:, at], tangent) for tangent in tangents], axis=1)
            both[:, at] = 0
            both = np.concatenate([both, along], axis=1)
        return both[: len(rows)], both, ring


def _added_rank(rows: Array, with_query: Array, ring: Residues) -> int:
    return linear.rank(with_query, ring) - (linear.rank(rows, ring) if len(rows) else 0)


def _logistic(
    layout: Layout, name: str, ring: Residues, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return a random response table of the indicator's form, and a tangent a coefficient."""
    spec, table = layout.spec, layout.tables[name]
    node, cells = spec.nodes[name], np.argwhere(table.index >= 0)
    design = [np.ones(len(cells), dtype=np.int64)]
    for parent in regressors(spec, node):
        levels = cells[:, table.scope.index(parent)]
        dummies = [levels == k for k in range(1, len(spec.nodes[parent].levels))]
        if f"I({quoted(parent)})" in node.family:
            values = spec.nodes[parent].values
            unit = math.lcm(*(x.denominator for x in values))
            design.append(np.array([int(x * unit) % ring.prime for x in values])[levels])
        else:
            design += dummies
    odds = design[0]
    for column in design:
        factor = int(ring.draw(rng, 1)[0])
        odds = ring.mul(odds, np.array([pow(factor, int(k), ring.prime) for k in column]))
    failure = ring.inverse(ring.reduce(odds + 1))
    chance = ring.mul(odds, failure)
    return chance, ring.mul(np.array(design), ring.mul(chance, failure))
