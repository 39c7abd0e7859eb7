"""Read an argument of a family as a monotone link of a sum of terms, and what is known likewise."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import sympy
from sympy.core.function import AppliedUndef

from symident import budget
from symident.budget import rewrite
from symident.model import expressions as ex
from symident.model import independence, integrands
from symident.model.functions import Phi, expit, symbol
from symident.model.question import Question
from symident.model.spec import Spec
from symident.model.symbolic import as_sympy

ETA = sympy.Dummy("eta", real=True)

_SMOOTH_LINKS = (expit(ETA), Phi(ETA), 1 - sympy.exp(-sympy.exp(ETA)), 1 - Phi(ETA))
_MOST_TERMS = 40


@dataclass(frozen=True)
class Predictor:
    """An argument, as link(offset + each coefficient times its column + the free terms).

    Attributes
    ----------
    link : sympy.Expr
        A strictly monotone function of `ETA`.
    offset : sympy.Expr
        The terms that hold nothing unknown.
    columns : dict
        The known function of the nodes that each unknown coefficient multiplies.
    free : tuple of sympy.Expr
        The other terms, such as h(X) or exp(b*Y).
    """

    link: sympy.Expr
    offset: sympy.Expr
    columns: dict[sympy.Expr, sympy.Expr]
    free: tuple[sympy.Expr, ...]

    @property
    def index(self) -> sympy.Expr:
        """What the link is applied to, where the free terms are 0."""
        return sympy.Add(self.offset, *(x * column for x, column in self.columns.items()))

    def chance_of(self, level: int) -> sympy.Expr:
        """Return the link for one level of a binary node."""
        return self.link if level else 1 - self.link

    def stratified(self, spec: Spec) -> tuple[frozenset[str], dict[sympy.Expr, sympy.Expr]]:
        """Return the nodes of the free terms, and the columns that hold some other node."""
        strata = nodes_of(spec, sympy.Tuple(*self.free))
        columns = self.columns.items()
        return strata, {x: y for x, y in columns if not strata or not nodes_of(spec, y) <= strata}

    def lets_act(self, spec: Spec, name: str) -> bool:
        """Say whether a node has a column to itself, or is an argument of an unknown function."""
        for column in self.columns.values():
            terms = [each for each in monomials(spec, column) if nodes_of(spec, each)]
            if terms and all(nodes_of(spec, x) == {name} and is_plain(spec, x) for x in terms):
                return True
        return any(name in nodes_of(spec, term) for term in self.free)

    @property
    def is_regression(self) -> bool:
        """Whether it is linear in parameters and unknown functions, and a probability at any."""
        is_linear = all(x.is_Symbol for x in self.columns)
        are_functions = all(isinstance(x.as_coeff_Mul()[1], AppliedUndef) for x in self.free)
        return is_linear and are_functions and self.link in _SMOOTH_LINKS


class Monomial(NamedTuple):
    """A function of the open nodes, where some others are at levels that are not their first."""

    levels: frozenset[tuple[str, int]]
    shape: sympy.Expr


class KnownMean(NamedTuple):
    """A function of the nodes whose mean is known, once the law of the nodes `given` is."""

    function: sympy.Expr
    given: frozenset[str]
    centred: sympy.Expr
    """If an equation gives the mean a value, a function whose mean is then 0."""


Quantity = str | tuple[tuple[sympy.Expr, sympy.Expr], ...]
"""A parameter, or a sum of means: each of a function, among the units where another is 1."""


def predictor(spec: Spec, argument: sympy.Expr, known: Collection[str]) -> Predictor:
    """Split an argument. The `known` parameters count as numbers."""
    link, inner = _peeled(_as_expit(argument))
    unknown = {symbol(name) for name in spec.parameters if name not in known}
    values = [x for x in inner.free_symbols if x.name not in spec.parameters]
    columns: dict[sympy.Expr, list[sympy.Expr]] = defaultdict(list)
    offset, free = [], []
    for term in sympy.Add.make_args(rewrite.expand_mul(inner)):
        factor, shape = term.as_independent(*values, as_Add=False)
        number, coefficient = factor.as_coeff_Mul()
        if term.has(AppliedUndef) or not unknown.isdisjoint(shape.free_symbols):
            free.append(term)
        elif unknown.isdisjoint(coefficient.free_symbols):
            offset.append(term)
        else:
            columns[coefficient].append(number * shape)
    summed = {coefficient: sympy.Add(*shapes) for coefficient, shapes in columns.items()}
    return Predictor(link, sympy.Add(*offset), summed, tuple(free))


def of_response(spec: Spec, name: str, known: Collection[str]) -> Predictor | None:
    """Split a binary node's probability, where the indicators among its parents say "seen"."""
    law = spec.distributions.get(name)
    if law is None or law.chance is None:
        return None
    return predictor(spec, at_levels(law.chance, spec.indicator_levels(spec.indicators)), known)


