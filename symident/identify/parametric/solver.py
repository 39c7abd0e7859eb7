"""Solve the phi/zeta equations for the parameters, a step at a time, within their domain.

Every step is a consequence of the equations for any valid parameters that fit them, provided that
the divisors met are not zero. So a parameter that is reached is unique, and those divisors, written
in the true parameters, are the exceptional set. A quadratic opens a second branch, which is
followed until it contradicts the evidence or gives a twin.
"""

import itertools
import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Set
from dataclasses import dataclass, replace
from typing import NamedTuple

import sympy
from flint import arb, fmpq_mpoly

from symident import budget
from symident.algebra import analytic, quotients
from symident.algebra.analytic import BALLS, Point
from symident.algebra.atoms import Atoms, TooLongError, is_never_zero, tidy
from symident.algebra.closed_forms import shapes
from symident.algebra.elimination import Eliminator, Equation, simplest, subsystems
from symident.algebra.spans import is_nonzero
from symident.law.closed_form.domain import Domain, Values
from symident.model.functions import Phi, expit, logit, probit
from symident.model.monomials import symbols_in

_LONGEST_FACTOR = 24
_MANY = 12
"""With more unknowns than this, steps are taken many at a time, from small sets of equations."""
_INVERSES = {sympy.exp: sympy.log, sympy.log: sympy.exp, Phi: probit}

Conditions = frozenset[sympy.Expr]
"""Expressions in the parameters that must not be zero."""
UNCOMPUTED: Conditions = frozenset([sympy.Dummy("uncomputed")])
"""Stands for some such expression that is known to exist, but was not worked out."""


@dataclass(frozen=True)
class Relation:
    """An expression in the parameters that equals one in quantities that are already known."""

    expr: sympy.Expr
    value: sympy.Expr
    assuming: Conditions = frozenset()


@dataclass(frozen=True)
class Substitution:
    symbol: sympy.Expr
    formula: sympy.Expr
    assuming: Conditions
    mirror: sympy.Expr | None = None
    """On a second branch: the value in terms of the true one, for which `symbol` stands in it."""
    roots: tuple[sympy.Expr, sympy.Expr] | None = None
    """For a choice between m + sqrt(d) and m - sqrt(d), the expressions m and d."""

    @property
    def is_root(self) -> bool:
        return self.roots is not None


class Quadratic(NamedTuple):
    unknown: sympy.Symbol
    coefficients: list[sympy.Expr]
    assuming: Conditions


@dataclass(frozen=True)
class Branch:
    values: dict[sympy.Symbol, arb]
    """A ball for each symbol that is known."""
    relations: tuple[Relation, ...] = ()
    derived: tuple[tuple[fmpq_mpoly, Conditions], ...] = ()
    """Polynomials that vanish, kept from earlier eliminations."""
    steps: tuple[Substitution, ...] = ()
    quadratic: Quadratic | None = None
    """The equation at which it stalled, if that is one."""

    @property
    def is_true(self) -> bool:
        return all(step.mirror is None for step in self.steps)

    def follows(self, other: "Branch") -> bool:
        """Say whether it takes each step of another branch, but for the choice of roots."""
        formulas = {step.symbol: step.formula for step in self.steps}
        return all(x.is_root or formulas.get(x.symbol) == x.formula for x in other.steps)


