"""Give a model's nodes their distribution families, and check them against its graph."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TypeAlias

import sympy

from symident.errors import InputError, LimitError, did_you_mean, under_key
from symident.model import family_checks, query_text
from symident.model.arguments import Call, Reader
from symident.model.certain_events import certain_events
from symident.model.families import FAMILIES, LINKS, Distribution, Family, softmax
from symident.model.functions import symbol
from symident.model.levels import MAX_LEVELS
from symident.model.names import listing, unspaced
from symident.model.nodes import Node, numbered
from symident.model.query_text import ParseTree
from symident.model.spec import Spec

MAX_COEFFICIENTS = 1_000
"""The most in one categorical regression: its columns, times its levels but the first."""
MAX_FAMILY_PARAMETERS = 5_000

_CUMULATIVE_LINKS = ("logit", "probit", "cloglog")

Argument: TypeAlias = "sympy.Expr | list[Argument]"


def with_families(spec: Spec) -> Spec:
    """Return the model with each family read, in order, since terms depend on parents' levels."""
    nodes = dict(spec.nodes)
    distributions: dict[str, Distribution] = {}
    parameters: dict[str, None] = {}
    calls: dict[str, Call] = {}
    family_checks.check_function_names(spec)
    for name, node in spec.nodes.items():
        if not node.family:
            continue
        family_checks.refuse_shared_law(spec, node)
        try:
            copies = {x: spec.indicator_of[x] for x in node.copies}
            copies = {x: r for x, r in copies.items() if r not in spec.forcers(name)}
            reader = Reader(node.family, nodes, spec.groups, spec.functions, copies)
            family, distribution = _read(reader, node)
            family_checks.check_parents(reader, spec, node)
            family_checks.check_copies(reader, distribution, copies)
            family_checks.check_calls(reader, calls)
            family_checks.check_comparisons(reader, distribution, distributions)
        except InputError as error:
            message = f"In the family of {name}: {error.message}"
            with under_key("variables", name):
                raise type(error)(message, *error.place or ()) from None
        finite = not distribution.kind and not family.vector
        levels = numbered(len(distribution.points)) if finite else ()
        if node.role == "indicator" and levels != node.levels:
            raise InputError(f"{name} is a response indicator, so its family must be Bernoulli.")
        dimension = len(distribution.mean) if family.vector else 0
        nodes[name] = replace(
            node,
            levels=levels,
            dimension=dimension,
            is_number=family.is_number,
            has_open_function=any(any(call.is_open) for call in reader.calls),
        )
        distributions[name] = distribution
        parameters |= dict.fromkeys(reader.parameters)
        if len(parameters) > MAX_FAMILY_PARAMETERS:
            raise LimitError(
                f"The families have more than {MAX_FAMILY_PARAMETERS:,} parameters in all, which "
                "is the limit."
            )
    for name in spec.intervals:
        if name in nodes:
            raise InputError(f"[parameters] names {name}, which is a node. Use another name.")
        read_interval(name, spec.intervals[name])
    for name in (name for name in spec.functions if name not in calls):
        raise InputError(f"`functions` names {name}, which no family uses, as in {name}(X).")
    spec = replace(spec, nodes=nodes, distributions=distributions, parameters=tuple(parameters))
    events = {name: certain_events(spec, name) for name in distributions}
    with_zeros = {
        name: replace(
            nodes[name], zeros=(*dict.fromkeys(nodes[name].zeros + zeros),), is_cut_off=is_cut_off
        )
        for name, (zeros, is_cut_off) in events.items()
    }
    return replace(spec, nodes=nodes | with_zeros)


def before_reading(spec: Spec) -> Spec:
    """Return the model without what its families say of its nodes, which new levels may change."""
    nodes = dict(spec.nodes)
    for name in spec.distributions:
        own = certain_events(spec, name)[0]
        others = tuple(zero for zero in nodes[name].zeros if zero not in own)
        nodes[name] = replace(nodes[name], zeros=others, is_cut_off=False, has_open_function=False)
    return replace(spec, nodes=nodes)


