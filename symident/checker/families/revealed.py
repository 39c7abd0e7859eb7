"""Functions of the parameters and the variables that a query determines.

If one of them differs between two laws, so does the query.
"""

import contextlib
from collections.abc import Iterable
from functools import partial

from symident.checker.families import closed_values
from symident.checker.families.densities import Densities
from symident.checker.families.observables import Observable, _unlinked
from symident.errors import UnsettledError
from symident.model import expressions as ex
from symident.model.names import probability, quoted
from symident.model.queries import Query


def by_query(model: Densities, query: Query, linked: bool = False) -> dict[str, Observable]:
    """Return functions that a query determines, by title.

    With the laws of the unrestricted nodes, they determine it too. `linked` keeps the links on.
    """
    spec = model.spec
    cells: Iterable[tuple[str, ex.Expr]] = query.cells
    if query.keyword == "parameters" and spec.parameters:
        cells = [(name, ex.Parameter(name)) for name in spec.parameters]
    with contextlib.suppress(UnsettledError):
        if values := {label: closed_values.value(model, cell) for label, cell in cells}:
            return {label: Observable(model, partial(model.at, x)) for label, x in values.items()}
    if spec.is_cut_off:
        raise UnsettledError(f"{query.text} may not show the families where they are cut off.")
    sides: tuple[ex.Names, ex.Names] = (query.law, ())
    if not query.law:
        term = query.cells[0][1]
        if not (query.is_table and isinstance(term, ex.Prob)):
            raise UnsettledError(f"{query.text} has no closed form in which to compare it.")
        sides = tuple(dict(term.event).keys() - dict(term.given).keys()), tuple(dict(term.given))
    targets, given = map(spec.ordered, sides)
    if set(model.bearing(targets, given)) == set(targets):
        return by_laws(model, targets, linked)
    return by_conditional(model, targets, given)


def by_conditional(model: Densities, targets: ex.Names, given: ex.Names) -> dict[str, Observable]:
    """Return log P(targets | given), up to a function of what is given."""
    function = partial(model.log_margin, nodes=model.bearing(targets, given))
    nodes = model.spec.ordered([*targets, *given])
    return {f"log {_law(targets, given)}": Observable(model, function, nodes, {}, [given])}


def by_laws(model: Densities, names: Iterable[str], linked: bool = False) -> dict[str, Observable]:
    """Return the entries of the nodes' tables, and the arguments of their families."""
    functions = {}
    for name in names:
        for entry in model.table(name, {}) if name in model.tabled else ():
            functions[entry.name] = Observable(model, partial(model.at, entry))
        law, parents = model.spec.distributions.get(name), model.parents[name]
        held = model.seen(r for r in model.spec.forcers(name) if r in parents)
        for key, argument in law.arguments.items() if law else ():
            inner = argument if linked else _unlinked(argument)
            title = f"the {'predictor of ' * (inner != argument)}{key} in {_law([name], parents)}"
            functions[title] = Observable(model, partial(model.at, inner), parents, held)
        if not law and name not in (*model.tabled, *model.unrestricted):  # It has a formula.
            chance, seen = partial(model.density, name), model.seen([name])
            functions[_law([name], parents)] = Observable(model, chance, parents, held | seen)
    return functions


def _law(targets: Iterable[str], given: Iterable[str]) -> str:
    return probability([*map(quoted, targets)], [*map(quoted, given)])
