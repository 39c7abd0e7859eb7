"""Solve a model's evidence as far as it goes, and word the steps that a query needs."""

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np
import sympy

from symident import budget
from symident.algebra.analytic import BALLS, Numbers, Point
from symident.algebra.atoms import shortest, tidy
from symident.algebra.closed_forms import exponential, is_smooth, tree_size
from symident.algebra.spans import Gradient, Span, is_nonzero
from symident.checker.families.domain import Arbitrary, extreme_parts
from symident.errors import UnsettledError
from symident.identify.parametric.solver import (
    UNCOMPUTED,
    Branch,
    Conditions,
    Relation,
    Solver,
    Substitution,
)
from symident.law.closed_form import kinks
from symident.law.closed_form.blocks import Block
from symident.law.closed_form.domain import Values, enclosed
from symident.law.closed_form.equations import Equation, equations, in_slice, sliced
from symident.law.closed_form.joint import ClosedFormLaw
from symident.law.closed_form.samples import Sampler
from symident.model.functions import write
from symident.model.monomials import symbols_in

_MOST_BRANCHES = 64
_MOST_EQUATIONS = 30
"""How many more equations than parameters are solved together."""
_LONG_CHAIN = 4
_SHORT = 40
_LONGEST = 250
"""Longer equations count towards the rank, but are not solved."""


@dataclass(frozen=True)
class NamedEquation:
    """An equation, with the name by which formulas know its value, wherever it was read."""

    symbol: sympy.Symbol
    equation: Equation = field(compare=False)
    block: Block = field(compare=False)

    @cached_property
    def size(self) -> int:
        return tree_size(self.equation.expr)

    def conditions(self, solver: Solver) -> Conditions:
        """Return what must not be zero for its value to be read off."""
        crowded = UNCOMPUTED if self.equation.crowded else Conditions()
        return crowded.union(*map(solver.conditions, (*self.equation.nonzero, *self.block.nonzero)))


class EquationPool:
    """The equations of some evidence, each read once and named once."""

    def __init__(self, joint: ClosedFormLaw, point: Point) -> None:
        """`point` evaluates gradients in the parameters, formally."""
        self.joint, self._point = joint, point
        self.by_expr: dict[sympy.Expr, NamedEquation] = {}
        self._goals: dict[sympy.Expr, sympy.Symbol] = {}
        self._equations, self._in_slice = cache(equations), cache(in_slice)
        self._slices = cache(sliced)
        self._taken = {s.name for s in joint.declared}
        self._counts: dict[str, Iterator[int]] = defaultdict(lambda: itertools.count(1))

    def of(self, block: Block, known: Collection[sympy.Symbol] = ()) -> list[NamedEquation]:
        read, complete = self._equations(block, frozenset())
        if not complete:
            read = read + self._equations(block, frozenset(known) & block.parameters)[0]
        return self._named(read, block)

    def past(self, block: Block, known: Collection[sympy.Symbol]) -> list[NamedEquation]:
        """Return only what is read once the terms in some parameters are passed over."""
        return self._named(self._equations(block, frozenset(known) & block.parameters)[0], block)

    def in_slices(
        self, block: Block, known: Collection[sympy.Symbol]
    ) -> Iterator[list[NamedEquation]]:
        """Yield what each slice adds, if the block cannot be read as a whole."""
        passed = frozenset(known) & block.parameters
        if not self._equations(block, passed)[1]:
            for piece, moved in self._slices(block):
                yield self._named(self._in_slice(block, passed, piece, moved), block)

    def short(self, block: Block, known: Collection[sympy.Symbol]) -> list[NamedEquation]:
        """Return the same, less the long equations that sum over every node."""
        read = self._equations(block, frozenset(known) & block.parameters)[0]
        return self._named((e for e in read if tree_size(e.expr) <= _SHORT), block)

    def _named(self, read: Iterable[Equation], block: Block) -> list[NamedEquation]:
        return [*dict.fromkeys(self.name(e, block) for e in read if tree_size(e.expr) <= _LONGEST)]

    def gradient(self, expr: sympy.Expr) -> Gradient:
        return self._point.jet(expr).gradient

    def name(self, equation: Equation, block: Block) -> NamedEquation:
        if equation.expr not in self.by_expr:
            expr = shortest(equation.expr)
            if expr not in self.by_expr:
                symbol = self._fresh(equation.kind)
                self.by_expr[expr] = NamedEquation(symbol, replace(equation, expr=expr), block)
            self.by_expr[equation.expr] = self.by_expr[expr]
        first = self.by_expr[equation.expr]
        return NamedEquation(first.symbol, replace(equation, expr=first.equation.expr), block)

    def goal(self, expr: sympy.Expr) -> sympy.Symbol:
        """Return the name of a function of the parameters that is solved for as a whole."""
        if expr not in self._goals:
            self._goals[expr] = self._fresh("g")
        return self._goals[expr]

    def _fresh(self, stem: str) -> sympy.Symbol:
        names = (f"{stem}{k}" for k in self._counts[stem])
        name = next(name for name in names if name not in self._taken)
        return sympy.Symbol(name, real=True)