def has_moment(spec: Spec, name: str, order: int) -> bool:
    """Return True if a family has a moment at all values of its parents and parameters."""
    index = spec.distributions[name].tail_index
    if index.is_Symbol and index.name in spec.intervals:
        return bool(read_interval(index.name, spec.intervals[index.name])[0] >= order)
    return bool((index - order).is_extended_positive)


def read_interval(name: str, text: object) -> tuple[sympy.Expr, sympy.Expr]:
    """Read an open interval such as (0, inf)."""
    match = re.fullmatch(r"\s*\(([^,;]+)[,;]([^,;]+)\)\s*", text) if isinstance(text, str) else None
    if not match:
        raise InputError(f'Write the range of {name} as an open interval, such as "(0, inf)".')
    low, high = (
        (-sympy.oo if "-" in end else sympy.oo)
        if re.fullmatch(r"[+-]?(inf|infinity|oo|∞)", end.strip().lower())
        else sympy.Rational(query_text.number(end))
        for end in match.groups()
    )
    if not low < high:
        raise InputError(f"The range of {name}, {text}, is empty.")
    return low, high


def read_constant(key: str, value: object) -> sympy.Expr:
    """Read a parameter's value: a number, or an expression such as log(2)."""
    reader = Reader(str(value), {})
    result = reader.value(reader.tree)
    if reader.parameters:
        raise InputError(f'The value of {key} must be a number, such as "3/2" or "log(2)".')
    return result


def read_values(
    names: Iterable[str], values: Mapping[str, object], where: str
) -> dict[str, sympy.Expr]:
    """Return the values that these parameters are given, in any spacing. Skip any other P( )."""
    spelled = {unspaced(name): name for name in names}
    given = {}
    for key, value in values.items():
        if (name := unspaced(key)) in spelled:
            given[spelled[name]] = read_constant(key, value)
        elif not name.startswith("P("):
            hint = did_you_mean(name, spelled)
            raise InputError(f"{where} names {key}, which is no parameter.{hint}")
    return given


def _read(reader: Reader, node: Node) -> tuple[Family, Distribution]:
    tree = reader.tree
    word = str(tree.children[0]) if tree.data == "call" and len(tree.children) == 2 else ""
    alike = (name for name in FAMILIES if name.lower() == word.lower())
    name = word if word in FAMILIES else next(alike, None)
    if name is None:
        hint = did_you_mean(word, FAMILIES) or f" The families are {listing(FAMILIES, 20)}."
        raise reader.error(f"{word or 'This'} is not a family.{hint}", tree)
    family = FAMILIES[name]
    trees = _by_keyword(reader, family)
    link, levels = trees.pop("link", None), trees.pop("levels", None)
    regressions = [key for key, argument in trees.items() if argument.data == "formula"]
    arguments: dict[str, Argument] = {}
    if family.cuts and regressions == [*trees] == [*family.positional]:
        distribution = _with_cuts(reader, family, trees[regressions[0]], levels, link, node.name)
        return family, replace(distribution, name=word, build=family.build)
    if family.cuts and regressions:
        raise reader.error(f"Write {family.usage}.", tree)
    left_out = [key for key in family.dispersion.split() if key not in trees]
    if regressions and {*trees, *left_out} in family.forms:
        for key in left_out:  # As in R, a regression's dispersion need not be named.
            reader.parameters[f"{node.name}.{key}"] = tree
            arguments[key] = symbol(f"{node.name}.{key}")
    is_softmax = not family.vector and any(key in family.lists for key in regressions)
    if {*trees, *arguments} not in family.forms or (levels and not is_softmax):
        raise reader.error(f"Write {family.usage}.", tree)
    if link and (not regressions or is_softmax):
        raise reader.error(
            "link= goes with a regression, such as Bernoulli(~ X, link=probit).", link
        )
    for key, argument in trees.items():
        if key not in regressions:
            arguments[key] = _nested(reader, argument, family.lists.get(key, 0))
        elif is_softmax:
            arguments[key] = _softmax(reader, argument, levels, node.name)
        elif key not in family.links:
            raise reader.error(
                f"This argument cannot be a regression. Write {family.usage}.", argument
            )
        else:
            main = min(regressions, key=list(family.links).index)
            chosen = reader.word(link).lower() if link and key == main else family.links[key]
            if chosen not in LINKS:
                message = f"There is no link {chosen}. There are {listing(LINKS)}."
                raise reader.error(message, link or argument)
            alone = len(regressions) == 1 or key in family.positional
            prefix = node.name if alone else f"{node.name}.{key}"
            arguments[key] = LINKS[chosen](reader.predictor(argument.children[0], prefix))
    return family, replace(family.build(**arguments), name=word, build=family.build)


