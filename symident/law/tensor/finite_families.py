"""A question about finite families, restated for tables and the equations that cut them out."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import TYPE_CHECKING

from symident.errors import InputError, UnsettledError
from symident.model import expressions
from symident.model.expressions import Expr, Parameter
from symident.model.queries import Query
from symident.model.query_reader import read_query
from symident.model.question import Question
from symident.model.spec import Spec

if TYPE_CHECKING:
    from symident.law.tensor.family_tables import FamilyTables


@dataclass(frozen=True)
class Restatement:
    """The same question, about a model with no families.

    Attributes
    ----------
    question : Question
        Its known equations include those that cut the families out of the tables. A query that
        names parameters keeps its text and labels, but its cells are in the tables, so that text
        cannot be read again on this model.
    is_exact : bool
        Whether the two models have the same laws. If not, ranges of parameters make the user's
        model an open part of this one: what holds at almost every law here holds there too, but
        a second law may lie outside it, and bounds may be too wide.
    definitions : tuple of str
        If the query names parameters, each of its cells as an equation in the entries.
    families : FamilyTables or None
        The way back to the parameters; None if there were no families.
    """

    question: Question
    is_exact: bool = True
    definitions: tuple[str, ...] = ()
    families: "FamilyTables | None" = field(default=None, repr=False)

    @property
    def holds_everywhere(self) -> bool:
        """Whether every law of the user's model is one of this, and not just almost every law."""
        return self.families is None or self.families.holds_everywhere

    def parameters_at(self, entries: Mapping[str, Fraction]) -> dict[str, str] | None:
        """Return the user's parameters, written exactly, at a law given by its named entries.

        The entries of tables with no family are parameters too. Return None if a value has no
        exact form. The values may lie outside their ranges unless `is_exact`.
        """
        if self.families is None:
            return {name: str(value) for name, value in entries.items()}
        return self.families.parameters_at(entries)


def as_tables(question: Question, generically: bool = False) -> Restatement | None:
    """Restate a question for the engines that work on tables.

    Parameters
    ----------
    question : Question
        Every node with a family, and each of its parents, must have levels.
    generically : bool
        Whether to accept a restatement that fails on a set of laws of measure zero. Any family
        that can be solved for one parameter at a time then has one.

    Returns
    -------
    Restatement or None
        None unless the tables can say exactly the same: the families must be linear in their
        parameters on some scale, with no entry 0 or 1, and the tables must determine whatever the
        query and the known statements say of parameters.

    Examples
    --------
    With ``R_Y = "Bernoulli(~ Z + Y)"``, the table of R_Y gets one equation, that Y has the same
    odds ratio at each Z, and the query ``R_Y.Y`` becomes the logarithm of that ratio.
    """
    spec = question.spec
    if question.using or not all(_is_finite(spec, name) for name in spec.distributions):
        return None
    if not spec.distributions:
        return Restatement(question)
    from symident.law.tensor.family_tables import FamilyTables

    try:
        # A known equation could put every law into that set of measure zero.
        families = FamilyTables(spec, generically and not question.knowledge.equations)
        known = (*_known(question, families), *families.equations)
        tables = replace(spec.without_families(), known=known, values={})
        restated = Question.read(tables, "target")
        cells = _cells_with_parameters(spec, question.query)
        written = {label: families.write(expr) for label, expr in cells}
        if written:
            restated = replace(restated, query=_in_tables(question.query, written, tables))
        else:
            restated = restated.asking(question.query.text)
    except (UnsettledError, InputError):
        return None
    definitions = tuple(f"{label} = {text}" for label, text in written.items())
    return Restatement(restated, families.is_exact, definitions, families)


def names_parameters(question: Question) -> bool:
    """Say whether the query, or anything that is known, names a family's parameter."""
    queries = (question.query, *question.statements.values())
    return any(_cells_with_parameters(question.spec, query) for query in queries)


def _is_finite(spec: Spec, name: str) -> bool:
    node = spec.nodes[name]
    positions = [(k,) for k in range(len(node.levels))]
    has_levels = all(spec.nodes[other].levels for other in (name, *node.parents))
    return has_levels and list(spec.distributions[name].points) == positions


def _names_parameter(expr: Expr) -> bool:
    return any(isinstance(leaf, Parameter) for leaf in expressions.leaves(expr))


def _cells_with_parameters(spec: Spec, query: Query) -> tuple[tuple[str, Expr], ...]:
    """Return a query's cells if it names parameters, and else nothing."""
    if query.keyword == "parameters":
        return tuple((name, Parameter(name)) for name in spec.parameters)
    return query.cells if any(_names_parameter(expr) for _, expr in query.cells) else ()


def _in_tables(query: Query, written: Mapping[str, str], tables: Spec) -> Query:
    restated = []
    for label, text in written.items():
        ((_, cell),) = read_query(tables, text, allow_latents=True).cells
        restated.append((label, cell))
    return Query(query.text, cells=tuple(restated))


def _known(question: Question, families: "FamilyTables") -> Iterator[str]:
    """Yield the known statements, with the tables in place of any parameter."""
    for quantity in question.knowledge.quantities:
        cells = _cells_with_parameters(question.spec, quantity)
        yield from [families.write(expr) for _, expr in cells] or [quantity.text]
    for text, difference in question.knowledge.equations:
        yield f"{families.write(difference)} = 0" if _names_parameter(difference) else text
