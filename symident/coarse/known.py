"""The values that a categorical missingness model knows, for its coarse form.

A known equation carries over to the coarse model if it fixes one parameter. One that only ties the
mechanism's parameters together leaves the face-value likelihood as it is. One on the indicators of
a mechanism that need not be car bears only on whether it is. Any other is refused, since the
estimate would be that of a wider model than the user's.
"""

from fractions import Fraction

import sympy

from symident.errors import InputError
from symident.law.tensor.symbolic import SymbolicLaw
from symident.model import expressions, rational
from symident.model.expressions import Parameter, Prob
from symident.model.queries import Query
from symident.model.query_reader import read_knowledge


def known_values(
    tables: SymbolicLaw, target: SymbolicLaw, at_random: bool
) -> tuple[dict[sympy.Symbol, sympy.Expr], list[str]]:
    """Return the parameters that the known equations fix, and whatever else is known.

    A parameter of the mechanism may be fixed in terms of others. `target` has the tables that give
    the law of the variables, and `at_random` says that the mechanism is car whatever is known.
    """
    spec = tables.spec
    if not spec.has_statements:
        return {}, []
    knowledge = read_knowledge(spec)
    others = (*knowledge.inequalities, *knowledge.unlisted, *knowledge.outlines)
    for text in (*knowledge.behind(each.text for each in others), *spec.free_parameters):
        raise InputError(
            f"{text} has no coarse form, which takes only equations in the model's own tables. "
            "Without it the estimate would be that of a wider model. `bounds` takes it."
        )
    mechanism = set(tables.parameters(spec.indicators))
    of_target = set(target.parameters(set(target.spec.nodes) - set(spec.indicators)))
    fixed: dict[sympy.Symbol, sympy.Expr] = {}
    unused = [quantity.text for quantity in knowledge.quantities]
    for text, difference in knowledge.equations:
        side = _written(tables, difference).xreplace(fixed)
        named = side.free_symbols
        nodes = set(Query(text, cells=((text, difference),)).nodes)
        apart = bool(named) and named <= mechanism - of_target
        linear = [x for x in sorted(named, key=str) if side.diff(x).is_Rational and side.diff(x)]
        if linear and (apart or (len(named) == 1 and named <= of_target)):
            root = {linear[0]: -side.xreplace({linear[0]: sympy.S.Zero}) / side.diff(linear[0])}
            fixed = {x: value.xreplace(root) for x, value in fixed.items()} | root
        elif apart or (nodes & {*spec.indicators} and not at_random):
            unused.append(text)
        elif side != 0:
            raise InputError(
                f"The known equation {knowledge.behind([text])[0]} has no coarse form: it must "
                "give a new value to one parameter, or to one entry of a table. Write the "
                "restricted law under [model] in a coarse file."
            )
    of_shorthands = {each.text for each in knowledge.restrictions}.difference(knowledge.stated)
    return fixed, [text for text in knowledge.behind(unused) if text not in of_shorthands]


def _written(tables: SymbolicLaw, expr: expressions.Expr) -> sympy.Expr:
    """Write a quantity in the parameters. It is NaN unless it is a ratio of plain probabilities."""
    is_plain = all(
        isinstance(leaf, Fraction | Parameter) or (isinstance(leaf, Prob) and not leaf.integral)
        for leaf in expressions.leaves(expr)
    )
    if not is_plain or not rational.is_rational(expr):
        return sympy.nan
    return sympy.S(tables.value(expr).value[0])
