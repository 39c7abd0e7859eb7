"""A model for the chance of being seen that depends on what is hidden, and its instruments.

It is the declared family, with a spline or a table for each unknown function. With no family it
has a coefficient for each cell of finite causes, or else its log odds are linear.
"""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import sympy
from sympy.core.function import AppliedUndef

from symident.budget import rewrite
from symident.data.table import name_rows
from symident.errors import InputError, UnjustifiedError
from symident.estimate.calibration.gmm import whitening
from symident.estimate.rows import Rows, is_saturated
from symident.estimate.stacked import Block, Fitted
from symident.estimate.weights import bases
from symident.model import predictors, symbolic
from symident.model.declarations import read_interval
from symident.model.expressions import Expr, Names, Parameter, interpret, leaves
from symident.model.functions import Phi, expit, symbol
from symident.model.names import listing, quoted
from symident.model.predictors import ETA, nodes_of
from symident.model.query_reader import read_knowledge
from symident.model.spec import Spec
from symident.numerics.arrays import Bools, Floats
from symident.numerics.derivatives import Formula

_LOGISTIC = sympy.exp(-ETA)
_ODDS = {
    expit(ETA): _LOGISTIC,
    1 - expit(ETA): sympy.exp(ETA),
    Phi(ETA): Phi(-ETA) / Phi(ETA),
    1 - Phi(ETA): Phi(ETA) / Phi(-ETA),
    1 - sympy.exp(-sympy.exp(ETA)): 1 / (sympy.exp(sympy.exp(ETA)) - 1),
    sympy.exp(-sympy.exp(ETA)): sympy.exp(sympy.exp(ETA)) - 1,
}
"""From each link to the odds against being seen."""
_MOST_CELLS, _PER_CELL = 32, 100
"""Every cell of a small margin is an instrument, if it has this many units on average."""


class Term(NamedTuple):
    """An unknown function of some nodes: a table in the finite ones, and a line or a spline."""

    nodes: Names
    is_curved: bool = False
    factors: tuple[sympy.Expr, ...] = (sympy.S.One,)
    """What multiplies it in each predictor."""


class Selection:
    """Some predictors that share their coefficients: the named `parameters`, and then the `terms`.

    Each is a log odds of being seen, unless `odds` is another function of it.
    """

    def __init__(
        self,
        spec: Spec,
        formulas: Sequence[sympy.Expr],
        terms: Sequence[Term] = (),
        assumptions: Sequence[str] = (),
        odds: sympy.Expr = _LOGISTIC,
        description: str = "",
    ) -> None:
        self.spec, self.terms, self.assumptions = spec, terms, list(assumptions)
        self.description, self.is_declared = description, False
        whole = sympy.Tuple(*formulas)
        self.parameters = [name for name in spec.parameters if whole.has(symbol(name))]
        places = {name: k for k, name in enumerate(self.parameters)}
        self.formulas = [Formula(each, places) for each in formulas]
        self.odds = Formula(odds.xreplace({ETA: symbol("x") + symbol("shift")}), {"shift": 0})
        slopes = ([each.diff(symbol(name)) for each in formulas] for name in self.parameters)
        self.uses = [nodes_of(spec, sympy.Tuple(*each)) for each in slopes]
        """The nodes that each parameter's slope depends on."""
        factors = sympy.Tuple(whole, *(factor for term in terms for factor in term.factors))
        self.causes = spec.ordered(nodes_of(spec, factors).union(*(x.nodes for x in terms)))

    @classmethod
    def working(cls, spec: Spec, subject: str, causes: Names) -> "Selection":
        if is_saturated(spec, causes):
            cells = f" in each cell of {listing(map(quoted, causes), 20)}" if causes else ""
            clause = f"{subject} has one chance{cells}"
            return cls(spec, [sympy.S.Zero], [Term(causes)], description=clause)
        clause = f"the log odds of {subject} are linear in {listing(map(quoted, causes), 20)}"
        return cls(
            spec, [sympy.S.Zero], [Term((name,)) for name in causes], [clause], description=clause
        )

    @classmethod
    def of_node(cls, spec: Spec, name: str, level: int) -> "Selection":
        """Return the model for a node's chance of a level, where its indicators say "seen"."""
        predictor = predictors.of_response(spec, name, ())
        odds = _ODDS.get(predictor.chance_of(level)) if predictor else None
        if predictor and odds is not None:
            return cls.declared(
                spec, quoted(name), [sympy.Add(predictor.index, *predictor.free)], odds
            )
        if name in spec.distributions:
            raise UnjustifiedError(f"the link of {name} is not expit, Phi or the log-log")
        causes = (x for x in spec.nodes[name].parents if x not in spec.indicators)
        return cls.working(spec, quoted(name), tuple(causes))

    @classmethod
    def declared(
        cls, spec: Spec, subject: str, formulas: Sequence[sympy.Expr], odds: sympy.Expr = _LOGISTIC
    ) -> "Selection":
        """Take the unknown functions out of some formulas, and put in the known parameters."""
        values = known_parameters(spec)
        formulas = [rewrite.expand_mul(each.xreplace(values)) for each in formulas]
        calls = sorted(sympy.Tuple(*formulas).atoms(AppliedUndef), key=str)
        terms, assumptions = [], []
        for call in calls:
            factors = tuple(each.diff(call) for each in formulas)
            symbols = sympy.Tuple(call, *factors).free_symbols
            has_unknown = any(x.name in spec.parameters for x in symbols)
            if has_unknown or sympy.Tuple(*factors).has(AppliedUndef):
                raise UnjustifiedError(f"{call.name} is not a term of a linear predictor")
            nodes = spec.ordered(nodes_of(spec, call))
            terms.append(Term(nodes, True, factors))
            if not is_saturated(spec, nodes):
                assumptions.append(spline_clause(spec, call.name, nodes))
        rest = [each.xreplace(dict.fromkeys(calls, sympy.S.Zero)) for each in formulas]
        model = cls(spec, rest, terms, assumptions, odds, f"{subject} has its declared family")
        model.is_declared = True
        return model

    def out_of_range(self, coefficients: Floats) -> Iterator[str]:
        for name, value in zip(self.parameters, coefficients.tolist(), strict=False):
            text = self.spec.intervals.get(name)
            low, high = read_interval(name, text or "(-inf, inf)")
            if not low < value < high:
                yield f"The equations put {name} outside its declared range, {text}."