class Solver:
    def __init__(
        self,
        domain: Domain,
        truth: Values,
        expressions: Iterable[sympy.Expr],
        roots_first: bool = False,
        thorough: bool = False,
    ) -> None:
        """`truth` gives the true value of every symbol that may be unknown.

        With `roots_first`, a square root is taken before any elimination, and one at a time.
        If `thorough`, a stall is met by writing more sums of logarithms as products.
        """
        expressions = list(expressions)
        self.domain, self.roots_first, self.thorough = domain, roots_first, thorough
        self.truth = {s: analytic.ball(value) for s, value in truth.items()}
        spare = (len(expressions) + len(truth)) * (8 if thorough else 2)
        self.atoms = Atoms.holding(expressions, spare)
        self.is_partial = False
        """Whether more equations are tried next, if these stall. They may settle a root's sign."""
        self.meaning: dict[sympy.Expr, sympy.Expr] = {}
        """For each known value that is an atom, the same in the true parameters."""
        self._polynomials: dict[Relation, fmpq_mpoly] = {}
        self.nonzero: dict[str, tuple[sympy.Expr, sympy.Expr]] = {}
        """For a factor, a known value and its meaning. If that is not 0, nor is the factor."""
        self._conditions: dict[sympy.Expr, Conditions] = {}

    def advance(self, state: Branch, enough: Set[sympy.Symbol] = frozenset()) -> Branch:
        """Take every step that needs no choice between roots, or stop once `enough` is solved."""
        met: set[Relation] = set()
        while True:
            budget.check()
            unknown = set(self.truth) - set(state.values)
            unsolved = (r for r in state.relations if r.expr.free_symbols & unknown)
            relations = [self._peeled(without_logs(r, unknown), unknown) for r in unsolved]
            state = replace(state, relations=tuple(dict.fromkeys(relations)), quadratic=None)
            met.update(relations)
            has_equations = relations or (unknown and state.derived)
            after = _Round(self, state, unknown).run() if has_equations else state
            if after.steps == state.steps and set(after.relations) <= met:
                more = self._products(after, unknown) if self.thorough else []
                if set(more) <= met:
                    return after
                after = replace(after, relations=(*relations, *more))
            if enough and enough <= after.values.keys():
                return after
            met.update(after.relations)
            state = after

    def leaves(self, state: Branch) -> Iterator[Branch]:
        """Yield the end of every branch from a state, the true one first."""
        state = self.advance(state)
        if state.quadratic is None:
            yield state
            return
        symbol, (c0, c1, c2), assuming = state.quadratic
        middle = -c1 / (2 * c2)
        radicand = middle**2 - c0 / c2
        radius = sympy.sqrt(radicand)
        point = Point(BALLS, state.values)
        roots = [middle + radius, middle - radius]
        matches = [not is_nonzero(point.value(root) - self.truth[symbol]) for root in roots]
        if matches.count(True) != 1:  # Only a root that is the true one tells what the other is.
            yield state
            return
        true, other = roots if matches[0] else roots[::-1]
        options = (true, self.truth[symbol], None), (other, point.value(other), 2 * middle - symbol)
        for root, value, mirror in options:
            steps = (*state.steps, Substitution(symbol, root, assuming, mirror, (middle, radicand)))
            values = state.values | {symbol: value}
            branch = replace(state, values=values, steps=steps)
            yield from [self.advance(branch)] if self.roots_first else self.leaves(branch)

    def _products(self, state: Branch, unknown: set[sympy.Symbol]) -> list[Relation]:
        """Return the exponentials of sums of logarithms, and of unknowns that are in exponents."""
        products = [self._scaled(relation, state, unknown) for relation in state.relations]
        powers = sympy.Tuple(*(r.expr for r in state.relations)).atoms(sympy.exp, expit)
        exponents = unknown & sympy.Tuple(*powers).free_symbols
        if exponents and not state.quadratic:
            products += [_exponential(relation, unknown, exponents) for relation in state.relations]
        return [*filter(None, products)]

    def _scaled(
        self, relation: Relation, state: Branch, unknown: set[sympy.Symbol]
    ) -> Relation | None:
        """Return as a product a sum of logarithms that share a factor which is known."""
        if not any(log.free_symbols & unknown for log in relation.expr.atoms(sympy.log)):
            return None
        terms = shapes(relation.expr, unknown)
        rest = terms.pop(sympy.S.One, sympy.S.Zero)
        if not terms or not all(isinstance(shape, sympy.log) for shape in terms):
            return None
        scale = next(iter(terms.values()))
        if not is_nonzero(Point(BALLS, state.values).value(scale)):
            return None
        logs = sympy.Add(*(tidy(c / scale) * shape for shape, c in terms.items()))
        needed = self.conditions(scale) if state.is_true else UNCOMPUTED
        divided = Relation(logs, (relation.value - rest) / scale, relation.assuming | needed)
        return _exponential(divided, unknown, ())

    def _peeled(self, relation: Relation, unknown: set[sympy.Symbol]) -> Relation:
        """Move a long factor that is known, and never zero, to the other side."""
        scale, rest = relation.expr.as_independent(*unknown, as_Add=False)
        if scale.has(sympy.Function) and self.domain.sign(scale):
            return Relation(rest, relation.value / scale, relation.assuming)
        return relation

    def polynomial(self, relation: Relation) -> fmpq_mpoly:
        """Return a relation as a polynomial that vanishes: plain zero if it is too long to use."""
        if relation not in self._polynomials:
            try:
                ratio = self.atoms.ratio(relation.expr)
            except TooLongError:
                return self._polynomials.setdefault(relation, self.atoms.one * 0)
            self.meaning.setdefault(relation.value, relation.expr)
            value = 0
            if relation.value != 0:
                value = self.atoms.context.gen(self.atoms.position(relation.value))
            self._polynomials[relation] = ratio.above - value * ratio.below
            for factor, _ in quotients.factors(ratio.below)[1]:
                self.nonzero[str(factor)] = (sympy.S.One, sympy.S.One)
            for factor, _ in quotients.factors(ratio.above)[1] if relation.value != 0 else ():
                self.nonzero.setdefault(str(factor), (relation.value, relation.expr))
        return self._polynomials[relation]

    def defining(self, root: sympy.Expr) -> fmpq_mpoly:
        """Return the polynomial that ties a square root to what stands under it."""
        square, under = self.atoms.ratio(root).above ** 2, self.atoms.ratio(root.base)
        return square * under.below - under.above

    def conditions(self, expr: sympy.Expr) -> Conditions:
        """Return the factors of an expression in the true parameters that might be zero."""
        if expr not in self._conditions:
            numerator = sympy.S.One if self.domain.sign(expr) else sympy.numer(tidy(expr))
            bases = (f.as_base_exp()[0].primitive()[1] for f in sympy.Mul.make_args(numerator))
            factors = (-base if base.could_extract_minus_sign() else base for base in bases)
            self._conditions[expr] = frozenset(filter(self._may_vanish, factors))
        return self._conditions[expr]

    def _may_vanish(self, factor: sympy.Expr) -> bool:
        if self.domain.sign(factor) or is_never_zero(factor, self.domain.sign):
            return False
        for expr in (x for x in self.domain.positive if factor in symbols_in(x)):
            at_zero = expr.subs(factor, 0)
            rest = sympy.Mul(*(f for f in sympy.Mul.make_args(at_zero) if not f.is_nonnegative))
            if not at_zero.has(sympy.zoo, sympy.nan) and self.domain.sign(rest) == -1:
                return False
        return True


