"""A working regression: the form that an estimator takes for a mean which the model leaves open.

It is the user's family where one is declared. If not, it has a coefficient for each cell of finite
causes, and then assumes nothing; or else it is linear in the causes, on the scale of its link.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import sympy
from scipy import sparse
from sympy.core.function import AppliedUndef

from symident.data.table import name_rows
from symident.errors import InputError
from symident.estimate.rows import Rows, is_saturated, refuse_collinear
from symident.estimate.space import known_values, space
from symident.estimate.stacked import Block, Design, Fitted, Operand, Predictor, Scores, Stack
from symident.estimate.weights import scoring
from symident.law.quadrature.joint import numeric
from symident.model.functions import Phi, complement, expit, logit, symbol
from symident.model.names import listing, quoted
from symident.model.spec import Spec
from symident.numerics.arrays import Bools, Columns, Floats, Ints
from symident.numerics.derivatives import Formula

Link = Literal["expit", "Phi", "exp", "identity"]
"""The function that takes a linear predictor to a mean."""

_MOST_QUADRATIC = 8
_MOST_KEPT = 200_000
"""With more rows than this, a design is made again each time that it is needed."""
_SCALES = {"expit": "the log odds of {} are", "exp": "the log mean of {} is"}
_LINKS: Mapping[type, Link] = {expit: "expit", Phi: "Phi", sympy.exp: "exp"}


class WorkingModel:
    """The mean of something given some `causes`, ready for any rows.

    Parameters
    ----------
    spec : Spec
    subject : str
        What is regressed, in words, as in "the log odds of `subject`".
    causes : sequence of str
    link : {"expit", "exp", "identity"}
    family : sympy.Expr, optional
        The mean as a formula in the causes and the model's parameters.
    centre : mapping of str to float, optional
        If given, a linear model in few columns is quadratic, about these values of them.
    has_cells : bool
        If False, it is linear even in finite causes.

    Attributes
    ----------
    assumptions : list of str
        Its form as a clause. A saturated model has none, nor has a declared one.
    description : str
        A clause that names it, whatever it assumes.
    names : list of str
        The parameters of a declared family, in the order of the coefficients.
    """

    def __init__(
        self,
        spec: Spec,
        subject: str,
        causes: Sequence[str],
        link: Link = "expit",
        family: sympy.Expr | None = None,
        centre: Mapping[str, float] | None = None,
        has_cells: bool = True,
    ) -> None:
        self._centre = centre
        self.spec, self.subject, self.causes, self.link = spec, subject, tuple(causes), link
        self.is_declared = family is not None
        self.is_saturated = family is None and has_cells and is_saturated(spec, causes)
        self.assumptions: list[str] = []
        self.names: list[str] = []
        self._formula: Formula | None = None
        self._spare: sympy.Expr | None = None
        listed = listing(map(quoted, causes), 20)
        if family is not None:
            self.link = _LINKS.get(type(family), link if link == "expit" else "identity")
            index = family if self.link == "identity" else logit(family)
            index = family.args[0] if type(family) in _LINKS else index
            self.names = [name for name in spec.parameters if symbol(name) in index.free_symbols]
            self._formula = Formula(index, {name: k for k, name in enumerate(self.names)})
            self.description = f"{subject} has its declared family"
        elif self.is_saturated:
            where = f"in each cell of {listed}" if causes else "for all"
            self.description = (
                f"{subject} has one {'chance' if link == 'expit' else 'mean'} {where}"
            )
        else:
            scale = _SCALES.get(link, "the mean of {} is").format(subject)
            self.description = f"{scale} linear in {listed}"
            self.assumptions.append(self.description)

    @classmethod
    def of_node(
        cls,
        spec: Spec,
        name: str,
        causes: Sequence[str],
        at: Mapping[str, int] | None = None,
        level: int | None = None,
        *,
        subject: str = "",
        against: int | None = None,
    ) -> "WorkingModel":
        """Return the model for a node's mean, or for its chance of one `level`.

        The node's family serves if its parents are just the `causes` and the nodes held `at` a
        level. A variable that those hide may be left out. With a level to be `against`, the
        chance is among the units at one of the two, and the family must have logits.
        """
        node, law, at = spec.nodes[name], spec.distributions.get(name), at or {}
        hidden = {v for r in at if at[r] != spec.nodes[r].seen for v in spec.nodes[r].indicates}
        hidden.intersection_update(node.copies)
        family = spare = None
        if law and {*causes} <= set(node.parents) <= {*causes, *at, *hidden}:
            if level is None:
                family = law.mean[0]
            elif against is not None and law.logits:
                logits = sympy.S.Zero, *law.logits
                family = expit(logits[level] - logits[against])
            elif law.chance is None or law.kind:
                family = law.mass(level)
            else:
                family = law.chance if level else complement(law.chance)
            held = {**known_values(spec)[0], **at, **dict.fromkeys(hidden, 0)}
            family = family.xreplace({symbol(key): sympy.S(x) for key, x in held.items()})
            # Cells hold any family on finite causes, and need no search within its limits.
            is_plain = type(family) in _LINKS or family.is_number or level is None
            if family.has(AppliedUndef):
                family = None
            elif not is_plain and is_saturated(spec, causes):
                family, spare = None, family
        is_event = level is not None and node.role != "indicator"
        subject = subject or (spec.term(name, level or 0) if is_event else quoted(name))
        model = cls(spec, subject, causes, "identity" if level is None else "expit", family)
        model._spare = spare
        return model

    def without_cells(self) -> "WorkingModel":
        """Return the family that a saturated model holds, if any, or else its main effects."""
        return WorkingModel(
            self.spec, self.subject, self.causes, self.link, self._spare, has_cells=False
        )

    def fit(self, stack: Stack, outcome: Operand, weights: Operand = 1.0) -> "WorkingFit":
        """Solve the weighted score equations, and add them to the stack.

        A row with no weight takes no part, and may lack the causes. The outcome of a chance may be
        a share between 0 and 1.
        """
        weights = Fitted.of(weights)
        return self.fit_totals(
            stack, weights * Fitted.of(outcome).where(weights.value != 0), weights
        )

    def fit_totals(self, stack: Stack, totals: Fitted, weights: Fitted) -> "WorkingFit":
        """Do as `fit` does, given each row's outcome times its weight."""
        rows = stack.rows
        used = np.broadcast_to((weights.value != 0) | (totals.value != 0), len(rows))
        used = used & (rows.shares != 0)
        sums, mass = ((rows.shares * each.value)[used] for each in (totals, weights))
        if not mass.any():
            raise InputError(f"No row is left from which to fit {self.subject}.")
        solve = self._in_cells if self.is_saturated else self._by_scoring
        top = solve(rows, used, sums, mass)
        separated = np.zeros(len(rows), bool)
        separated[used] = top.separated
        block = Block(top.coefficients, is_regular=top.is_regular)
        fit = WorkingFit(self, rows, block, top.open, used, separated)
        residual = totals - weights * fit.mean()
        if self.link == "Phi":
            residual *= _spread(top.factor, used)
        stack.add(fit.block, Scores(fit.predictor, residual))
        return fit

    def _in_cells(self, rows: Rows, used: Bools, sums: Floats, mass: Floats) -> scoring.Maximum:
        cells, count = self.cells(rows, used), self._cell_count
        sizes = np.bincount(cells, mass, count)
        means = np.bincount(cells, sums, count) / np.where(sizes, sizes, 1)
        is_certain = (np.abs(means - 0.5) > 0.5 - 1e-12) & (self.link == "expit")
        return scoring.Maximum(means, np.eye(count)[sizes == 0], is_certain[cells], np.ones(1))

    def _by_scoring(self, rows: Rows, used: Bools, sums: Floats, mass: Floats) -> scoring.Maximum:
        index, start = self._index(self.columns(rows, used), len(sums)), self._start(rows.values)
        top = scoring.solve(index, self.link, sums, mass, start)
        if not self._centre and not (top and top.is_regular):
            refuse_collinear(self.subject, index(start)[1])
        if top is None:
            raise InputError(
                f"The {'family' if self.is_declared else 'regression'} of {self.subject} could "
                "not be fitted: its formula overflows at these data, or has no maximum. "
                f"Rescale {listing(self.causes)}, or simplify the formula."
            )
        return top

    def columns(
        self, rows: Rows, where: Bools, at: Mapping[str, float] | None = None
    ) -> dict[str, Floats]:
        """Return the causes in some rows, with any that are held `at` a value."""
        names = (column for name in self.causes for column in self.spec.nodes[name].components)
        return {name: rows.values[name][where] for name in names} | _constants(at, int(where.sum()))

    def design(self, rows: Rows, where: Bools, at: Mapping[str, float] | None = None) -> Design:
        """Return the design of a model that is not declared, with zeros outside some rows."""
        if self.is_saturated:
            return self.index(np.zeros(self._cell_count), self.columns(rows, where, at), where)[1]
        design = self._main_effects({**rows.values, **_constants(at, len(rows))})
        design[:, ~where] = 0
        return design

    def cells(self, rows: Rows, where: Bools) -> Ints:
        """Return the number of a saturated model's cell in each of some rows."""
        return self._cells(self.columns(rows, where), int(where.sum()))

    def index(self, coefficients: Floats, values: Columns, where: Bools) -> tuple[Floats, Design]:
        """Return the predictor and its gradient in every row, from the causes in some rows."""
        size = int(where.sum())
        if self.is_saturated:
            places = self._cells(values, size), np.flatnonzero(where)
            cells = sparse.csr_array((np.ones(size), places), (self._cell_count, len(where)))
            return coefficients @ cells, cells
        predictor, design = self._index(values, size)(coefficients)
        return _spread(predictor, where), _spread(design, where)

    def _index(self, values: Columns, count: int) -> scoring.Index:
        if self._formula is None:
            design = self._main_effects(values)
            return lambda coefficients: (coefficients @ design, design)
        bound = self._formula.on(values)
        fixed = bound.at(np.zeros(len(self.names))).scores(count) if self.is_linear else None

        def index(coefficients: Floats) -> tuple[Floats, Floats]:
            here = bound.at(coefficients)
            gradient = here.scores(count) if fixed is None else fixed
            return np.broadcast_to(here.value, count), gradient

        return index

    def _main_effects(self, values: Columns) -> Floats:
        lines: list[Floats | Bools] = []
        for node in (self.spec.nodes[name] for name in self.causes):
            if node.levels and (self._centre or not node.is_number):
                lines += [values[node.name] == k for k in range(1, len(node.levels))]
            else:
                centre = self._centre
                lines += [values[x] - centre[x] if centre else values[x] for x in node.components]
        if self._centre and len(lines) <= _MOST_QUADRATIC:
            lines += [a * b for a, b in itertools.combinations_with_replacement(lines, 2)]
        return np.array([np.ones(len(values[next(iter(values))])), *lines], float)

    @property
    def is_linear(self) -> bool:
        return self._formula is None or self._formula.is_linear

    def _start(self, values: Columns) -> Floats:
        if self._formula is None:
            return np.zeros(len(self._main_effects({name: x[:1] for name, x in values.items()})))
        if self.is_linear:
            return np.zeros(len(self.names))
        model = numeric(self.spec)
        whole = space(model, known_values(self.spec)[0])
        theta = whole.theta(whole.draw(np.random.default_rng(0)))[0]
        return theta[[model.index[name] for name in self.names]]

    @property
    def _cell_count(self) -> int:
        return math.prod(map(self.spec.level_count, self.causes))

    def _cells(self, values: Columns, size: int) -> Ints:
        cells = np.zeros(size, np.intp)
        for name in self.causes:
            cells = cells * self.spec.level_count(name) + values[name].astype(np.intp)
        return cells