class SolvedSystem:
    """`state` holds what is unique. `twins` are other branches that fit all of the evidence."""

    def __init__(
        self,
        pool: EquationPool,
        blocks: Sequence[Block],
        truth: Values,
        known: Collection[sympy.Symbol],
        goals: Sequence[sympy.Expr],
        start: "SolvedSystem | None" = None,
        in_turn: bool = False,
        wanted: Sequence[Block] = (),
    ) -> None:
        """Each goal is an expression whose value is wanted, whether or not its parameters' are.

        `start` is a solution of the same evidence with less known, whose steps are taken over.
        With `in_turn`, the blocks are taken from the smallest, each past the terms that are found,
        and square roots come first. That is slower, and often gives shorter formulas.
        A second root need not be refuted if it gives the `wanted` blocks their true values.
        """
        self.pool, self.blocks, self.truth, self.known = pool, blocks, truth, set(known)
        self.domain, self.in_turn = pool.joint.domain, in_turn
        varying = (goal for goal in goals if goal.free_symbols)
        self.goals = {goal if goal.is_Symbol else pool.goal(goal): goal for goal in varying}
        self.used: dict[sympy.Symbol, NamedEquation] = {}
        self.assuming: Conditions = frozenset()
        """What refuting the other branches assumed."""
        self.between_roots: set[sympy.Expr] = set()
        """Those factors at whose zeros a second root fits the one equation that refutes it."""
        self.refuting: list[NamedEquation | Block] = []
        """What those branches contradict."""
        self.margins: list[sympy.Expr] = []
        """Or what must not be negative, and is on one of them."""
        self.twins: list[Branch] = []
        self.branches: list[Branch] = []
        self.wanted, self.any_root = wanted, False
        self._point = enclosed(truth)
        self.state = Branch({s: self._point.value(s) for s in known})
        if start is not None:
            self.used, self.assuming = dict(start.used), start.assuming
            self.margins = list(start.margins)
            self.refuting, self.between_roots = list(start.refuting), set(start.between_roots)
            self.state = Branch(start.state.values | self.state.values, steps=start.state.steps)
        self._is_thorough = self._has_spared = False
        self._is_sparing = True
        """Whether slices are read only until the equations have full rank."""
        by_size = sorted(blocks, key=lambda block: len(block.parameters)) if in_turn else []
        stages = [by_size[:count] for count in range(1, len(by_size))] or _stages(blocks)
        self._read = pool.past if in_turn else pool.short
        for self.blocks in stages:
            self._solve()
        self.blocks, self._read = blocks, pool.past if in_turn else pool.of
        self._solve()
        if not self.reaches_goals:
            self._is_thorough = True
            with contextlib.suppress(UnsettledError):
                self._solve()
                if self._has_spared and not self.reaches_goals:
                    self._is_sparing = False
                    self._solve()

    @property
    def reaches_goals(self) -> bool:
        return self._wanted() <= self.state.values.keys()

    @property
    def settles_roots_singly(self) -> bool:
        """Whether each root is settled before the next, or the conditions allow for any mixture."""
        readings, steps = self.supporting()
        passed = {r.symbol: x.after for r in readings if (x := r.equation.expanded)}
        roots = [step for step in steps if step.is_root]
        return bool(self.assuming & UNCOMPUTED) or all(
            any(first.symbol in passed.get(s, ()) for s in second.formula.free_symbols)
            for first, second in itertools.pairwise(roots)
        )

    def is_factor(self, factor: sympy.Expr, expr: sympy.Expr) -> bool:
        return factor in self._signs.conditions(expr)

    @cached_property
    def _signs(self) -> Solver:
        return Solver(self.domain, {}, [])

    def _wanted(self) -> set[sympy.Symbol]:
        """Return the parameters of each goal if they are all solved, and else its symbol."""
        solved, wanted = self.state.values.keys(), set[sympy.Symbol]()
        for symbol, goal in self.goals.items():
            wanted |= symbols_in(goal) if symbols_in(goal) <= solved else {symbol}
        return wanted

    @property
    def meaning(self) -> Values:
        """What each named value stands for, in the parameters."""
        return {symbol: reading.equation.expr for symbol, reading in self.used.items()}

    def needed(self) -> tuple[list[NamedEquation], list[Substitution]]:
        """Return the equations and steps behind the goals. A choice of root rests on them all."""
        wanted = self._wanted()
        steps: list[Substitution] = []
        for step in reversed(self.state.steps):
            if step.symbol in wanted:
                steps.insert(0, step)
                wanted |= symbols_in(step.formula)
        return [reading for symbol, reading in self.used.items() if symbol in wanted], steps

    def supporting(
        self, equations: Sequence[NamedEquation] = ()
    ) -> tuple[list[NamedEquation], list[Substitution]]:
        """Return all that a proof of the goals and of some more equations rests on.

        Beyond what is `needed`, that is what gives the terms which a reading passes over, and what
        refutes the other roots.
        """
        readings = self.used | {each.symbol: each for each in equations}
        formulas = {step.symbol: step for step in self.state.steps}
        waiting = [*self._wanted(), *(each.symbol for each in equations)]
        if equations:
            waiting += [s for goal in self.goals.values() for s in goal.free_symbols]
            waiting += [s for each in equations for s in each.equation.expr.free_symbols]
        refuting = {s for margin in self.margins for s in margin.free_symbols}
        for each in self.refuting:
            if isinstance(each, Block):
                refuting |= each.parameters
            else:
                refuting |= {each.symbol, *each.equation.expr.free_symbols}
        wanted = set()
        while waiting:
            if (symbol := waiting.pop()) in wanted:
                continue
            wanted.add(symbol)
            if symbol in formulas:
                waiting += symbols_in(formulas[symbol].formula)
                waiting += refuting if formulas[symbol].is_root else ()
            elif symbol in readings and (expanded := readings[symbol].equation.expanded):
                waiting += expanded.after
        steps = [step for step in self.state.steps if step.symbol in wanted]
        return [reading for symbol, reading in readings.items() if symbol in wanted], steps

    def line(self, step: Substitution) -> str:
        left = write(self.goals.get(step.symbol, step.symbol))
        is_goal = step.symbol not in self.truth
        if is_goal and any(later.formula.has(step.symbol) for later in self.needed()[1]):
            left = f"{step.symbol} = {left}"
        if step.is_root:
            middle, radius = _split_root(step.formula)
            start = "" if middle == 0 else f"{write(middle)} "
            which = "any that fits" if self.any_root else "whichever fits"
            return f"{left} = {start}+/- {write(radius)}, {which} the rest of the evidence"
        formula = shortest(step.formula) if step.formula.has(sympy.Function) else step.formula
        return f"{left} = {write(formula)}"

    def in_parameters(self, branch: Branch) -> Values:
        """Return a branch's solution as expressions in the true parameters."""
        solution: Values = {}
        for step in branch.steps:
            if step.mirror is not None or (solution and not step.is_root):
                formula = step.formula if step.mirror is None else step.mirror
                solution[step.symbol] = tidy(formula.xreplace(self.meaning | solution))
        return solution

    def _solve(self) -> None:
        count, enough = -1, {s for goal in self.goals.values() for s in symbols_in(goal)}
        while count < len(self.state.steps) and not self.reaches_goals:
            count = len(self.state.steps)
            for every_equation in (False, True):
                solver = self._restart(every_equation)
                self.state = solver.advance(self.state, enough)
                if count < len(self.state.steps) or not solver.is_partial:
                    break
            if count < len(self.state.steps):
                continue
            self.branches = [*itertools.islice(solver.leaves(self.state), _MOST_BRANCHES + 1)]
            true, *others = self.branches
            refutations = [self._refutation(solver, b) or self._misfit(true, b) for b in others]
            self.twins = [b for b, why in zip(others, refutations, strict=True) if why is None]
            if self.twins and all(self._agrees(true, twin) for twin in self.twins):
                self.twins, self.any_root = [], True
                self.assuming |= UNCOMPUTED
            margins = [self._breach(true, twin) for twin in self.twins]
            if margins and None not in margins:
                self.twins, self.margins = [], [*dict.fromkeys([*self.margins, *margins])]
                self.assuming |= UNCOMPUTED
            if not self.twins and len(self.branches) <= _MOST_BRANCHES:
                self.state = true
                for branch, why in zip(others, refutations, strict=True):
                    if why is None:
                        continue
                    spare = self._spare(branch, why[0])
                    is_same = branch.follows(true) or why[1] & UNCOMPUTED
                    self.assuming |= why[1] if is_same else self._followed(solver, branch, spare)
                    self.refuting = [*dict.fromkeys([*self.refuting, *spare])]

    def _agrees(self, true: Branch, twin: Branch) -> bool:
        """Say whether two branches both give the wanted blocks, and give them the same values."""
        solved = true.values.keys() & twin.values.keys()
        if not self.wanted or not all(block.parameters <= solved for block in self.wanted):
            return False
        if not all(twin.values[s].is_finite() for s in solved):
            return False
        if extreme_parts(sympy.Tuple(*self.in_parameters(twin).values()), true.values):
            return False
        for block in self.wanted:  # A root of a variable, as in |x|, may be flat at most values.
            whole = sympy.Tuple(*block.table.values())
            bare = (x for x in whole.atoms(sympy.Abs, sympy.Pow) if not x.has(sympy.Piecewise))
            is_flat = not is_smooth(sympy.Tuple(*bare), block.variables, self.domain.sign)
            if is_flat or extreme_parts(whole, true.values):
                return False
        in_any_region = Arbitrary(np.random.default_rng(0))
        return not any(self._changes(block, twin, in_any_region) for block in self.wanted)

    def _breach(self, true: Branch, twin: Branch) -> sympy.Expr | None:
        """Return a margin of the domain whose sign one wrong root turns, at every law."""
        place, root = next((k, x) for k, x in enumerate(twin.steps) if x.mirror is not None)
        later, joint = true.steps[place + 1 :], self.pool.joint
        if any(step.is_root for step in later):
            return None
        rival = self.in_parameters(replace(twin, steps=(root, *later)))
        stated = (excess.xreplace(joint.fixed) for excess, _ in joint.inequalities)
        for margin in (*stated, *self.domain.positive):
            is_moved = margin.has(*rival) and margin.free_symbols <= true.values.keys()
            if is_moved and self.domain.sign(tidy(margin.xreplace(rival) / margin)) == -1:
                return margin
        return None

    def _changes(self, block: Block, branch: Branch, numbers: Numbers = BALLS) -> bool:
        """Return True if a block is not at its true value on a branch."""
        truth = {s: self._point.value(s) for s in self.truth}
        values = {s: branch.values.get(s, truth[s]) for s in truth}
        samplers = [Sampler(numbers, at, np.random.default_rng(0)) for at in (values, truth)]
        pairs = zip(*(sampler.draws(block) for sampler in samplers), strict=True)
        return any(is_nonzero(first().value - second().value) for first, second in pairs)

    def _spare(
        self, branch: Branch, contradicted: NamedEquation | Block
    ) -> list[NamedEquation | Block]:
        """Return what a wrong root contradicts if it is followed through the true branch's steps.

        Its own branch may have solved another equation, and failed one that those steps solve.
        """
        true, wrong = (
            {s for step in each.steps for s in step.formula.free_symbols}
            for each in (self.state, branch)
        )
        if isinstance(contradicted, Block) or contradicted.symbol not in true:
            return [contradicted]
        return [each for s, each in self.used.items() if s in wrong - true] or [contradicted]

    def _followed(
        self, solver: Solver, branch: Branch, spare: Sequence[NamedEquation | Block]
    ) -> Conditions:
        """Return what must not be zero to refute one wrong root through the true branch's steps."""
        place, root = next((k, x) for k, x in enumerate(branch.steps) if x.mirror is not None)
        later = self.state.steps[place + 1 :]
        if any(step.is_root for step in later):  # It would keep its true value below.
            return UNCOMPUTED
        rival = self.in_parameters(replace(branch, steps=(root, *later)))
        powers = (power for step in later for power in step.formula.atoms(sympy.Pow))
        needed = [x.base.xreplace(self.meaning | rival) for x in powers if not x.exp.is_positive]
        logs = (log for step in later for log in step.formula.atoms(sympy.log))
        needed += (log.args[0].xreplace(self.meaning | rival) for log in logs)
        for reading in (each for each in spare if isinstance(each, NamedEquation)):
            gap = reading.equation.expr.xreplace(rival) - reading.equation.expr
            if gap.free_symbols <= self.truth.keys() and is_nonzero(self._point.value(gap)):
                return reading.conditions(solver).union(*map(solver.conditions, [*needed, gap]))
        return UNCOMPUTED

    def remaining(self) -> list[NamedEquation]:
        """Return the equations in an unsolved parameter, simplest first, less known terms."""
        solved = self.state.values.keys()
        distinct: dict[Hashable, Block] = {}  # The complete cases are also a pattern.
        for block in (block for block in self.blocks if not block.parameters <= solved):
            distinct.setdefault(block.content, block)
        blocks = [*distinct.values()]
        tracked = budget.track("Deriving the equations", blocks)
        readings = dict.fromkeys(each for block in tracked for each in self._read(block, solved))
        if self._is_thorough:
            readings |= dict.fromkeys(self._from_slices(blocks, [*readings]))
        unsolved = (each for each in readings if not symbols_in(each.equation.expr) <= solved)
        as_first_read = (self.used.get(each.symbol, each) for each in unsolved)
        return sorted(as_first_read, key=lambda reading: reading.size)

    def _from_slices(
        self, blocks: list[Block], read: list[NamedEquation]
    ) -> Iterator[NamedEquation]:
        """Yield what slices add to the equations that were `read` whole."""
        solved, span = self.state.values.keys(), Span()
        size = len({s for block in blocks for s in block.parameters} - solved)
        for each in read:
            self.raises(span, each.equation.expr)
        for block in blocks:
            for readings in self.pool.in_slices(block, solved):
                yield from readings
                for each in readings if self._is_sparing else ():
                    self.raises(span, each.equation.expr)
                if self._is_sparing and len(span) == size:
                    self._has_spared = True
                    return

    def raises(self, span: Span, expr: sympy.Expr) -> bool:
        """Add a gradient in the unsolved parameters to a span, and say if that raised its rank."""
        row = self.pool.gradient(expr)
        return span.add({s: value for s, value in row.items() if s not in self.state.values})

    def _restart(self, every_equation: bool) -> Solver:
        """Start a solver on the remaining equations, or on those that are independent."""
        everything = self.remaining()
        readings = everything[: _MOST_EQUATIONS + len(self.truth)]
        self.used |= {reading.symbol: reading for reading in everything}
        if not every_equation or self._is_thorough:
            span = Span()
            raising = [each for each in everything if self.raises(span, each.equation.expr)]
            readings = [*dict.fromkeys([*readings, *raising])] if every_equation else raising
        extra = {symbol: goal for symbol, goal in self.goals.items() if symbol != goal}
        truth = self.truth | {symbol: goal.xreplace(self.truth) for symbol, goal in extra.items()}
        sides = [reading.equation.expr for reading in readings]
        expressions = [*sides, *extra.values(), *extra]
        solver = Solver(self.domain, truth, expressions, self.in_turn, self._is_thorough)
        relations = [Relation(goal - symbol, sympy.S.Zero) for symbol, goal in extra.items()]
        solver.meaning |= extra
        relations += [Relation(r.equation.expr, r.symbol, r.conditions(solver)) for r in readings]
        read_off = {each.symbol: self._point.value(each.equation.expr) for each in everything}
        values = self.state.values | read_off
        self.state = replace(self.state, values=values, relations=tuple(relations), derived=())
        solver.is_partial = not every_equation and len(readings) < len(everything)
        return solver

    def _refutation(
        self, solver: Solver, branch: Branch
    ) -> tuple[NamedEquation | Block, Conditions] | None:
        """Return the evidence that a branch contradicts here, and what must not be zero for that.

        A branch that is analytic in the true parameters then does so at almost every value. One
        with a kink may fit on the other side of it, and is never refuted.
        """
        formulas = [step.formula for step in branch.steps if not step.is_root]
        formulas += [step.mirror for step in branch.steps if step.mirror is not None]
        if self._has_kink(branch, [*formulas, *self.meaning.values()]):
            return None
        point = Point(BALLS, branch.values)
        divisors = Conditions().union(*(step.assuming for step in branch.steps))
        contradicted = [
            reading
            for symbol, reading in self.used.items()
            if reading.equation.expr.free_symbols <= branch.values.keys()
            and is_nonzero(point.value(reading.equation.expr) - branch.values[symbol])
        ]
        if contradicted and len(self.branches) > 2:
            return contradicted[0], UNCOMPUTED
        if contradicted:
            reading, expr = contradicted[0], contradicted[0].equation.expr
            residual = solver.conditions(expr.xreplace(self.in_parameters(branch)) - expr)
            self.between_roots |= Conditions() if contradicted[1:] else residual
            return reading, divisors | reading.conditions(solver) | residual
        for block in self.blocks:
            solved = block.parameters <= branch.values.keys()
            is_smooth = solved and not self._has_kink(branch, block.table.values())
            if is_smooth and self._changes(block, branch):
                return block, UNCOMPUTED
        return None

    def _misfit(self, true: Branch, branch: Branch) -> tuple[NamedEquation, Conditions] | None:
        """Follow one wrong root through the true steps, though it may leave a logarithm no value.

        Written out, the logarithm may cancel from an equation that the root then contradicts.
        """
        place, root = next((k, x) for k, x in enumerate(branch.steps) if x.mirror is not None)
        later = true.steps[place + 1 :]
        if not self._is_thorough or any(step.is_root for step in later):
            return None
        followed = replace(branch, steps=(root, *later))
        rival = self.in_parameters(followed)
        solving = {s for step in true.steps for s in step.formula.free_symbols}
        for symbol, reading in self.used.items():
            expr = reading.equation.expr
            if symbol not in solving and expr.free_symbols <= true.values.keys():
                form = exponential(expr) if expr.has(sympy.log) else expr
                gap = form.xreplace(rival) - form
                if not gap.free_symbols <= self.truth.keys() or self._has_kink(followed, [form]):
                    continue
                if is_nonzero(self._point.value(gap)):
                    return reading, UNCOMPUTED
        return None

    def _has_kink(self, branch: Branch, expressions: Iterable[sympy.Expr]) -> bool:
        """Say whether a root in some expressions may change its form along a second branch."""
        under = kinks.bases(expressions)
        if not under:
            return False
        mirror = self.in_parameters(branch)
        meaning = self.meaning | mirror
        moved = [base.xreplace(meaning) for base in under if base.free_symbols & mirror.keys()]
        return kinks.kink(self.domain, moved) is not None


def _stages(blocks: Sequence[Block]) -> list[list[Block]]:
    """Split the evidence on a long chain of nodes, such as visits, so that each part adds one."""
    seen = [b for b in blocks if b.subject.kind == "complete_cases" and b.variables]
    seen.sort(key=lambda block: len(block.nodes))
    is_chain = all(set(a.nodes) < set(b.nodes) for a, b in itertools.pairwise(seen))
    if len(seen) < _LONG_CHAIN or not is_chain:
        return []
    direct = [block for block in blocks if block.subject.kind not in ("complete_cases", "log_law")]
    return [[*direct, block] for block in seen]


def _split_root(formula: sympy.Expr) -> tuple[sympy.Expr, sympy.Expr]:
    """Split m + sqrt(d) or m - sqrt(d) into m and sqrt(d)."""
    roots = {p for p in formula.atoms(sympy.Pow) if p.exp.is_Rational and p.exp.q == 2}
    radius = sympy.Add(*(t for t in sympy.Add.make_args(formula) if t.atoms(sympy.Pow) & roots))
    return formula - radius, -radius if radius.could_extract_minus_sign() else radius