class SelectionOn:
    """A selection model on some rows. It has a value wherever its causes are seen."""

    def __init__(self, model: Selection, rows: Rows) -> None:
        self.model, self.spec, self.rows = model, model.spec, rows
        self.is_seen = bases.are_seen(self.spec, rows, model.causes)
        self._formulas = [each.on(rows.values) for each in model.formulas]
        self.uses, parts = list(model.uses), [np.zeros((len(model.formulas), 0, len(rows)))]
        for term in model.terms:
            lines = bases.basis(
                self.spec, rows, term.nodes, bases.curvature(rows) ** term.is_curved
            )
            factors = [Formula(each, {}).value(np.empty(0), rows.values) for each in term.factors]
            parts.append(np.nan_to_num([lines * factor for factor in factors]))
            self.uses += [nodes_of(self.spec, sympy.Tuple(*term.factors)) | {*term.nodes}] * len(
                lines
            )
        self._terms = np.concatenate(parts, axis=1)
        is_linear = all(each.is_linear for each in model.formulas)
        self._start = np.zeros(len(self.uses))
        if not is_linear:  # At 0, a product of parameters has no slope.
            self._start[: len(model.parameters)] = np.linspace(0.1, 0.2, len(model.parameters))
        self.designs = [self._design(k, self._start) for k in range(len(model.formulas))]
        self._is_linear = is_linear
        self._offsets = [each.at(self._start).value for each in self._formulas]

    def start_among(self, seen: Bools) -> tuple[Floats, Floats]:
        """Return the `start` and the `gradients` of a `gmm.System` on the units that are seen.

        The start takes up what it can of the known terms, which may be far from 0.
        """
        shares = self.rows.shares[seen]
        roots = np.sqrt(shares / shares.sum() / len(self.designs))
        gradients = np.hstack([each[:, seen] * roots for each in self.designs])
        if not self._is_linear:
            return self._start, gradients
        offsets = np.hstack([np.broadcast_to(x, len(seen))[seen] * roots for x in self._offsets])
        axes = whitening(gradients @ gradients.T)
        return -axes.T @ axes @ (gradients @ np.nan_to_num(offsets)), gradients

    def odds(self, block: Block, where: Bools, k: int = 0) -> Fitted:
        """Return the odds against being seen in some rows, and 0 in the others."""
        theta = block.coefficients
        if self._is_linear:
            design = self.designs[k]
            index = self._offsets[k] + theta @ design
        else:
            design, free = self._design(k, theta), theta[len(self.model.parameters) :]
            index = self._formulas[k].at(theta).value + free @ self._terms[k]
        here = self.model.odds.on({"x": np.where(where, index, 0)}).at(np.zeros(1))
        change: Fitted = block.value(np.zeros(1), design) * here.scores(len(where))[0]
        return (change + here.value).where(where)

    def instruments(
        self, margin: Names, others: Collection[Names] = (), rich: bool = False
    ) -> Floats:
        """Return functions of a margin: the model's own terms, and a stand-in for each hidden one.

        A term within one of the `others` needs none. The stand-ins are functions of the margin's
        shadows, or if there are none and they must be `rich`, of all its nodes.
        """
        spec, rows = self.spec, self.rows
        cells = math.prod(map(spec.level_count, margin))
        if 0 < cells <= min(rows.total / _PER_CELL, _MOST_CELLS):
            return bases.basis(spec, rows, margin)
        own = [k for k, used in enumerate(self.uses) if used.issubset(margin)]
        lines = [np.ones((1, len(rows))), *(each[own] for each in self.designs)]
        shadows = [name for name in margin if name not in self.model.causes]
        hidden: dict[Names, list[int]] = {}
        for k, used in enumerate(self.uses):
            if (shadows or rich) and not any(map(used.issubset, [margin, *others])):
                strata = spec.ordered(used.intersection(margin)) if shadows else ()
                hidden.setdefault(strata, []).append(k)
        for strata, places in hidden.items():
            within = bases.basis(spec, rows, strata)
            terms = np.vstack([within, np.sum(self.designs, axis=0)[places]])[:, self.is_seen]
            each = len(whitening(terms @ terms.T)) / len(within) - 1
            degree = max(math.ceil(each), 1) + (not strata) + (not shadows)
            stand_ins = bases.basis(spec, rows, shadows or margin, degree, ranked=True)
            lines.append(bases.products(within, stand_ins))
        if rich:
            lines += [bases.basis(spec, rows, [x]) for x in margin if x in self.model.causes]
        return np.vstack(lines)

    def refuse_unmatched(self, margin: Names, seen: Bools, among: Bools, names: Names) -> None:
        """Refuse the rows of a cell that has a coefficient of its own, and no unit that is seen."""
        lines = np.sum(self.designs, axis=0)[[used.issubset(margin) for used in self.uses]]
        cells = lines[((lines == 0) | (lines == 1)).all(axis=1)]
        for term in self.model.terms:
            strata = [x for x in term.nodes if x in margin and self.spec.level_count(x)]
            cells = np.vstack([cells, bases.basis(self.spec, self.rows, strata)])
        lost = cells[~cells[:, seen].any(axis=1)].any(axis=0) & among
        if lost.any():
            raise InputError(
                f"No unit that {listing(names)} shows is like "
                f"{name_rows(np.sort(self.rows.numbers[lost]))}, so none can stand for those."
            )

    def _design(self, k: int, theta: Floats) -> Floats:
        slopes = np.zeros((len(self.model.parameters), len(self.rows)))
        here = self._formulas[k].at(theta)
        slopes[here.parameters] = here.scores(len(self.rows))
        return np.vstack([np.nan_to_num(slopes), self._terms[k]])


def spline_clause(spec: Spec, subject: str, nodes: Names) -> str:
    parts = [f"a cubic spline in {quoted(name)}" for name in nodes if not spec.level_count(name)]
    parts += [f"a term for {quoted(name)}" for name in nodes if spec.level_count(name)]
    return f"{subject} is {' plus '.join(parts)}"


def known_parameters(spec: Spec) -> Mapping[sympy.Symbol, sympy.Expr]:
    """Return the value of each parameter that a linear equation gives by itself."""

    def leaf(x: Expr) -> sympy.Expr:
        return symbol(x.name) if isinstance(x, Parameter) else symbolic.as_sympy(x)

    values = {}
    for _, gap in read_knowledge(spec).equations:
        unknown = {x for x in leaves(gap) if not isinstance(x, Fraction)}
        if len(unknown) == 1 and isinstance(name := unknown.pop(), Parameter):
            line, x = interpret(gap, leaf, symbolic.apply), symbol(name.name)
            if line.diff(x).is_number and line.diff(x) != 0:
                values[x] = -line.xreplace({x: sympy.S.Zero}) / line.diff(x)
    return values
