"""Random laws of a model of tables that is in one piece, and the chance that they mislead.

Each test depends only on whether some polynomials in the law vanish. The Schwartz-Zippel lemma
bounds the chance that one does so at a random point modulo a random prime, and not at every law.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from symident.algebra.rings import Residues, chance_of_zero
from symident.checker.findings import Basis, Grade, WrongError
from symident.checker.tables import evidence, pieces
from symident.checker.tables.law import Law
from symident.errors import UnsettledError
from symident.model import expressions as ex
from symident.model.constructs import require
from symident.model.observations import observations
from symident.model.question import Question
from symident.model.tables import Layout
from symident.numerics.arrays import Bools

_RISK = 1e-7


class Sampler:
    def __init__(self, question: Question) -> None:
        if not question.has_tables_only:
            raise UnsettledError("part of this formula is algebra that needs free tables.")
        require(question.constructs, evidence.UNDERSTOOD, "algebra on tables", UnsettledError)
        self.question, self.query = question, question.query
        self.layout, self.known = Layout.of(question), question.knowledge.parts
        self.piece, *others = pieces.split(self.layout, question.knowledge)
        if others:
            raise UnsettledError("the known equations split the model into several parts.")
        self._positions = {name: i for i, name in enumerate(self.layout.names)}

    def positions(self, entries: Sequence[str]) -> list[int]:
        if len(self._positions.keys() & entries) != len(entries):
            raise WrongError("a step names an entry twice, or one that the model does not have.")
        return [self._positions[name] for name in entries]

    def complexity(self, parts: Sequence[ex.Expr]) -> float:
        """Bound the degree plus the coefficients' bits of a cell times some expressions."""
        levels = self.layout.shape(tuple(self.layout.tables))
        cell = sum(2 + 2 * math.log2(k) for k in levels) + math.log2(self.layout.size)
        cell *= self.piece.complexity * evidence.divisors(observations(self.layout))
        return 2 * cell + sum(4 * (ex.degree(part) * cell + ex.height(part)) for part in parts)

    def confirm(
        self,
        test: Callable[[Law, Residues], bool],
        rows: int,
        parts: Sequence[ex.Expr],
        fault: str,
        *lemmas: str,
    ) -> Basis:
        """Require a test to pass at random laws. The minors that decide it have `rows` in all."""
        risk = chance_of_zero(rows * self.complexity(parts))
        if risk > 0.01:
            raise UnsettledError("the degrees are too high to bound the chance of error.")
        trials = math.ceil(math.log(_RISK) / math.log(risk))
        for _ in range(trials):
            law = pieces.random_law(self.layout, self.question.knowledge, self.piece)
            assert isinstance(law.ring, Residues)
            if not test(law, law.ring):
                raise WrongError(fault)
        return Basis(Grade.RANDOMISED, "", risk**trials, lemmas)

    def needed(self, parts: Sequence[int]) -> tuple[Bools, Basis]:
        """Return the entries that some parts of the query depend on, known equations aside."""
        law, query = Law.random(self.layout), self.query
        exprs = [] if query.law else [query.parts[k] for k in parts]
        if query.law and parts:
            slopes = law.differentiate(evidence.weights(law, query.law, 1))[1]
        else:
            slopes = law.gradients(exprs)
        risk = chance_of_zero(self.complexity(exprs) / self.piece.complexity)
        return np.asarray(slopes.any(axis=0)), Basis(Grade.RANDOMISED, "", risk)