@dataclass(frozen=True, eq=False)
class WorkingFit:
    """A working regression, fitted to some rows."""

    model: WorkingModel
    rows: Rows
    block: Block
    open: Floats
    """A line for each direction in which those rows leave the coefficients free."""
    used: Bools
    """The rows that it was fitted on."""
    separated: Bools
    """Those of them whose outcome it predicts with certainty."""

    @property
    def predictor(self) -> Predictor:
        """Its gradient is the design, with zeros in the rows that were not used."""
        predictor: Predictor = next(iter(self._own_predictor.jet.gradient))
        return predictor

    def mean(self, where: Bools | None = None, at: Mapping[str, float] | None = None) -> Fitted:
        """Return the fitted mean in some rows, by default those used, and 0 in the others.

        Parameters
        ----------
        where : Bools, optional
        at : mapping of str to float, optional
            Values that some causes take in place of their own. A level is given by its position.

        Raises
        ------
        InputError
            If the rows that were used say nothing of the mean in one of these.
        """
        where = self.used if where is None else where
        return self._linked(self._predictor(where, at or {})).where(where)

    def at(self, values: Columns) -> Floats:
        """Return the fitted mean at any values of the causes, with no derivatives."""
        every = np.ones(len(next(iter(values.values()))), bool)
        index = self.model.index(self.block.coefficients, values, every)[0]
        return self._linked(Fitted.of(index)).value

    def odds(self, where: Bools) -> Fitted:
        """Return the odds of a fitted chance in some rows, and 0 in the others."""
        if self.model.link == "expit" and not self.model.is_saturated:
            return self._predictor(where, {}).apply("exp").where(where)
        chance = self.mean(where)
        return chance / (1 - chance)

    def _linked(self, index: Fitted) -> Fitted:
        """A saturated model's coefficients are the means themselves."""
        is_direct = self.model.is_saturated or self.model.link == "identity"
        return index if is_direct else index.apply(self.model.link)

    def _index(self, where: Bools, at: Mapping[str, float]) -> tuple[Floats, Design]:
        model, coefficients = self.model, self.block.coefficients
        if model.is_declared:
            return model.index(coefficients, model.columns(self.rows, where, at), where)
        design = model.design(self.rows, where, at)
        return coefficients @ design, design

    @cached_property
    def _own_predictor(self) -> Fitted:
        return self._new_predictor(self.used, {})

    def _predictor(self, where: Bools, at: Mapping[str, float]) -> Fitted:
        if not at and not (where & ~self.used).any():
            return self._own_predictor
        return self._new_predictor(where, at)

    def _new_predictor(self, where: Bools, at: Mapping[str, float]) -> Fitted:
        index, design = self._index(where, at)
        if len(self.open) and (at or where is not self.used):
            sizes = np.abs(self.open) @ abs(design)  # In a row at the centre, these are near 0.
            lost = (np.abs(self.open @ design) > 1e-6 * (sizes + sizes.mean(1)[:, None])).any(0)
            if lost.any():
                raise InputError(
                    f"No row from which {self.model.subject} is fitted is like "
                    f"{name_rows(np.sort(self.rows.numbers[lost]))} in "
                    f"{listing(self.model.causes)}{self._held(at)}, so no unit can stand for those."
                )
        if where.size > _MOST_KEPT:
            return self.block.value(index, lambda: self._index(where, at)[1])
        return self.block.value(index, design)

    def _held(self, at: Mapping[str, float]) -> str:
        spec = self.model.spec
        terms = [
            spec.term(name, int(x)) if spec.level_count(name) else f"{quoted(name)}={x:g}"
            for name, x in at.items()
        ]
        return f", with {listing(terms)}" if terms else ""


