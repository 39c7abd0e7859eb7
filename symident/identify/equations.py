"""A model's observed law and its Jacobian, written out in sympy."""

from typing import TYPE_CHECKING

import numpy as np

from symident.errors import InputError
from symident.identify.finite import engines as tables
from symident.identify.finite.rank import independent_cells
from symident.identify.planner import exact_arithmetic
from symident.model.constructs import require, used
from symident.model.question import Question
from symident.model.spec import Spec
from symident.model.tables import Layout
from symident.results import Jacobian

if TYPE_CHECKING:
    import sympy


def jacobian(question: Question) -> Jacobian:
    """Return the equations of a question's evidence, with their derivatives."""
    if question.has_tables_only and (question.constructs or question.knowledge.restrictions):
        from symident.identify.finite import jacobian as in_tables

        require(question.constructs, tables.UNDERSTOOD, "`jacobian`")
        with exact_arithmetic():
            return in_tables.jacobian(question)
    _require_levels(question.spec)
    if question.needs_densities or question.spec.has_statements:
        from symident.identify.parametric import engines, jacobian, system

        require(question.constructs, engines.UNDERSTOOD, "`jacobian`")
        with exact_arithmetic():
            return jacobian.jacobian(system.system_of(question, np.random.default_rng(0)))
    from symident.law.tensor import symbolic

    layout = Layout(question.spec)
    symbolic.refuse_if_large(layout)
    return symbolic.jacobian(layout, independent_cells(layout))


def observed_law(spec: Spec) -> "dict[str, sympy.Expr]":
    """Return each observed cell's probability, or each pattern's density."""
    if spec.distributions or spec.undeclared:
        _require_levels(spec)
        if spec.samples:
            raise InputError(
                "With families, each sample's density is written out by `jacobian` and `prove`, "
                "and there is no one observed law."
            )
        from symident.law.closed_form import joint, patterns

        return patterns.observed_law(joint.ClosedFormLaw(spec, mechanisms=False))
    from symident.law.tensor import symbolic

    return symbolic.observed_law(Layout(spec))


def _require_levels(spec: Spec) -> None:
    """Ask for the levels that a model with no family lacks, if only its tables could be written."""
    if used(spec) and not spec.distributions:
        Layout(spec)
