"""Read from the data the levels of the variables that a model leaves undeclared.

Words have no order of their own. The alphabet puts high before low, so whatever depends on the
order of such levels is refused.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

from symident.data.columns import Column, answer, number, show
from symident.data.files import Source
from symident.data.matching import open_table, variable_columns
from symident.data.reading import Codes
from symident.data.table import fold
from symident.errors import InputError
from symident.model import query_text
from symident.model.levels import MAX_LEVELS, with_levels
from symident.model.names import is_usable, listing
from symident.model.nodes import numbered
from symident.model.queries import Query
from symident.model.query_reader import read_statement
from symident.model.spec import Spec

MAX_WHOLE_NUMBERS = 10
"""A column with more distinct whole numbers than this is a measurement."""

_DOUBTFUL = ("n/a", "null", "missing", ".", "?", "-", "--", "total")


def with_data_levels(
    spec: Spec,
    source: Source,
    queries: Sequence[str],
    *,
    na: Codes = (),
    where: str = "under [variables]",
) -> tuple[Spec, tuple[str, ...]]:
    """Return the model with levels for each open variable that has text or a few whole numbers.

    The notes that come with it say what was read, and the user must see them: a level that no
    row shows is ruled out. To read a source only once, pass the result of `open_table`.
    The queries are still text, since a `Question` can be read only once the levels are known.
    `where` tells the user, in messages, where levels can be listed.
    """
    table = open_table(spec, source)
    statements = (*queries, *spec.known)
    declared, notes, uncountable, unordered = {}, [], [], []
    for name, (column, *_) in variable_columns(spec, table, na).items():
        node = spec.nodes[name]
        if node.levels or node.family or node.continuous:
            continue
        levels = _levels(column, where)
        numeric = not any(math.isnan(number(level)) for level in levels)
        if not levels or (numeric and spec.is_continuous(name) and levels != ["0", "1"]):
            continue  # A formula takes numbers at their face value.
        labels = _value_labels(statements, name, column, levels)
        if labels and tuple(levels) != numbered(len(levels)):
            uncountable.append(name)  # Its mean would not be that of the codes.
        elif not numeric and not column.is_ordered and list(map(answer, levels)) != [0, 1]:
            unordered.append(name)
        levels = labels or levels
        declared[name] = levels
        notes.append(f"The levels of {name} were read from the data: {listing(levels, 12)}.")
        if tuple(levels) != numbered(len(levels)):
            notes[-1] += " They are in that order."
    changed = replace(with_levels(spec, declared), notes=spec.notes) if declared else spec
    read = [read_statement(changed, text) for text in statements if uncountable or unordered]
    for name, statement in itertools.product(uncountable, read):
        if name in statement.counted:  # Nobody expects that of labels for the codes 1, 2, 3.
            raise InputError(
                f"{statement.text} takes a mean of {name}, whose levels in the data are "
                f"{listing(declared[name])}. In a mean, words count 0, 1, 2. For the mean of the "
                "codes, name a level by its code in every query."
            )
    for name in unordered:
        _refuse_use_of_order(changed, read, name)
    return changed, tuple(notes)


def _value_labels(
    statements: Sequence[str], name: str, column: Column, codes: list[str]
) -> list[str]:
    """Return the labels of a Stata or SPSS column, if they are to stand for its codes."""
    labels = [column.label(number(code)) for code in codes]
    if not all(map(_is_word, labels)) or len(set(labels)) < len(labels):
        return []
    asked = [level for _, _, level in _comparisons(statements, name)]
    # Beside labels, Y=1 is the second level. That is the code 1 only if the codes start at 0.
    if tuple(codes) == numbered(len(codes)) or (asked and all(map(_is_word, asked))):
        return list(map(str, labels))
    return []


def _is_word(label: str | None) -> bool:
    return label is not None and is_usable(label) and math.isnan(number(label))


def _levels(column: Column, where: str) -> list[str]:
    """Return the levels that a column shows, or none if it holds measurements or nothing."""
    cells, values = [], set()
    for cell in column.cells:
        if not column.is_missing(cell):
            cells.append(cell)
            value = number(cell)
            if not math.isnan(value):
                values.add(value)
                if len(values) > MAX_WHOLE_NUMBERS or not value.is_integer():
                    return []
    words = [cell for cell in cells if math.isnan(number(cell))]
    if len(set(map(fold, words))) > MAX_LEVELS:
        column.numbers()  # This names the first cell that is text.
    doubtful = (*_DOUBTFUL, "na") if column.signs_that_na_is_a_value == 1 else _DOUBTFUL
    advice = f"If it is a level, list the levels {where}."
    unclear = [fold(cell) in doubtful and not column.is_coded(cell) for cell in column.cells]
    rows = column.spread(unclear, False)
    column.refuse(rows, "which may or may not be a level", advice, coded=True)
    if words and values:
        rows = column.spread([cell in words for cell in column.cells], False)
        column.refuse(rows, "while other rows hold numbers", advice, coded=True)
    if not words:
        levels = ["0", "1"] if values and values <= {0, 1} else [show(v) for v in sorted(values)]
    else:
        if column.categories is not None:
            words = [cell for cell in column.categories if not column.is_missing(cell)]
        else:
            words.sort(key=lambda cell: (fold(cell), show(cell)))
        levels = list({fold(cell): show(cell) for cell in words}.values())
        if not column.is_ordered and list(map(answer, levels)) == [1, 0]:
            levels.reverse()
    if len(levels) == 1:
        raise InputError(
            f"Column {column.name} shows only the value {levels[0]}. List the variable's levels "
            f"{where}."
        )
    return levels


def _comparisons(statements: Sequence[str], name: str) -> list[tuple[str, str, str]]:
    """Return the statement, the sign and the level wherever a variable is compared with one."""
    named = []
    for text in map(query_text.tidy, statements):
        try:
            relations = query_text.parse(text, is_statement=True).find_data("relation")
        except InputError:  # It is reported when the query is read.
            continue
        for left, sign, right in (relation.children for relation in relations):
            if query_text.word(text, left) == name:
                sides = right.children if right.data == "interaction" else [right]
                named += [(text, str(sign), query_text.word(text, s)) for s in sides]
    return named


def _refuse_use_of_order(spec: Spec, statements: Sequence[Query], name: str) -> None:
    """Refuse a mean, an inequality, a level given by position, or arithmetic in a family."""
    levels = spec.nodes[name].levels
    uses = [f"{each.text} takes a mean of {name}" for each in statements if name in each.counted]
    uses += [
        f"{text} depends on the order of {name}"
        for text, sign, level in _comparisons([each.text for each in statements], name)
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
