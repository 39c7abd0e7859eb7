"""Write questions about one model as numbers and constraints on its tables, or say why not."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from symident.bounds import latents
from symident.bounds.constraints import Constraints, in_spares
from symident.errors import InputError
from symident.model import expressions as ex
from symident.model.expressions import Expr, Mediated, Parameter
from symident.model.names import listing
from symident.model.queries import law_cells
from symident.model.question import Question
from symident.model.spec import Spec
from symident.model.tables import Layout

_GRID = 'Use `fit --grid "g=-2,0,2"` to vary a parameter that is not identified.'


class NotFiniteError(InputError):
    """A model that tables and equations cannot express."""


class InTables(NamedTuple):
    """A model with no family and no free parameter, and what is asked of it."""

    spec: Spec
    constraints: Constraints
    numbers: list[list[tuple[str, Expr]]]
    """The labelled cells of each query."""

    @property
    def expressions(self) -> list[Expr]:
        return [expr for cells in self.numbers for _, expr in cells]


def in_tables(questions: Sequence[Question]) -> InTables:
    """Restate questions that share a model. Only its latents may be left without levels."""
    restated = [_without_families(question) for question in questions]
    spec = restated[0][0].spec
    constraints, free = _constraints(*restated[0]), in_spares(spec)
    numbers = [[(label, free(expr)) for label, expr in _cells(each)] for each, _ in restated]
    for label, expr in (cell for cells in numbers for cell in cells):
        _refuse_unwritable(spec, label, expr)
    return InTables(spec, constraints, numbers)


def _without_families(question: Question) -> tuple[Question, Collection[str]]:
    """Return the question about tables that have just the model's laws, or say why none do.

    With it come those of its known statements that cut out the families.
    """
    spec = question.spec
    if names := [name for name in spec.distributions if not spec.nodes[name].levels]:
        raise NotFiniteError(
            f"Bounds need a categorical model, and {listing(names)} "
            f"{'has' if len(names) == 1 else 'have'} a family with no short list of levels. "
            f"Declare {names[0]} as continuous, and give its limits with --range. {_GRID}"
        )
    if names := [name for name in spec.undeclared if name not in spec.latents]:
        raise NotFiniteError(
            f"Bounds need levels or limits, and {names[0]} is continuous, or the data show no "
            "short list of its levels. Give the least and the greatest value that it can take, as "
            f'in --range "{names[0]}=0,100" (range= in Python), or list its levels under '
            "[variables]."
        )
    if not spec.distributions:
        return question, ()
    from symident.law.tensor import finite_families  # It loads sympy.

    restated = finite_families.as_tables(question)
    if restated and restated.is_exact:
        return restated.question, restated.equations
    if free := finite_families.with_free_parameters(question):
        return free, ()
    raise NotFiniteError(
        f"Bounds work on tables, and {question.query.text} under the families of "
        f"{listing(spec.distributions)} cannot be written exactly in them. That needs levels for "
        f"their parents, no unknown function, and at most {finite_families.MAX_ENTRIES} entries. "
        f"{_GRID}"
    )


def _constraints(question: Question, of_families: Collection[str]) -> Constraints:
    spec, knowledge = question.spec, question.knowledge
    if knowledge.quantities:
        raise InputError(
            f"Bounds need the value of the known quantity {knowledge.quantities[0].text}. Write an "
            "equation for each number that is known, such as P(Y=1) = 0.4."
        )
    for restriction in (*knowledge.outlines, *knowledge.unlisted):
        if names := [name for name in restriction.nodes if name in spec.undeclared]:
            raise NotFiniteError(_needs_levels(restriction.text, names[0]))
        raise NotFiniteError(
            f"Bounds take {restriction.text} as an equation for each cell, and it has too many."
        )
    excesses = [(inequality.text, inequality.excess) for inequality in knowledge.inequalities]
    for text, expr in (*knowledge.equations, *excesses):
        _refuse_unwritable(spec, text, expr)
    free, equations = in_spares(spec), knowledge.equations
    return Constraints(
        [free(difference) for text, difference in equations if text not in of_families],
        [free(difference) for text, difference in equations if text in of_families],
        [free(excess) for _, excess in excesses],
        len(spec.free_parameters),
        knowledge.restrictions,
    )


def _cells(question: Question) -> list[tuple[str, Expr]]:
    spec, query = question.spec, question.query
    if names := [name for name in query.law if name in spec.undeclared]:
        raise InputError(_needs_levels(query.text, names[0]))
    if query.keyword == "parameters":
        if spec.free_parameters:
            return [(name, Parameter(name)) for name in spec.free_parameters]
        return [cell for name in Layout(spec).names for cell in question.asking(name).query.cells]
    return list(query.cells or law_cells(spec, query.law))


def _refuse_unwritable(spec: Spec, text: str, expr: Expr) -> None:
    for leaf in ex.leaves(expr):
        if isinstance(leaf, Mediated) and leaf.covariates is None:
            raise InputError(
                f"The mediation formula does not apply: no covariates that {leaf.treatment} leaves "
                f"alone remove the confounding among {leaf.treatment}, {leaf.mediator} and "
                f"{leaf.outcome}. So the tables do not define a natural effect to bound."
            )
    if names := [name for name in latents.named_in(spec, expr) if name in spec.undeclared]:
        raise InputError(_needs_levels(text, names[0]))


def _needs_levels(text: str, latent: str) -> str:
    return f"{text} needs the levels of the latent {latent}. Declare them under [variables]."