def _by_keyword(reader: Reader, family: Family) -> dict[str, ParseTree]:
    trees: dict[str, ParseTree] = {}
    # A leading regression is of the mean, or else of the main argument.
    positional = list(family.positional)
    leading = "mean" if "mean" in family.links else next(iter(family.links), "mean")
    for argument in reader.tree.children[1].children:
        if argument.data == "relation" and argument.children[1] == "=":
            key, value = reader.word(argument.children[0]).lower(), argument.children[2]
        elif positional or (argument.data == "formula" and not trees):
            key, value = positional.pop(0) if positional else leading, argument
        elif re.search(r"[0-9],$", reader.text[: argument.meta.start_pos]) and re.match(
            "[0-9]", reader.word(argument)
        ):
            raise reader.error(f"Write decimals with a point, and {family.usage}.", argument)
        else:
            raise reader.error(f"This argument needs its name. Write {family.usage}.", argument)
        if key in trees:
            raise reader.error(f"{key} is given twice.", argument)
        trees[key] = value
    return trees


def _nested(reader: Reader, tree: ParseTree, depth: int) -> Argument:
    if not depth:
        return reader.value(tree)
    if tree.data != "list":
        raise reader.error("A list in square brackets is needed here.", tree)
    return [_nested(reader, item, depth - 1) for item in tree.children[0].children]


def _with_cuts(
    reader: Reader,
    family: Family,
    formula: ParseTree,
    levels: ParseTree | None,
    link: ParseTree | None,
    name: str,
) -> Distribution:
    """Return a regression in which a cut between each two levels stands for the intercept."""
    chosen = reader.word(link).lower() if link else family.links[family.positional[0]]
    if chosen not in _CUMULATIVE_LINKS:
        raise reader.error(f"The links here are {listing(_CUMULATIVE_LINKS)}.", link or formula)
    cuts = [f"{name}.cut[{k}]" for k in range(1, _level_count(reader, formula, levels))]
    reader.parameters |= dict.fromkeys(cuts, formula)
    predictor, intercept = reader.predictor(formula.children[0], name), f"{name}.intercept"
    reader.parameters.pop(intercept, None)
    return family.build(predictor.subs(symbol(intercept), 0), [*map(symbol, cuts)], LINKS[chosen])


def _level_count(reader: Reader, formula: ParseTree, levels: ParseTree | None) -> int:
    count = reader.word(levels) if levels else ""
    if not (count.isdecimal() and len(count) < 9 and 2 <= int(count) <= MAX_LEVELS):
        raise reader.error(
            f"Give levels=, a whole number from 2 to {MAX_LEVELS}.", levels or formula
        )
    return int(count)


def _softmax(
    reader: Reader, formula: ParseTree, levels: ParseTree | None, name: str
) -> list[sympy.Expr]:
    count = _level_count(reader, formula, levels)
    predictors = [reader.predictor(formula.children[0], f"{name}[1]")]
    columns = len(reader.parameters)
    if columns * (count - 1) > MAX_COEFFICIENTS:
        raise reader.error(
            f"This has {columns:,} coefficients for each level but the first, so "
            f"{columns * (count - 1):,} in all. The limit is {MAX_COEFFICIENTS:,}.",
            formula,
            LimitError,
        )
    predictors += [reader.predictor(formula.children[0], f"{name}[{k}]") for k in range(2, count)]
    return softmax(predictors)