def log_odds(spec: Spec, name: str, levels: Mapping[str, int]) -> sympy.Expr | None:
    """Return a binary node's log odds of being at its level, if it is logistic at the others'."""
    law = spec.distributions.get(name)
    chance = (
        at_levels(law.chance, levels) if law and law.chance is not None and not law.kind else None
    )
    chance = None if chance is None else _as_expit(chance)
    if not isinstance(chance, expit):
        return None
    return chance.args[0] if levels[name] else -chance.args[0]


def may_bend_ratio(spec: Spec, hidden: str, shadow: str, strata: Collection[str]) -> bool:
    """Say whether a family may keep a shadow's likelihood ratio from being monotone, at every law.

    `Z ~ Normal(Y^2)` does, and so do `Y ~ Normal(0, var=exp(Z))` and heavy tails of Y.
    """
    if spec.level_count(hidden) == 2:
        return False
    behind = independence.closure(independence.parents_of(spec), [hidden, shadow])
    for name in spec.distributions.keys() & behind:
        law = spec.distributions[name]
        for parent in set(spec.nodes[name].parents).difference(strata):
            moving = [x for x in law.arguments.values() if parent in nodes_of(spec, x)]
            is_shift = len(moving) == 1 and parent in nodes_of(spec, sympy.Tuple(*law.mean))
            is_heavy = name != shadow and law.tail_index != sympy.oo
            if is_heavy or (law.kind and not is_shift):
                return True
            is_ordered = parent == shadow or spec.level_count(parent) == 2
            if not is_ordered and not all(_is_monotone(x, symbol(parent)) for x in moving):
                return True
    return False


def _is_monotone(argument: sympy.Expr, value: sympy.Symbol) -> bool:
    """Say whether an argument is a link of a line in a value, or in its logarithm."""
    slope = _peeled(_as_expit(argument))[1].diff(value)
    return not slope.has(value) or not (slope * value).has(value)


def at_levels(expr: sympy.Expr, levels: Mapping[str, int]) -> sympy.Expr:
    return expr.xreplace({symbol(name): sympy.Integer(level) for name, level in levels.items()})


def _as_expit(chance: sympy.Expr) -> sympy.Expr:
    """Write a logistic probability that is spelled out, such as 1/(1 + exp(x)), with expit."""
    is_spelled = (chance.is_Add or chance.is_Mul or chance.is_Pow) and chance.has(sympy.exp, expit)
    if not is_spelled or rewrite.most_terms(chance) > _MOST_TERMS:
        return chance
    plain = chance.replace(expit, lambda x: 1 / (1 + sympy.exp(-x)))
    powers = {x: sympy.Dummy(positive=True) for x in plain.atoms(sympy.exp)}
    odds = rewrite.cancel(1 / plain.xreplace(powers) - 1)
    odds = sympy.powsimp(odds.xreplace({dummy: x for x, dummy in powers.items()}))
    return expit(-odds.exp) if isinstance(odds, sympy.exp) else chance


def _peeled(expr: sympy.Expr) -> tuple[sympy.Expr, sympy.Expr]:
    """Return a strictly monotone function, and what it is applied to."""
    varying = [arg for arg in expr.args if not arg.is_number]
    is_affine = expr.is_Add or expr.is_Mul
    is_reciprocal = expr.is_Pow and expr.exp == -1 and expr.base.is_positive
    is_monotone = is_affine or is_reciprocal or isinstance(expr, expit | Phi | sympy.exp)
    if is_monotone and len(varying) == 1:
        link, inner = _peeled(varying[0])
        if not is_affine or link != ETA:
            return expr.func(*(arg if arg.is_number else link for arg in expr.args)), inner
    return ETA, expr


def nodes_of(spec: Spec, part: sympy.Expr | Monomial) -> frozenset[str]:
    """Return the nodes that an expression or a monomial depends on."""
    if isinstance(part, Monomial):
        return nodes_of(spec, part.shape).union(name for name, _ in part.levels)
    names = {x.name for x in part.free_symbols}.difference(spec.parameters)
    return frozenset(name if name in spec.nodes else name.rpartition("[")[0] for name in names)


def monomials(spec: Spec, expr: sympy.Expr) -> dict[Monomial, Fraction]:
    """Write a function of the nodes as a sum of multiples of monomials."""
    total: dict[Monomial, Fraction] = defaultdict(Fraction)
    for monomial, multiple in _monomials(spec, expr, frozenset()):
        total[monomial] += multiple
    return {monomial: multiple for monomial, multiple in total.items() if multiple}


def _monomials(
    spec: Spec, expr: sympy.Expr, levels: frozenset[tuple[str, int]]
) -> Iterator[tuple[Monomial, Fraction]]:
    budget.check()
    for term in sympy.Add.make_args(rewrite.expand(expr)):
        nodes = map(spec.node, spec.ordered(nodes_of(spec, term)))
        finite = next((node for node in nodes if node.levels and not node.dimension), None)
        if finite is None:
            number, shape = term.as_coeff_Mul(rational=True)
            yield Monomial(levels, shape), Fraction(number.p, number.q)
            continue
        positions = map(sympy.Integer, range(len(finite.levels)))
        first, *others = (term.xreplace({symbol(finite.name): k}) for k in positions)
        yield from _monomials(spec, first, levels)
        for k, value in enumerate(others, start=1):
            yield from _monomials(spec, value - first, levels | {(finite.name, k)})


