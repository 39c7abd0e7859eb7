"""Read one probability, mean, odds ratio or natural effect.

On nodes with levels, a term is a sum of probabilities. On any other it is one probability whose
events outline the conditional law that it needs, and whose `integral` holds its meaning.
"""

import contextlib
import math
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction

from symident.errors import InputError, LimitError
from symident.model import effects, integrands, query_text
from symident.model import expressions as ex
from symident.model.event_reader import Conditions, EventReader, ImpossibleError
from symident.model.expressions import Apply, Causal, Comparison, Expr, Integral, Mediated, Prob
from symident.model.groups import refuse_setting_part
from symident.model.names import quoted
from symident.model.queries import MAX_CELLS, as_event, assignments
from symident.model.query_text import ParseTree
from symident.model.stated_zeros import reminder

MAX_STEPS = 60_000

Allowed = Mapping[str, set[int]]
"""The levels that each of some nodes may take."""
Contrast = tuple[str, Expr | str, Expr | str]
"""A node, a level's position or a value, and the one that it is set against."""


class TermReader(EventReader):
    """Reads the terms that a query does arithmetic on."""

    @property
    def is_outline(self) -> bool:
        """Whether a variable with no levels ranges over its values."""
        return not self.at.keys().isdisjoint(self.spec.undeclared)

    def _term(self, head: str, tree: ParseTree) -> Expr:
        targets, given, do = query_text.parts_of(tree)
        self.do = self._conditions(do)
        if self.do.others or any(len(levels) != 1 for levels in self.do.levels.values()):
            raise self.error("do( ) sets each of its variables to one level.", tree)
        if not {*self.do.levels, *self.do.values} <= set(self.spec.variables):
            raise self.error("do( ) sets variables, and no indicator or latent.", tree)
        with self.pointing_at(tree):
            refuse_setting_part(self.spec.groups, [*self.do.levels, *self.do.values])
        conditions = self._conditions(given)
        if not self._can_happen(conditions.levels) or self._is_cut_away(conditions):
            raise self._impossible(tree)
        if head == "P":
            event = self._event(targets)
            if self._is_cut_away(conditions.together_with(event)):
                return Fraction(0)
            integral = Integral(integrands.product(event.others), is_probability=True)
            return self._mean(integral, event.levels, conditions, tree)
        if head == "E":
            if len(targets) != 1:
                raise self.error("E takes one argument.", tree)
            return self._mean(Integral(self._integrand(targets[0])), {}, conditions, targets[0])
        if len(targets) != 2:
            raise self.error(f"{head} takes two variables, as in {head}(X, Y).", tree)
        ratio = self._odds_ratio(targets, conditions, tree)
        if head == "logOR" and ratio == 0:
            message = f"This odds ratio is 0, so it has no logarithm.{reminder(self.spec)}"
            raise self.error(message, tree, ImpossibleError)
        return ratio if head == "OR" else Apply("log", (ratio,))

    def _natural(self, head: str, tree: ParseTree) -> Expr:
        terms = [] if tree.children[2:] else query_text.arguments_of(tree)
        nodes = tuple(map(self._node, terms))
        if len(terms) != 3 or len(set(nodes).intersection(self.spec.variables)) != 3:
            raise self.error(
                f"{head} takes a treatment, a mediator and an outcome: {head}(T, M, Y).", tree
            )
        t, m, y = nodes
        with self.pointing_at(tree):
            refuse_setting_part(self.spec.groups, [t])
            refuse_setting_part(self.spec.groups, [m])
        if self.spec.nodes[t].dimension or self.spec.nodes[y].dimension:
            raise self.error("The treatment and the outcome cannot be vectors.", tree)
        self._contrast(terms[0])
        outcome, covariates = self._variable(terms[2]), effects.adjustment(self.spec, t, m, y)
        self._note_mean(outcome, Conditions())
        worlds = ((1, 1), (1, 0)) if head == "NIE" else ((1, 0), (0, 0))
        return ex.subtract(
            *(Mediated(t, m, y, outcome.values, covariates, *world) for world in worlds)
        )

    def _mean(self, integral: Integral, event: Allowed, given: Conditions, tree: ParseTree) -> Expr:
        """Return the mean of an integrand, taken as 0 outside an event on nodes with levels."""
        spec, integrand, within = self.spec, integral.integrand, integrands.product(given.others)
        if within == 0:
            raise self._impossible(tree)
        named = {*integrands.nodes_in(integrand, within), *dict(integral.point)}
        open_nodes = {*named, *given.values, *self.do.values}.intersection(spec.undeclared)
        if not open_nodes:
            if within == 1:
                return self._sum(integrand, event, given.levels, tree)
            below = self._sum(within, {}, given.levels, tree)
            if below == 0:
                raise self._impossible(tree)
            above = self._sum(integrands.product([integrand, within]), event, given.levels, tree)
            return ex.combine("/", above, below)
        self._note_mean(integrand, given)
        integral = replace(
            integral,
            within=within,
            given=given.settings,
            do=self.do.settings,
            nodes=spec.ordered(open_nodes),
        )
        outline = self._probability(
            self._whole(integrands.nodes_in(integrand)) | _held(dict(integral.point)) | {**event},
            self._whole(integrands.nodes_in(within)) | given.levels | _held(given.values),
            tree,
            is_chance=integrand == 1,
        )
        constant = None if integral.point else self._if_constant(integral, event, given, tree)
        if constant is not None:
            return constant
        if outline == integrand == 1 and not integral.point:
            return outline
        if self.is_outline or outline == 0:
            self.omits_values |= outline != 0
            return outline
        if not isinstance(outline, Prob | Causal):
            raise self.error("This has no value unless its conditions are plain numbers.", tree)
        return replace(outline, integral=integral)

    def _if_constant(
        self, integral: Integral, event: Allowed, given: Conditions, tree: ParseTree
    ) -> Fraction | None:
        """Return a term's value, if it is the same at every law."""
        if not event.keys().isdisjoint(self.spec.undeclared):
            return None
        levels = [item for item in given.levels.items() if self.spec.nodes[item[0]].levels]
        taken = integrands.values_taken(
            self.spec,
            integrands.product([integral.integrand, integrands.within_levels(event.items())]),
            integrands.product([integral.within, integrands.within_levels(levels)]),
            integral.given,
        )
        if taken == set():
            raise self._impossible(tree)
        return taken.pop() if taken and len(taken) == 1 else None

    def _note_mean(self, integrand: Expr, given: Conditions) -> None:
        for variable in integrands.averaged(integrand):
            if not variable.values:
                self.averaged.add(variable.node)
                use = self._use(variable.node)
                use.is_curved |= integrand != variable
                cuts = [c for c in given.others if isinstance(c, Comparison) and c.cut is not None]
                use.ranges.append([c for c in cuts if c.left == variable])

    def _whole(self, names: set[str]) -> dict[str, set[int]]:
        return {name: set(range(len(self.spec.nodes[name].levels) or 2)) for name in names}

    def _sum(self, integrand: Expr, event: Allowed, given: Allowed, tree: ParseTree) -> Expr:
        """Return the mean of a function of nodes with levels, as a sum of probabilities."""
        if integrand == 1:
            return self._probability(event, given, tree)
        nodes = self.spec.ordered(integrands.nodes_in(integrand))
        cells = min(math.prod(len(self.spec.nodes[name].levels) for name in nodes), MAX_CELLS)
        self.steps += cells * sum(1 for _ in tree.iter_subtrees())
        if self.steps > MAX_STEPS:
            raise LimitError(
                f"The means hold more than {MAX_STEPS:,} terms over all levels, which is the "
                "limit. Ask for each mean, or each term of a sum, in a query of its own."
            )
        terms = []
        for levels in assignments(self.spec, nodes):
            cell = {name: {k} & event.get(name, {k}) for name, k in levels.items()}
            chance = self._probability({**event, **cell}, given, tree)
            if chance != 0:
                with self.pointing_at(tree):
                    value = integrands.value(integrand, {n: Fraction(k) for n, k in levels.items()})
                terms.append(ex.combine("*", value, chance))
        return ex.combine("+", *([term for term in terms if term != 0] or [Fraction(0)]))

    def _probability(
        self, event: Allowed, given: Allowed, tree: ParseTree, is_chance: bool = True
    ) -> Expr:
        """The event that outlines a mean holds every level, and so is certain to no purpose."""
        self.work += 1
        if self.work > 4 * MAX_CELLS:
            raise LimitError(f"A query may hold at most {4 * MAX_CELLS:,} probabilities.")
        if not self._can_happen(given):
            raise self._impossible(tree)
        event = {name: levels & given.get(name, levels) for name, levels in event.items()}
        if not self._can_happen({**given, **event}):
            return Fraction(0)
        event = {name: levels for name, levels in event.items() if len(given.get(name, ())) != 1}
        do = self.do.levels | _held(self.do.values)
        if is_chance and self.spec.has_other_zeros and not do and self._is_certain(event, given):
            return Fraction(1)
        if not do or not event:
            return Prob(as_event(event), as_event(given)) if event else Fraction(1)
        if not {*event, *given} <= set(self.spec.variables) - set(do):
            raise self.error("Beside do( ), name only variables that it does not set.", tree)
        return Causal(as_event(event), as_event(given), as_event(do))

    def _can_happen(self, allowed: Allowed) -> bool:
        """Past `MAX_CELLS` cells, an event is taken to be possible."""
        if not all(allowed.values()):
            return False
        do = {*self.do.levels, *self.do.values} if self.spec.has_other_zeros else set()
        options = {
            name: levels
            for name, levels in ({**self.do.levels, **allowed} if do else allowed).items()
            if len(levels) == 1
            or (self.spec.has_other_zeros and len(levels) < self.spec.level_count(name))
        }
        cells = enumerate(ex.grid(options))
        return any(k == MAX_CELLS or self.spec.possible(cell, do) for k, cell in cells)

    def _is_cut_away(self, given: Conditions) -> bool:
        """Return True if a family's cut-off rules out some conditions. Words are passed over."""
        if not self.spec.is_cut_off:
            return False
        from symident.model.certain_events import is_cut_away
        from symident.model.symbolic import as_sympy

        levels = {**given.levels, **self.do.levels}
        levels = {name: each for name, each in levels.items() if self.spec.nodes[name].levels}
        held = {**given.values, **self.do.values}
        values = {name: as_sympy(x) for name, x in held.items() if isinstance(x, Fraction)}
        gates = []
        for condition in given.others:
            with contextlib.suppress(InputError):
                gates.append(as_sympy(condition))
        return is_cut_away(self.spec, levels, values, gates, {*self.do.levels, *self.do.values})

    def _is_certain(self, event: Allowed, given: Allowed) -> bool:
        if not event.keys().isdisjoint(self.spec.undeclared):
            return False
        every = self._whole(set(event)) | {**given}
        return not any(self._can_happen({**given, n: every[n] - event[n]}) for n in event)

    def _odds_ratio(self, pair: list[ParseTree], given: Conditions, tree: ParseTree) -> Expr:
        first, second = map(self._contrast, pair)
        taken = {*given.levels, *given.values, *integrands.nodes_in(*given.others)}
        if first[0] == second[0] or first[0] in taken or second[0] in taken:
            raise self.error("An odds ratio needs two different variables that are free.", tree)
        if not {first[0], second[0], *taken}.isdisjoint(self.spec.undeclared):
            # The first form is the one computed, so it is the later node given the earlier.
            first, second = sorted((first, second), key=lambda c: self.spec.position[c[0]])
        forms = ((second, first), (first, second))
        ratios = tuple(self._cross_ratio(*form, given, tree) for form in forms)
        return Fraction(0) if 0 in ratios else Apply("either", ratios)

    def _cross_ratio(
        self, outcome: Contrast, exposure: Contrast, given: Conditions, tree: ParseTree
    ) -> Expr:
        def cell(i: int, j: int) -> Expr:
            event = self._also(Conditions(), outcome[0], outcome[1:][i])
            conditions = self._also(given, exposure[0], exposure[1:][j])
            if self._is_cut_away(conditions):
                raise self._impossible(tree)
            return self._mean(Integral(point=event.settings), event.levels, conditions, tree)

        above = ex.combine("*", cell(0, 0), cell(1, 1))
        below = ex.combine("*", cell(0, 1), cell(1, 0))
        if below == 0:
            message = f"This odds ratio divides by a probability that is 0.{reminder(self.spec)}"
            raise self.error(message, tree, ImpossibleError)
        return ex.combine("/", above, below)

    def _if_odds_ratio(self, expr: Expr, tree: ParseTree) -> Expr:
        """Read P(a | b) P(a' | b') / (P(a | b') P(a' | b)) as the odds ratio that it is."""
        match expr:
            case Apply(
                "/",
                (Apply("*", (Prob() as a, Prob() as b)), Apply("*", (Prob() as c, Prob() as d))),
            ):
                above, first, second = Apply("*", (a, b)), _values(a), _values(b)
            case _:
                return expr
        if not first.keys() == second.keys() <= set(self.spec.variables) or len(a.event) != 1:
            return expr
        contrasts = {n: (n, first[n], second[n]) for n in first if first[n] != second[n]}
        outcome = contrasts.pop(a.event[0][0], None)
        if outcome is None or len(contrasts) != 1:
            return expr
        (exposure,), given = contrasts.values(), Conditions()
        for name in first.keys() - {outcome[0], exposure[0]}:
            given = self._also(given, name, first[name])
        typed = [Apply("/", (above, Apply("*", below))) for below in ((c, d), (d, c))]
        form = self._cross_ratio(outcome, exposure, given, tree)
        if ex.substituted(form, _as_typed) not in typed:
            return expr
        return Apply("either", (form, self._cross_ratio(exposure, outcome, given, tree)))

    def _also(self, conditions: Conditions, name: str, x: Expr | str) -> Conditions:
        if not self.spec.nodes[name].levels:
            return replace(conditions, values={**conditions.values, name: x})
        assert isinstance(x, Fraction)
        return replace(conditions, levels={**conditions.levels, name: {int(x)}})

    def _contrast(self, tree: ParseTree) -> Contrast:
        """Read X, X=a or X=a:b. What is left out is the level, or the value, 1 and then 0."""
        name = self._node(tree.children[0] if tree.data == "relation" else tree)
        sign = "="
        sides: list[ParseTree] = []
        if tree.data == "relation":
            _, sign, right = tree.children
            sides = right.children if right.data == "interaction" else [right]
        usual = [Fraction(1), Fraction(0)][len(sides) :]
        chosen: list[Expr | str]
        if self.spec.nodes[name].levels:
            chosen = [Fraction(self._level(name, side)) for side in sides]
        else:
            chosen = [self._held_at(name, side) for side in sides]
            self._use(name).points += usual
            self._use(name).is_contrasted |= bool(usual)
        level, base = [*chosen, *usual][:2]
        if sign not in ("=", "==") or level == base or len(chosen) > 2:
            raise self.error(f"Compare two different levels, as in {quoted(name)}=2:1.", tree)
        return name, level, base


def _held(values: Mapping[str, object]) -> dict[str, set[int]]:
    """In an outline, a node with no levels stands at 0 where it is held at a value."""
    return {name: {0} for name in values}


def _as_typed(leaf: Expr) -> Expr:
    """Return a cell of an odds ratio as P( ) would have read it."""
    if isinstance(leaf, Prob) and leaf.integral:
        return replace(leaf, integral=replace(leaf.integral, is_probability=True))
    return leaf


def _values(term: Prob) -> dict[str, Expr | str]:
    """Return the level or the value of each node that a probability holds at one."""
    integral = term.integral or Integral()
    levels = {name: Fraction(k[0]) for name, k in integral.on(term.joint) if len(k) == 1}
    return {**levels, **dict(integral.given)}
