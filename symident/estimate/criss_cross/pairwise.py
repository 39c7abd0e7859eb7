"""The odds ratio from the complete cases, by the pairwise conditional likelihood.

The variables fall into two sides and some finite strata. The log odds ratio function is the part of
the log density that involves both sides. Families give its terms, such as x*y for a normal
regression, and each term gets a free coefficient. Without families there is a term for each pair
of levels, or for the product of two continuous variables, in each stratum. `pairs` maximises.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import sympy

from symident.algebra.closed_forms import shapes
from symident.data.sample import Sample
from symident.data.table import name_rows
from symident.errors import InputError, UnjustifiedError
from symident.estimate import justification
from symident.estimate.criss_cross import pairs
from symident.estimate.estimates import Estimates
from symident.estimate.functionals import Functional, OddsRatio, Term, evaluate
from symident.estimate.rows import Rows, seen
from symident.estimate.weighted import Weighted
from symident.law.closed_form.joint import ClosedFormLaw
from symident.model.arguments import components
from symident.model.functions import expit, indicator, write
from symident.model.independence import gates
from symident.model.level_values import is_level, label_of
from symident.model.names import listing, quoted
from symident.model.queries import Query, assignments
from symident.model.query_reader import read_query
from symident.model.spec import Spec
from symident.numerics.arrays import Columns, Floats
from symident.numerics.derivatives import Formula
from symident.numerics.jets import Differentiated


class Pairwise(Weighted):
    """The estimator for odds ratios that all compare the same two variables, given the same."""

    method, evidence = "pairwise", "the odds ratio"

    def __init__(self, spec: Spec, queries: Sequence[Query]) -> None:
        super().__init__(spec)
        if spec.has_statements:
            self.notes.append("The pairwise likelihood makes no use of what is known.")
        asked = [_asked(spec, query) for query in queries]
        ratios = [term for each in asked for term in each.terms if isinstance(term, OddsRatio)]
        laws = [query for query, each in zip(queries, asked, strict=True) if not each.terms]
        has_others = len(ratios) < sum(len(each.terms) for each in asked)
        if has_others or not all(query.keyword for query in laws):
            raise UnjustifiedError('it estimates odds ratios only, such as "logOR(X, Y)"')
        kinds = {(spec.ordered(term.contrasts), spec.ordered(term.at)) for term in ratios}
        if len(kinds) > 1:
            raise UnjustifiedError("one fit takes the odds ratios of one pair, given one set")
        self.pair, self.given = kinds.pop() if kinds else _default(spec)
        if not {*self.pair, *self.given} <= set(spec.variables):
            raise UnjustifiedError("it estimates odds ratios between variables only")
        self.strata = tuple(name for name in self.given if spec.nodes[name].levels)
        self.sides = self._sides()
        declared = self._from_families()
        terms = self._unrestricted() if declared is None else declared
        if not terms:
            raise UnjustifiedError(f"the model makes {listing(self.pair)} independent")
        self.terms = [f * g for f, g in terms]
        self._formulas = [(Formula(f, {}), Formula(g, {})) for f, g in terms]
        if laws and not any(spec.nodes[name].dimension for name in self.pair):
            asked = [each for each in asked if each.terms]
            asked += [_asked(spec, read_query(spec, text)) for text in self._usual()]
        self.numbers = {label: expr for each in asked for label, expr in each.numbers.items()}
        is_short = bool(laws) and len(terms) > sum(len(each.numbers) for each in asked)
        self._lists_coefficients = is_short or not all(each.numbers for each in asked)

    def __call__(self, sample: Sample, thorough: bool = False) -> Estimates:
        spec, rows = self.spec, Rows.read(self.spec, sample)
        names = [*self.pair, *self.given]
        rows = rows.take(rows.where(seen(spec, gates(spec, names))))
        if len(rows) < 2:
            raise InputError(f"Fewer than two distinct rows have all of {listing(names)} seen.")
        (f, g), strata = self._factors(rows.values, len(rows)), rows.cells(self.strata)
        fitted = pairs.maximise(pairs.Units.merged(f, g, strata, rows.shares))
        if fitted.diverges:
            raise self._separation(rows, f * g, fitted.open[:, 0])

        def contrast(c: Floats) -> Differentiated:
            free = np.abs(c @ fitted.open) > 1e-6 * (np.abs(c) @ np.abs(fitted.open))
            return np.nan if free.any() else float(c @ fitted.theta), c

        def log_odds_ratio(term: Term) -> Differentiated:
            assert isinstance(term, OddsRatio)
            at, signs = term.corners()
            return contrast(np.multiply(*self._factors(at, 4)) @ signs)

        values = {name: evaluate(x, log_odds_ratio, len(f)) for name, x in self.numbers.items()}
        if self._lists_coefficients:
            for term, c in zip(self.terms, np.eye(len(f)), strict=True):
                values[f"logOR.{write(term)}"] = contrast(c)
        covariance = rows.covariance(fitted.influence)
        return self._delta(values, covariance, "U-statistic sandwich", df=rows.df)

    def _factors(self, values: Columns, size: int) -> Floats:
        """Return f and g, each with a line for each term."""
        factors = np.empty((2, len(self.terms), size))
        for side, k in np.ndindex(factors.shape[:2]):
            factors[side, k] = self._formulas[k][side].value(np.empty(0), values)
        return factors

    def _sides(self) -> tuple[list[str], list[str]]:
        """A covariate with no levels cannot be a stratum, so it joins the side where it may."""
        loose = [name for name in self.given if name not in self.strata]
        (x, y), errors = self.pair, []
        for sides in (([x, *loose], [y]), ([x], [y, *loose])):
            try:
                justification.keeps_odds_ratio(self.spec, *sides, self.strata)
            except UnjustifiedError as error:
                errors.append(error)
            else:
                return sides
        raise errors[0]

    def _from_families(self) -> list[tuple[sympy.Expr, sympy.Expr]] | None:
        """Return the two factors of each term that the families give, if they give them."""
        spec, joint, names = self.spec, ClosedFormLaw(self.spec), {*self.pair, *self.given}
        first, second = (
            {s for n in side for s in components(spec.nodes[n])} for side in self.sides
        )
        alone = min(self.sides, key=len)
        nodes = joint.bearing(alone, names - {*alone})
        linking = [n for n in nodes if not {n, *joint.parents[n]} <= {*alone, *self.strata}]
        finite = all(spec.nodes[name].levels for name in names)
        if any(n not in spec.distributions for n in linking):
            return None
        if any(not {n, *joint.parents[n]} <= names for n in nodes):
            if finite or not linking:
                return None
            others = spec.ordered({p for n in nodes for p in (n, *joint.parents[n])} - names)
            raise UnjustifiedError(f"the families give the odds ratio only given {listing(others)}")
        data = {s for name in names for s in components(spec.nodes[name])}
        terms = []
        for shape in shapes(sympy.Add(*(_log_density(spec, n) for n in linking)), data):
            if shape.free_symbols & first and shape.free_symbols & second:
                f, g = shape.as_independent(*second, as_Add=False)
                if g.free_symbols & first or not shape.free_symbols <= data:
                    if all(spec.nodes[n].levels for n in (*self.sides[0], *self.strata)):
                        return None if finite else self._by_level(linking, second)
                    raise UnjustifiedError(
                        f"the families make the log odds ratio of {listing(self.pair)} nonlinear "
                        "in its parameters"
                    )
                terms.append((f, g))
        return sorted(terms, key=lambda term: sympy.default_sort_key(sympy.Mul(*term)))

    def _by_level(
        self, linking: list[str], second: set[sympy.Expr]
    ) -> list[tuple[sympy.Expr, sympy.Expr]]:
        """With the first side finite, give each function of the second a slope at each level."""
        density = sympy.Add(*(_log_density(self.spec, name) for name in linking))
        functions = sorted(shapes(density, second).keys() - {1}, key=sympy.default_sort_key)
        if any(not g.free_symbols <= second for g in functions):
            raise UnjustifiedError(
                "the families make the log odds ratio nonlinear in its parameters"
            )
        return [
            (s * f, g) for s in self._cells() for f in self._codes(self.pair[0]) for g in functions
        ]

    def _unrestricted(self) -> list[tuple[sympy.Expr, sympy.Expr]]:
        spec = self.spec
        if loose := [n for side in self.sides for n in side if not spec.nodes[n].levels]:
            self.assumptions.append(f"the log odds ratio is linear in {listing(loose)}")
        first, second = ([c for name in side for c in self._codes(name)] for side in self.sides)
        return [(s * f, g) for s in self._cells() for f, g in itertools.product(first, second)]

    def _codes(self, name: str) -> list[sympy.Expr]:
        node = self.spec.nodes[name]
        if len(node.levels) <= 2:
            return [label_of(node)] if node.levels else components(node)
        return [is_level(node, k) for k in range(1, len(node.levels))]

    def _cells(self) -> Iterator[sympy.Expr]:
        for cell in assignments(self.spec, self.strata):
            yield sympy.Mul(*(is_level(self.spec.nodes[n], k) for n, k in cell.items()))

    def _usual(self) -> Iterator[str]:
        """Yield a query for each level against the first, and for each stratum."""
        nodes = [self.spec.nodes[name] for name in sorted(self.pair)]
        contrasts = [
            [self.spec.term(node.name, k) for k in range(1, len(node.levels))]
            if len(node.levels) > 2
            else [quoted(node.name)]
            for node in nodes
        ]
        given = f" | {', '.join(map(quoted, self.given))}" if self.given else ""
        return (f"logOR({x}, {y}{given})" for x, y in itertools.product(*contrasts))

    def _separation(self, rows: Rows, products: Floats, direction: Floats) -> InputError:
        spec, (x, y) = self.spec, self.pair
        start = f"Separation in columns {x} and {y}: the odds ratio is infinite or zero, because"
        if all(spec.nodes[name].levels for name in (x, y, *self.given)):
            for cell in assignments(spec, (*self.strata, x, y)):
                beside = rows.where({name: cell[name] for name in (*self.strata, x)})
                if len(beside) and not len(rows.where(cell)):
                    terms = [spec.term(*item) for item in cell.items()]
                    return InputError(
                        f"{start} no complete unit with {', '.join(terms[:-1])} (see "
                        f"{name_rows(np.sort(rows.numbers[beside]))}) has {terms[-1]}. Use "
                        "--method mle."
                    )
        involved = np.abs(direction @ products) > 1e-6 * np.abs(direction @ products).max()
        return InputError(
            f"{start} no two complete rows are ordered against the trend (see "
            f"{name_rows(np.sort(rows.numbers[involved]))})."
        )


def _asked(spec: Spec, query: Query) -> Functional:
    """An odds ratio of known form may be taken against 0, even where a family leaves 0 out."""
    try:
        return Functional.of(spec, query)
    except InputError:
        return Functional.of(replace(spec, distributions={}), query)


def _default(spec: Spec) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Choose the only two variables, or the only two that can be missing, given the rest."""
    for pair in (spec.variables, spec.ordered(spec.indicator_of)):
        if len(pair) == 2:
            return pair, tuple(name for name in spec.variables if name not in pair)
    raise UnjustifiedError('it needs a query that names two variables, such as "logOR(X, Y | Z)"')


def _log_density(spec: Spec, name: str) -> sympy.Expr:
    """Return a family's log density, in a form that shows which terms hold both sides."""
    law, node = spec.distributions[name], spec.nodes[name]
    symbols = components(node)
    if len(law.points) > 2 and all(isinstance(e, sympy.Piecewise) for _, e in law.powers(symbols)):
        # Odds against the first level leave a softmax's denominator out.
        odds = {k: law.mass(k) / law.mass(0) for (k,) in law.points}
        logs = {k: sympy.expand_log(sympy.log(ratio), force=True) for k, ratio in odds.items()}
        return sympy.Add(*(indicator(sympy.Eq(symbols[0], k)) * logs[k] for k in logs))
    return sympy.Add(*(e * _log(sympy.S(base)) for base, e in law.powers(symbols)))


def _log(expr: sympy.Expr) -> sympy.Expr:
    if isinstance(expr, expit) and expr.args[0].could_extract_minus_sign():
        return expr.args[0] + sympy.log(expit(-expr.args[0]))
    return sympy.expand_log(sympy.log(expr), force=True)