class _Round:
    """One search for steps, with a fixed set of unknowns."""

    def __init__(self, solver: Solver, state: Branch, unknown: set[sympy.Symbol]) -> None:
        self.solver, self.state, self.unknown, self.atoms = solver, state, unknown, solver.atoms
        given = [(solver.polynomial(r), r.assuming) for r in state.relations]
        roots = [x for x in self.atoms.atoms if _is_square_root(x) and x.free_symbols & unknown]
        given += [(solver.defining(root), Conditions()) for root in roots]
        self.point = Point(BALLS, state.values)
        self.assumed = Conditions().union(*(step.assuming for step in state.steps))
        self._removable: dict[str, Conditions | None] = {}
        branch = itertools.dropwhile(lambda step: step.mirror is None, state.steps)
        self._mirrored = {step.symbol: step.mirror for step in branch}
        positions = [k for k, atom in enumerate(self.atoms.atoms) if atom.free_symbols & unknown]
        self.eliminator = Eliminator(positions, self.removable)
        self.given = [e for p in given if (e := self.eliminator.equation(*p))]
        self.derived = [e for p in state.derived if (e := self.eliminator.equation(*p))]

    def run(self) -> Branch:
        direct = sorted((e for e in self.given + self.derived if len(e.degrees) == 1), key=simplest)
        options = [option for equation in direct if (option := self._step(equation))]
        free = {step.symbol: step for step in reversed(options) if step.assuming <= self.assumed}
        if free:
            return self._take(list(free.values()), [])
        is_vast = len({k for e in self.given for k in e.degrees}) > _MANY
        if is_vast and (steps := self._many_steps(options)):
            return self._take(steps, [])
        if is_vast and self.solver.is_partial and any(map(self._quadratic, direct)):
            return self.state
        if self.solver.roots_first and options:
            return self._take([min(options, key=lambda s: len(s.assuming - self.assumed))], [])
        if self.solver.roots_first and (square := self._square(direct)):
            return replace(self.state, quadratic=square)
        ranked: list[tuple[Substitution, list[Equation]]] = [(option, []) for option in options]
        chosen, atoms = self._choose(), self.atoms.atoms
        symbols = {s for e in chosen for k in e.degrees for s in atoms[k].free_symbols}
        targets = sorted(symbols & self.unknown, key=str)
        is_large = len(targets) > 6
        roots = {atoms[k]: None for e in chosen for k in e.degrees if _is_square_root(atoms[k])}
        if is_vast and any(map(self._quadratic, direct)):
            targets = []
        for target in [None, *roots, *targets] if len(direct) < len(self.given) else ():
            if ranked and (is_large or any(step.assuming <= self.assumed for step, _ in ranked)):
                break
            protected = {k for k in self.eliminator.unknowns if target and atoms[k].has(target)}
            pivots: list[Equation] = []
            for equation in self.eliminator.univariate(chosen, protected, pivots):
                direct.append(equation)
                if option := self._step(equation):
                    ranked.append((option, pivots))
                    break
        if ranked:
            step, pivots = min(ranked, key=lambda pair: len(pair[0].assuming - self.assumed))
            return self._take([step], pivots if is_large else [])
        return replace(self.state, quadratic=next(filter(None, map(self._quadratic, direct)), None))

    def _many_steps(self, options: list[Substitution]) -> list[Substitution]:
        """Return the steps that divide by nothing new, or else one from each small subsystem."""
        granted = self.assumed.union(*(relation.assuming for relation in self.state.relations))
        steps = [step for step in options if step.assuming <= granted]
        for part in [] if steps else subsystems(self._choose()):
            found = filter(None, map(self._step, self.eliminator.univariate(part, (), [])))
            steps += itertools.islice(found, 1)
        return [*{step.symbol: step for step in reversed(steps)}.values()]

    def _square(self, direct: list[Equation]) -> Quadratic | None:
        quadratics = filter(None, map(self._quadratic, direct))
        return next((each for each in quadratics if each.coefficients[1] == 0), None)

    def removable(self, factor: fmpq_mpoly, holds_unknown: bool) -> Conditions | None:
        if len(factor) > _LONGEST_FACTOR:
            return None
        key = str(factor)
        if key not in self._removable:
            self._removable[key] = self._needs(factor, holds_unknown)
        return self._removable[key]

    def _needs(self, factor: fmpq_mpoly, holds_unknown: bool) -> Conditions | None:
        """Return what keeps a factor from zero, or None if nothing that is known does."""
        solver, atoms = self.solver, self.atoms
        if holds_unknown:
            is_plain = solver.meaning.keys().isdisjoint(atoms.atoms[k] for k in atoms.used(factor))
            if is_plain and solver.domain.sign(atoms.expression(factor)):
                return frozenset()
            value, meaning = solver.nonzero.get(str(factor), (sympy.S.Zero, None))
        else:
            value, meaning = atoms.expression(factor), atoms.expression(factor, solver.meaning)
        is_known = value.free_symbols <= self.state.values.keys()
        if not is_known or not is_nonzero(self.point.value(value)):
            return None
        if self._mirrored.get(value) == -value:
            return solver.conditions(meaning)
        if (
            value.free_symbols & self._mirrored.keys()
        ):  # These do not stand for the true parameters.
            return frozenset() if solver.domain.sign(value) else UNCOMPUTED
        return solver.conditions(meaning)

    def _choose(self) -> list[Equation]:
        """Return the simplest equations that hold each unknown, and a few to spare."""
        distinct = {str(e.polynomial): e for e in self.given}.values()
        ordered = sorted(distinct, key=lambda e: (len(e.polynomial), e.polynomial.total_degree()))
        counts, chosen = Counter[frozenset[int]](), []
        for equation in ordered:
            key = frozenset(equation.degrees)
            counts[key] += 1
            if counts[key] <= len(key) + 1:
                chosen.append(equation)
        return chosen

    def _divisor(self, polynomial: fmpq_mpoly) -> Conditions | None:
        conditions = [self.removable(f, False) for f, _ in quotients.factors(polynomial)[1]]
        return None if None in conditions else Conditions().union(*filter(None, conditions))

    def _step(self, equation: Equation) -> Substitution | None:
        ((position, degree),) = equation.degrees.items()
        atom = self.atoms.atoms[position]
        constant, *middle, lead = equation.coefficients(position)
        sign = 1 if degree == 1 else self.solver.domain.sign(atom)
        is_invertible = atom.is_Symbol or type(atom) in _INVERSES or _is_square_root(atom)
        if any(map(len, middle)) or not sign or not is_invertible:
            return None
        if not atom.is_Symbol and any(r.expr == atom.args[0] for r in self.state.relations):
            return None
        if (assuming := self._divisor(lead)) is None:
            return None
        if self.solver.thorough and isinstance(atom, sympy.exp):  # Its logarithm is taken next.
            above = self._divisor(constant)
            assuming |= UNCOMPUTED if above is None else above
        root = self.atoms.quotient(-constant * sign**degree, lead) ** sympy.Rational(1, degree)
        return Substitution(atom, sign * root, equation.assuming | assuming)

    def _quadratic(self, equation: Equation) -> Quadratic | None:
        ((position, degree),) = equation.degrees.items()
        atom, coefficients = self.atoms.atoms[position], equation.coefficients(position)
        assuming = self._divisor(coefficients[-1]) if degree == 2 and atom.is_Symbol else None
        if assuming is None:
            return None
        expressions = [*map(self.atoms.expression, coefficients)]
        return Quadratic(atom, expressions, equation.assuming | assuming)

    def _take(self, steps: list[Substitution], pivots: list[Equation]) -> Branch:
        state, truth = self.state, self.solver.truth
        values, relations = dict(state.values), list(state.relations)
        for step in steps:
            atom = step.symbol
            if atom.is_Symbol:
                values[atom] = truth[atom] if state.is_true else self.point.value(step.formula)
            else:
                inner = step.formula**2 if atom.is_Pow else _INVERSES[type(atom)](step.formula)
                relations.append(Relation(atom.args[0], inner, step.assuming))
                if atom.is_Pow:
                    relations.append(Relation(atom, step.formula, step.assuming))
        derived = (*state.derived, *((e.polynomial, e.assuming) for e in pivots))
        taken = (*state.steps, *(step for step in steps if step.symbol.is_Symbol))
        return Branch(values, tuple(relations), derived, taken)