def extrapolated(spec: Spec, rows: Rows, at: Mapping[str, float], used: Bools) -> Iterator[str]:
    """Yield a note for each cause that is held outside its values in the rows that were used."""
    for name, x in at.items():
        column = rows.values[name][used]
        if not spec.nodes[name].levels and not column.min() <= x <= column.max():
            yield (
                f"{name}={x:g} is outside the values that were used, {column.min():.4g} to "
                f"{column.max():.4g}, so the regression is extrapolated."
            )


def passed_over(spec: Spec, names: Iterable[str], clauses: Sequence[str] = ()) -> list[str]:
    """Return a note that some nodes' families, if any, are unused, and what is used instead."""
    declared = [quoted(name) for name in names if name in spec.distributions]
    if not declared:
        return []
    instead = f" It gives way to a model in which {', and '.join(clauses)}." if clauses else ""
    return [f"The family of {listing(declared)} plays no part in this.{instead}"]


def _constants(at: Mapping[str, float] | None, size: int) -> dict[str, Floats]:
    return {name: np.full(size, float(x)) for name, x in (at or {}).items()}


def _spread(values: Floats, where: Bools) -> Floats:
    """Return an array with a column for every row, from one for some rows."""
    if values.shape[-1] == len(where):
        return values
    whole = np.zeros((*values.shape[:-1], len(where)))
    whole[..., where] = values
    return whole