def is_plain(spec: Spec, monomial: Monomial) -> bool:
    """Say whether a monomial holds only powers and logarithms, of nodes with endless values."""
    laws = (spec.distributions.get(name) for name in nodes_of(spec, monomial.shape))
    if any(law and not law.kind for law in laws):
        return False
    for factor in sympy.Mul.make_args(monomial.shape):
        base, power = factor.as_base_exp()
        base = base.args[0] if isinstance(base, sympy.log) else base
        is_value = base.is_Symbol and base.name not in spec.parameters
        if factor != 1 and not (is_value and power.is_Rational):
            return False
    return True


def parameter_in(spec: Spec, coefficient: sympy.Expr) -> str | None:
    """Return the parameter that a coefficient is, or the positive one that it is a power of."""
    base, power = coefficient.as_base_exp()
    is_positive = any(base in law.positive.values() for law in spec.distributions.values())
    is_one_to_one = power == 1 or (is_positive and power.is_Rational)
    return base.name if base.is_Symbol and is_one_to_one else None


def known_parameters(question: Question) -> set[str]:
    """Return the parameters that a statement gives by themselves."""
    sums = (_unknown_terms(cell) for each in question.statements.values() for _, cell in each.cells)
    alone = (term for terms in sums if len(terms) == 1 for term in terms)
    return {term.name for term in alone if isinstance(term, ex.Parameter)}


def asked_parameters(question: Question) -> set[str]:
    if question.query.keyword == "parameters":
        return set(question.spec.parameters)
    leaves = (leaf for cell in question.query.expressions for leaf in ex.leaves(cell))
    return {leaf.name for leaf in leaves if isinstance(leaf, ex.Parameter)}


def quantities(question: Question, hidden: str) -> Iterator[Quantity]:
    """Yield some that the query determines. Their conditions leave out a hidden variable."""
    spec, query = question.spec, question.query
    if query.keyword == "parameters":
        yield from spec.parameters
    elif hidden in query.law:
        yield ((symbol(hidden), sympy.S.One),)
    for cell in () if query.is_outline else query.parts if query.determines_parts else ():
        terms, means = [*_unknown_terms(cell)], _means(cell)
        if len(terms) == 1 and isinstance(terms[0], ex.Parameter):
            yield terms[0].name
        is_of_variables = set(ex.nodes_named(cell)).issubset(spec.variables)
        if means and is_of_variables and not any(hidden in nodes_of(spec, x) for _, x in means):
            yield means


def known_means(question: Question) -> dict[str, KnownMean]:
    """Return the means that are known quantities, or that equal a number, under their labels."""
    statements = (each for each in question.statements.values() if not each.is_outline)
    known = {}
    for label, cell in (pair for each in statements for pair in each.cells):
        match _means(cell):
            case [(function, event)]:
                terms = ex.collected(cell).items()
                constant = as_sympy(ex.sum_of({x: k for x, k in terms if _is_number(x)}))
                given = nodes_of(question.spec, event)
                known[label] = KnownMean(function * event, given, (function + constant) * event)
    return known


def known_laws(question: Question) -> dict[str, tuple[frozenset[str], frozenset[str]]]:
    """Return the nodes of each known joint or conditional law, and those that it is given."""
    laws = {}
    for text, statement in question.statements.items():
        chances = [cell for _, cell in statement.cells if isinstance(cell, ex.Prob)]
        is_law = statement.is_table or (statement.law and not statement.keyword)
        if is_law and len(chances) == len(statement.cells):
            given = frozenset(name for chance in chances for name, _ in chance.given)
            laws[text] = frozenset(statement.nodes), given
    return laws


def _unknown_terms(cell: ex.Expr) -> dict[ex.Expr, Fraction]:
    return {term: x for term, x in ex.collected(cell).items() if not _is_number(term)}


def _is_number(term: ex.Expr) -> bool:
    return all(isinstance(leaf, Fraction) for leaf in ex.leaves(term))


def _means(cell: ex.Expr) -> tuple[tuple[sympy.Expr, sympy.Expr], ...]:
    """Write a cell, but for a constant, as a sum of conditional means. Any other has none."""
    functions: dict[sympy.Expr, sympy.Expr] = defaultdict(sympy.Add)
    for leaf, multiple in _unknown_terms(cell).items():
        if not isinstance(leaf, ex.Prob):
            return ()
        integral = leaf.integral or ex.Integral()
        parts = [*integrands.parts(integral.integrand), *integrands.parts(integral.within)]
        has_word = any(isinstance(x, ex.Comparison) and isinstance(x.right, str) for x in parts)
        if integral.given or integral.point or has_word:
            return ()
        given, event = (integrands.within_levels(integral.on(x)) for x in (leaf.given, leaf.event))
        condition = as_sympy(integrands.product([integral.within, given]))
        functions[condition] += as_sympy(integrands.product([multiple, integral.integrand, event]))
    return tuple((function, condition) for condition, function in functions.items())
