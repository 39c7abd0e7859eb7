"""Run a formula on a table of the observed law, in exact fractions."""

import itertools
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial

from flint import fmpq_mat

from symident import budget
from symident.algebra.rings import RATIONALS, to_fraction
from symident.certificates import terms
from symident.certificates.steps import (
    Algebraic,
    AtRandom,
    Borrowing,
    ByPattern,
    Known,
    Product,
    Step,
)
from symident.certificates.terms import Line
from symident.errors import InputError, UnsettledError
from symident.formula import odds, strata
from symident.formula.derivation import Derivation
from symident.formula.known_odds import Stratum
from symident.formula.lines import Lines
from symident.formula.patterns import PatternSpace
from symident.model import expressions as ex
from symident.model.expressions import Apply, Causal, Expr, Mediated, Names, Prob, Sum, Term
from symident.model.independence import gates
from symident.model.spec import Spec

_ZERO = Fraction(0)

At = Mapping[str, int]
Function = Callable[[At], Fraction]
ObservedLaw = Mapping[tuple[int | None, ...], Fraction]
"""The observed law: a level, or None for missing, for each variable in the model's order."""


class Evaluator:
    def __init__(
        self,
        spec: Spec,
        steps: Sequence[Step],
        table: ObservedLaw,
        odds_ratio: Callable[[Stratum, int], Fraction] | None = None,
    ) -> None:
        """Every variable of the model must have its levels. Latents play no part.

        `odds_ratio` gives a level's ratio against the first, in place of the known equations.
        """
        self._odds_ratio = odds_ratio or self._stated_ratio
        self.spec = spec
        derivation = self._derivation = Derivation(spec)
        self.lines: list[Line] = []
        if any(isinstance(step, Algebraic | Known) for step in steps):
            raise UnsettledError(
                "This formula needs more than the table: a known value, "
                "or a step that is only described."
            )
        if any(isinstance(step, AtRandom) for step in steps):
            raise UnsettledError(
                "Under MAR the law solves an equation, and is no ratio of the table's cells. "
                "`fit` estimates it."
            )
        self._borrowed: list[tuple[PatternSpace, dict[Borrowing, int]]] = []
        """For each step that goes by pattern, the place of each borrowed law among the lines."""
        for step in steps:
            derivation.add(step)
            lines = Lines(derivation).of(step, in_full=True)
            if isinstance(step, ByPattern):
                space = PatternSpace(spec, step.switches)
                places = dict(zip(step.borrowings, itertools.count(len(self.lines))))
                self._borrowed.append((space, places))
                for borrowing in places:
                    space.add(borrowing)
            self.lines += [line for line in lines if line.kind not in ("read", "known")]
        self._rows = [(self._unit(cell), weight) for cell, weight in table.items()]
        self._margins: dict[Names, dict[tuple[int | None, ...], Fraction]] = {}
        self._memo: dict[Hashable, Fraction] = {}

    def value(self, expr: Expr) -> Fraction:
        """Return a rational part of the query that the formula is for."""
        return ex.interpret(expr, self._quantity, ex.arithmetic, self._either)

    def _either(self, ratio: Apply) -> Fraction:
        """An odds ratio is taken among the seen units if a step says so, or else in either form."""
        if kept := self._derivation.kept_odds(ratio):
            return self.value(odds.among_seen(self.spec, ratio.args[0], kept.seen))
        try:
            return self.value(ratio.args[0])
        except _AbsentError:
            return self.value(ratio.args[1])

    def _quantity(self, expr: Expr) -> Fraction:
        if isinstance(expr, Fraction):
            return expr
        if isinstance(expr, Mediated):
            values = enumerate(self.spec.nodes[expr.outcome].values)
            return sum((x * self._mass(expr, ((expr.outcome, (k,)),)) for k, x in values), _ZERO)
        assert isinstance(expr, Prob | Causal)
        do = expr.do if isinstance(expr, Causal) else ()
        try:
            above = self._mass(expr, expr.joint + do)
            return above / self._mass(replace(expr, event=()), expr.given + do)
        except _AbsentError:
            if isinstance(expr, Prob) and (by_strata := strata.split(self.spec, expr)):
                return self.value(by_strata)
            raise

    def _mass(self, leaf: Expr, event: ex.Event) -> Fraction:
        """Sum the law that a leaf is computed from over an event."""
        law = terms.law_of(self.spec, leaf)
        assert law is not None
        return sum((self.tree(law, at, len(self.lines)) for at in ex.grid(dict(event))), _ZERO)

    def tree(self, tree: Expr, at: At, before: int) -> Fraction:
        """Evaluate with the first `before` lines. A node that is left free may take any level."""
        return self._function(tree, before)(at)

    def _function(self, tree: Expr, before: int) -> Function:
        def leaf(part: Expr) -> Function:
            if isinstance(part, Sum):
                body = self._function(part.body, before)
                return lambda at: sum(
                    (body({**at, **more}) for more in self._levels(part.over)), _ZERO
                )
            assert isinstance(part, Term)
            pins = dict(part.pins)
            return lambda at: self._term(part, {n: at.get(n, 0) for n in part.nodes} | pins, before)

        def apply(op: str, parts: list[Function]) -> Function:
            return partial(_unless_zero, op, parts)

        return ex.interpret(tree, leaf, apply)

    def _term(self, term: Term, at: At, before: int) -> Fraction:
        key = term.symbol, term.treatments, term.targets, term.do, frozenset(at.items())
        if key not in self._memo:
            budget.check()
            self._memo[key] = self._compute(term, at, before)
        return self._memo[key]

    def _stated_ratio(self, stratum: Stratum, level: int) -> Fraction:
        value = self._derivation.known_odds(self.spec.known).between(stratum, level, 0)
        if value is None or not isinstance(value.number, Fraction):
            raise UnsettledError(
                "This formula needs more than the table: each odds ratio as a fraction, as in "
                "OR(Y, R_Y) = 2. `fit` takes any value."
            )
        return value.number

    def _compute(self, term: Term, at: At, before: int) -> Fraction:
        if term.symbol == "OR" and len(term.targets) == 2:
            variable, indicator = term.targets
            levels = tuple((name, at[name]) for name in term.given)
            return self._odds_ratio(Stratum(indicator, variable, levels), at[variable])
        if term.symbol == "P" and not term.do:
            given = {name: at[name] for name in term.given}
            if not term.targets or not self.spec.possible(at):
                return Fraction(not term.targets)
            if self._is_observed(at) and self._is_observed(given):
                return self._count(at) / self._count(given)
            if (joint := self._by_pattern(at, before)) is not None:
                return joint / self.tree(Term(term.given), given, before)
        return self._lookup(term, at, before)

    def _by_pattern(self, at: At, before: int) -> Fraction | None:
        """Sum a probability over the patterns in which it is seen, or is borrowed."""
        for space, places in self._borrowed:
            cell = {name: k for name, k in at.items() if name not in space.switches}
            event = space.where(pin for pin in at.items() if pin[0] not in cell)
            earlier = {borrowing for borrowing in places if places[borrowing] < before}
            if (cover := space.cover(cell, event, earlier)) is None:
                continue
            total = sum(
                (self._count(cell | dict(each)) for each in space.listed(cover.seen)), _ZERO
            )
            for borrowing in cover.borrowings:
                others = [name for name in borrowing.targets + borrowing.given if name not in cell]
                for rest in self._levels(others):
                    total += self._line(places[borrowing], cell | rest)
            return total
        return None

    def _lookup(self, term: Term, at: At, before: int) -> Fraction:
        """Find the term as a line's left side, its complement, or a margin or conditional of it."""
        for index in reversed(range(before)):
            left = self.lines[index].left
            if (
                (left.symbol, left.treatments) != (term.symbol, term.treatments)
                or set(left.do) != set(term.do)
                or not set(at) <= set(left.nodes)
            ):
                continue
            wrong = [name for name, level in left.pins if at.get(name) != level]
            same = set(left.targets) == set(term.targets) and set(at) == set(left.nodes)
            if same and (not wrong or list(left.targets) == wrong == [term.targets[0]]):
                value = self._line(index, {**at, **dict(left.pins)})
                return 1 - value if wrong else value
            pinned_given = any(name in left.given + left.do for name in wrong)
            is_law = self.lines[index].kind != "solves"
            if is_law and not same and not pinned_given and set(left.given) <= set(term.given):
                whole = Term(left.targets, left.given, do=left.do)
                given = {name: at[name] for name in term.given + term.do}
                return self._margin(whole, at, before) / self._margin(whole, given, before)
        if (
            not term.do
            and len(term.targets) == 1
            and not self.spec.possible({**at, term.targets[0]: 1 - at[term.targets[0]]})
        ):
            return Fraction(1)
        joint = term.symbol == "P" and not term.do and not term.given
        if joint and not set(term.targets).isdisjoint(self.spec.indicators):
            (product,) = Lines(self._derivation).of(Product(self.spec.ordered(term.targets)))
            if product.right != product.left:
                return self.tree(product.right, at, before)
        raise _AbsentError("The formula uses a quantity that is neither seen nor found.")

    def _margin(self, law: Term, at: At, before: int) -> Fraction:
        return self.tree(
            Sum(tuple(name for name in law.targets if name not in at), law), at, before
        )

    def _line(self, index: int, at: At) -> Fraction:
        line = self.lines[index]
        if line.kind == "solves":
            return self._solve(index, at)
        value = self.tree(line.right, at, index)
        if line.kind == "odds":
            return 1 / (1 + value)
        if line.kind == "scaled":
            return value / self.tree(Sum(line.left.targets, line.right), at, index)
        return value

    def _solve(self, index: int, at: At) -> Fraction:
        """Solve one stratum's system by least squares, which is exact where the table fits."""
        line = self.lines[index]
        free = terms.free(line.left)
        hidden, shadows = sorted(free.difference(line.each)), sorted(set(line.each) - free)
        stratum = {name: level for name, level in at.items() if name not in hidden}
        key = index, frozenset(stratum.items())
        cells = list(self._levels(hidden))
        if (key, 0) not in self._memo:
            coefficient, is_inverse = _coefficient(line, hidden)
            rows, sides = [], []
            for shadow in self._levels(shadows):
                point = stratum | shadow
                row = (self.tree(coefficient, point | cell, index) for cell in cells)
                rows.append([*map(RATIONALS.number, row)])
                sides.append([RATIONALS.number(self.tree(line.right, point, index))])
            matrix = fmpq_mat(rows)
            if matrix.rank() < len(cells):
                raise InputError(
                    "The formula's condition fails on this table: a system has no unique solution."
                )
            solution = (matrix.transpose() * matrix).solve(matrix.transpose() * fmpq_mat(sides))
            for k, value in enumerate(map(to_fraction, solution.entries())):
                self._memo[key, k] = 1 / value if is_inverse else value
        return self._memo[key, cells.index({name: at[name] for name in hidden})]

    def _levels(self, names: Sequence[str]) -> Iterator[dict[str, int]]:
        return ex.grid({name: range(self.spec.level_count(name)) for name in names})

    def _is_observed(self, at: At) -> bool:
        return self.spec.indicator_levels(gates(self.spec, at)).items() <= at.items()

    def _unit(self, cell: tuple[int | None, ...]) -> dict[str, int | None]:
        unit = dict(zip(self.spec.variables, cell, strict=True))
        for name, indicator in self.spec.indicator_of.items():
            level, seen = unit[name], self.spec.nodes[indicator].seen
            unit[self.spec.proxy_of[name]] = self.spec.level_count(name) if level is None else level
            unit[indicator] = 1 - seen if level is None else seen
        return unit

    def _count(self, at: At) -> Fraction:
        names = tuple(sorted(at))
        if names not in self._margins:
            margin = self._margins[names] = {}
            for unit, weight in self._rows:
                cell = tuple(unit[name] for name in names)
                margin[cell] = margin.get(cell, _ZERO) + weight
        return self._margins[names].get(tuple(at[name] for name in names), _ZERO)


def _unless_zero(op: str, parts: list[Function], at: At) -> Fraction:
    """Multiply or divide. After a zero nothing is computed, since the rest may have no value."""
    value = parts[0](at) if parts else Fraction(1)
    for part in parts[1:]:
        if value:
            value = ex.arithmetic(op, [value, part(at)])
    return value


def _coefficient(line: Line, hidden: Sequence[str]) -> tuple[Expr, bool]:
    """Return what a system's unknown meets at one hidden cell, and whether it divides that."""
    side = line.side
    assert isinstance(side, Sum) and isinstance(side.body, Apply)
    body = ex.substituted(side.body, lambda term: terms.ONE if term == line.left else term)
    return Sum(tuple(n for n in side.over if n not in hidden), body), side.body.op == "/"


class _AbsentError(UnsettledError):
    """A term is neither observed nor defined by a line."""
