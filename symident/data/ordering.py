"""What a model asks of levels that are read from the data: their names, and their order.

Words have no order of their own. The alphabet puts high before low, so whatever depends on the
order of such levels is refused.
"""

from collections.abc import Sequence
from typing import NamedTuple

from symident.errors import InputError
from symident.model import query_text
from symident.model.names import listing
from symident.model.query_reader import counted_nodes
from symident.model.spec import Spec


class Comparison(NamedTuple):
    """A variable against one level, as in Y=yes, within a query or a known equation."""

    text: str
    sign: str
    level: str


def comparisons(statements: Sequence[str], name: str) -> list[Comparison]:
    """Return every level that the queries and known equations compare a variable with."""
    named = []
    for text in map(query_text.tidy, statements):
        try:
            relations = query_text.parse(text).find_data("relation")
        except InputError:  # It is reported when the query is read.
            continue
        for left, sign, right in (relation.children for relation in relations):
            if query_text.word(text, left) == name:
                sides = right.children if right.data == "interaction" else [right]
                named += [Comparison(text, str(sign), query_text.word(text, s)) for s in sides]
    return named


def refuse_use_of_order(spec: Spec, statements: Sequence[str], name: str) -> None:
    """Refuse a mean, an inequality, a level given by position, or arithmetic in a family."""
    levels = spec.nodes[name].levels
    uses = [
        f"{text} takes a mean of {name}" for text in statements if name in counted_nodes(spec, text)
    ]
    uses += [
        f"{text} depends on the order of {name}"
        for text, sign, level in comparisons(statements, name)
        if sign not in ("=", "==", "!=") or level not in levels
    ]
    if len(levels) > 2:  # With two levels, a number and a factor are the same term.
        uses += [
            f"The family of {child} takes {name} as a number"
            for child in spec.distributions
            if _is_number_in(spec, name, child)
        ]
    if uses:
        raise InputError(
            f"{uses[0]}, whose levels in the data have no order: {listing(levels)}. List them in "
            "order under [variables], where they count 0, 1, 2."
        )


def _is_number_in(spec: Spec, name: str, child: str) -> bool:
    """Say whether a child's family uses a variable other than by asking which level it has."""
    import sympy

    arguments = sympy.Tuple(*sympy.flatten(spec.distributions[child].arguments.values()))
    tests = [test for test in arguments.atoms(sympy.Eq, sympy.Ne) if test.lhs.is_Symbol]
    rest = arguments.xreplace({test: sympy.Dummy() > 0 for test in tests})
    return name in {symbol.name for symbol in rest.free_symbols}
