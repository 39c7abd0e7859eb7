"""Read a query, or all that is known, against a model."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

from symident.errors import InputError, did_you_mean
from symident.model import cell_equations, consistency, shorthands
from symident.model.expressions import Parameter, Prob, leaves
from symident.model.free_parameters import definitions
from symident.model.queries import Conditional, Knowledge, Query, law_cells
from symident.model.query_text import Syntax
from symident.model.resolver import Resolver
from symident.model.spec import Spec
from symident.model.stated_zeros import refuse_dead_ends, with_zeros
from symident.model.statement_reader import StatementReader, zero_statements


def read_query(spec: Spec, text: str, allow_latents: bool = False) -> Query:
    """Parse a query's text, and return its meaning.

    Without `allow_latents`, it may name only the latents that have levels or a family.
    """
    resolver = Resolver(spec, Syntax.of(text, spec.parameters), allow_latents)
    if resolver.syntax.is_claim:
        raise resolver.error(
            "A query is a quantity, not an equation. Give an equation as known.", resolver.tree
        )
    query, defined = resolver.resolve(), definitions(spec)
    for name in query.names.intersection(spec.outside_families).difference(defined.linked):
        if Parameter(name) in (leaf for _, expr in query.cells for leaf in leaves(expr)):
            message = f"No family or known statement uses {name}, so it has no meaning."
            raise resolver.error(message, resolver.tree)
    return defined.applied(query)


def resolve(spec: Spec, query: Query) -> Query:
    """Return what a query, or a known statement, means in another model."""
    return _read(spec, query.syntax or Syntax.of(query.text))


def read_statement(spec: Spec, text: str) -> Query:
    """Parse a query or a known statement."""
    return _read(spec, Syntax.of(text, spec.parameters))


def _read(spec: Spec, syntax: Syntax) -> Query:
    reader = StatementReader(spec, syntax)
    statement = reader.resolve()
    with reader.pointing_at(reader.tree):
        return definitions(spec).applied(statement)


def settled(spec: Spec) -> Spec:
    """Return the model with the zeros and the free parameters that its known statements give.

    Any that came from other statements are dropped. Whatever changes `known` or the levels must
    call this. A statement that cannot be read is passed over here, and refused by `statements`.
    """
    spec = with_zeros(spec, zero_statements(spec).values())
    if not spec.outside_families:
        return spec
    own = [name for name in spec.parameters if name not in spec.free_parameters]
    parameters = (*own, *definitions(spec).left)
    return spec if parameters == spec.parameters else replace(spec, parameters=parameters)


def refuse_unused_ranges(spec: Spec) -> None:
    """Refuse a range that may have been meant for a family's parameter, and is misspelled."""
    for name in spec.outside_families if spec.distributions else ():
        if not any(name in each.names for each in statements(spec).values()):
            hint = did_you_mean(name, spec.parameters)
            raise InputError(f"[parameters] names {name}, which no family or statement uses.{hint}")


@lru_cache(maxsize=32)
def statements(spec: Spec) -> Mapping[str, Query]:
    """Return each of a model's known statements under its text, resolved once for the model."""
    spec = settled(spec)
    zeros = zero_statements(spec)
    if zeros:
        refuse_dead_ends(spec, list(zeros.values()))
    return {
        text: zeros.get(text) or _listed(spec, read_statement(spec, text)) for text in spec.known
    }


@lru_cache(maxsize=32)
def read_knowledge(spec: Spec) -> Knowledge:
    """Return the meaning of a model's known statements, and of its shorthands."""
    spec = settled(spec)
    known = list(statements(spec).values()) if spec.known else []
    typed = [statement.restriction for statement in known if statement.restriction]
    restrictions = tuple(dict.fromkeys([*typed, *shorthands.implied(spec)]))
    listed = cell_equations.listed(spec, restrictions)
    equations, inequalities, origins = consistency.reconciled(spec, known)
    for restriction, cells in listed.items():
        origins = {text: restriction.text for text, _ in cells} | origins
        equations += cells
    return Knowledge(
        tuple(statement for statement in known if not statement.restricts),
        tuple(dict(equations).items()),
        restrictions,
        tuple(restriction for restriction in restrictions if restriction not in listed),
        tuple(inequalities),
        tuple(statement.text for statement in known if statement.restricts),
        origins,
        tuple(statement for statement in known if statement.outline),
    )


def read_quantity(spec: Spec, text: str) -> Query:
    """Return a quantity that might be known, with its cells listed."""
    return _listed(spec, read_query(spec, text, allow_latents=True))


def _listed(spec: Spec, statement: Query) -> Query:
    if statement.restricts or spec.distributions or spec.undeclared:
        return statement
    if not statement.determines_parts:
        raise InputError(f"List the parts of {statement.text} separately as known.")
    return replace(statement, cells=statement.cells or tuple(law_cells(spec, statement.law)))


def read_conditional(spec: Spec, text: str) -> Conditional:
    """Parse a whole conditional law of variables."""
    query = read_query(spec, text)
    atom = query.cells[0][1] if query.is_table else None
    given = spec.ordered(name for name, _ in atom.given) if isinstance(atom, Prob) else ()
    targets = spec.ordered(name for name in query.nodes if name not in given)
    if (
        not (query.law or isinstance(atom, Prob))
        or not targets
        or not {*targets, *given} <= set(spec.variables)
    ):
        raise InputError(
            f"--using takes a conditional law of variables, such as P(X | Y); {text} is not one."
        )
    return Conditional(text, targets, given)
