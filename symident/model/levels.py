"""State spaces: the `[variables]` table and the `--levels` option."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from decimal import Decimal
from numbers import Integral, Real

from symident.errors import InputError, LimitError
from symident.model.names import clean, listing
from symident.model.nodes import Node, numbered
from symident.model.query_reader import settled
from symident.model.samples import check_selections
from symident.model.spec import Spec
from symident.model.stated_zeros import with_zeros
from symident.serialize import Json

MAX_LEVELS = 200

Levels = int | str | Mapping[str, Json]


def declare(node: Node, declaration: object) -> Node:
    """Return the node with the state space that its line of `[variables]` gives."""
    name = node.name
    if isinstance(declaration, str):
        if declaration.strip().lower() == "continuous" and node.role != "indicator":
            return replace(node, levels=(), continuous=True, family="", dimension=0)
        if re.fullmatch(r"\s*[0-9]{1,30}\s*", declaration):
            return declare(node, int(declaration.strip()))
        if "(" in declaration:
            return replace(node, family=declaration.strip(), continuous=False)
    if isinstance(declaration, Integral) and not isinstance(declaration, bool):
        _check_count(name, int(declaration))
        labels = numbered(int(declaration))
    elif isinstance(declaration, list | tuple) and all(map(_is_label, declaration)):
        _check_count(name, len(declaration))
        labels = tuple(clean(_spelled(label), f"level of {name}") for label in declaration)
        if len(set(labels)) < len(labels):
            raise InputError(f"{name} has the same level twice. Give each level its own label.")
    else:
        raise InputError(
            f"{name} = {declaration!r:.60} is not a state space. Write a number of levels "
            f'({name} = 3), their labels ({name} = ["low", "high"]) or a family '
            f'({name} = "Normal(m, var=v)").'
        )
    if node.role == "indicator" and labels != node.levels:
        raise InputError(
            f"{name} is a response indicator, so its levels are 0 and 1, and 1 means seen. Omit "
            "this line, and if 0 means seen, give seen = 0 under [indicators]."
        )
    return replace(node, levels=labels, continuous=False, family="", dimension=0)


def with_levels(spec: Spec, levels: Levels) -> Spec:
    """Apply `--levels`: named counts replace a declaration; a bare count fills those left out."""
    fill, named = _parse(levels)
    spec = with_zeros(spec, ())
    if spec.distributions:
        from symident.model.declarations import before_reading

        spec = before_reading(spec)
    nodes = dict(spec.nodes)
    notes = spec.notes
    if fill is not None:
        _check_count("Each variable", fill)
        plain = [name for name in spec.variables if not nodes[name].family]
        blank = [name for name in plain if not nodes[name].levels and not nodes[name].continuous]
        nodes |= {name: declare(nodes[name], fill) for name in blank}
        kept = [v for v in plain if len(nodes[v].levels) != fill and v not in named]
        if kept:
            notes += (
                f"A bare level count only fills in undeclared variables, so it left "
                f"{listing(kept)} as declared. To change one, name it: {kept[0]}={fill}.",
            )
    for name, declaration in named.items():
        node = spec.node(clean(name))
        if declaration != len(node.levels) or not node.levels:  # The same count keeps labels.
            nodes[node.name] = declare(node, declaration)
    return read_families(replace(spec, nodes=nodes, notes=notes))


def read_families(spec: Spec) -> Spec:
    """Return the model with its families read. sympy loads only if there is one."""
    for group, variables in spec.groups.items():
        for name in (name for name in variables if spec.nodes[name].family):
            raise InputError(
                f"{name} is in the group {group}, whose joint law is unrestricted, so it cannot "
                "have a family. Declare its levels, or take it out of the group."
            )
    if spec.intervals or spec.functions or any(node.family for node in spec.nodes.values()):
        from symident.model.declarations import with_families

        spec = with_families(spec)
    else:
        spec = replace(spec, distributions={}, parameters=())
    check_selections(spec)
    return settled(spec)


def items(text: str, value: str, advice: str) -> Iterator[re.Match[str]]:
    """Yield each item of `--levels`: its name or None, then the groups of the pattern `value`."""
    item, start = re.compile(rf"\s*(?:(`[^`]+`|[^=,;]+?)\s*=\s*)?{value}(?:\s*[,;]|\s|\Z)"), 0
    while not start or text[start:].strip():
        if not (match := item.match(text, start)):
            raise InputError(advice, text, start)
        yield match
        start = match.end()


def _parse(levels: Levels) -> tuple[int | None, Mapping[str, Json]]:
    if isinstance(levels, Mapping):
        return None, levels
    text = str(levels)
    advice = "Write the levels as one number, or as X=3,Y=2."
    fill, named = None, {}
    for match in items(text, "([0-9]{1,30})", advice):
        if match[1] is not None:
            named[match[1].strip("`")] = int(match[2])
        elif fill is None:
            fill = int(match[2])
        else:
            raise InputError(advice, text, match.start())
    return fill, named


def _is_label(label: object) -> bool:
    if isinstance(label, str | Integral):
        return True
    return isinstance(label, Real | Decimal) and math.isfinite(label)


def _spelled(label: object) -> str:
    """Write 2.0 as 2, so that a level has one name."""
    label = float(label) if isinstance(label, Decimal) else label
    return str(label) if isinstance(label, str) else str(label).removesuffix(".0")


def _check_count(name: str, count: int) -> None:
    if count < 2:
        raise InputError(f"{name} needs at least 2 levels, not {count}.")
    if count > MAX_LEVELS:
        raise LimitError(
            f"{name} has {count:,} levels, and the limit is {MAX_LEVELS}. With none declared, "
            "`check` allows it any number, and the verdict `identified` holds for these too."
        )