def _is_square_root(atom: sympy.Expr) -> bool:
    return bool(atom.is_Pow and atom.exp == sympy.S.Half)


def without_logs(relation: Relation, unknown: set[sympy.Symbol]) -> Relation:
    """Turn a sum of multiples of logarithms into a product, and undo an outer expit."""
    if isinstance(relation.expr, expit):
        return Relation(relation.expr.args[0], logit(relation.value), relation.assuming)
    if not any(log.free_symbols & unknown for log in relation.expr.atoms(sympy.log)):
        return relation
    return _exponential(relation, unknown, ()) or relation


def _exponential(
    relation: Relation, unknown: set[sympy.Symbol], exponents: Collection[sympy.Symbol]
) -> Relation | None:
    terms = shapes(relation.expr, unknown)
    rest = terms.pop(sympy.S.One, sympy.S.Zero)
    are_logs = all(isinstance(shape, sympy.log) or shape in exponents for shape in terms)
    if not terms or not are_logs or not all(c.is_Rational for c in terms.values()):
        return None
    scale = math.lcm(*(c.q for c in terms.values()))
    product = sympy.Mul(*(sympy.exp(shape) ** (c * scale) for shape, c in terms.items()))
    return Relation(product, sympy.exp(scale * (relation.value - rest)), relation.assuming)
