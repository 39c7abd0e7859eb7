"""Check a family, once it is read, against the graph and the rest of the model."""

from collections.abc import Mapping

import sympy

from symident.budget import rewrite
from symident.errors import InputError
from symident.model.arguments import Call, Reader, components
from symident.model.families import Distribution
from symident.model.functions import FUNCTIONS, symbol
from symident.model.names import quoted
from symident.model.nodes import Node
from symident.model.spec import Spec


def refuse_shared_law(spec: Spec, node: Node) -> None:
    """Refuse a family for an indicator that has no law of its own given its parents."""
    if node.role == "indicator" and spec.mechanism:
        raise InputError(
            f"`mechanism` gives the law of all the indicators, so {node.name} cannot have a "
            "family too. Delete one of the two."
        )
    if any(node.name in component for component in spec.components):
        raise InputError(
            f"{node.name} has an undirected edge, so it has a law only together with its "
            "neighbours, and cannot have a family. Draw that edge as ->, or delete the family."
        )


def check_parents(reader: Reader, spec: Spec, node: Node) -> None:
    for name, tree in reader.used.items():
        if name not in node.parents:
            mend = (
                "Use another name."
                if name == node.name
                else f"If {node.name} depends on it, add the edge {name} -> {node.name}."
            )
            raise reader.error(f"{name} is not a parent of {node.name}. {mend}", tree)
    for parent in node.parents:
        if parent in reader.used or parent in spec.forcers(node.name):
            continue
        if parent in node.undrawn and parent not in node.copies:
            continue
        if spec.nodes[parent].is_edge:
            raise InputError(
                f"<-> gives {node.name} an unrestricted latent parent, which a family cannot use. "
                "If its levels or its family are known, draw it as a node and declare them: that "
                "assumes more than <-> does."
            )
        drawn = spec.proxy_of[parent] if parent in node.copies else parent
        message = f"{drawn} is a parent of {node.name}, but the formula leaves it out."
        for name, tree in reader.parameters.items():
            if name.casefold() == parent.casefold():
                raise reader.error(
                    f"{message} {name} looks like it; names are case-sensitive.", tree
                )
        raise reader.error(
            f"{message} Use it, or remove the edge {drawn} -> {node.name} if {node.name} does not "
            "depend on it.",
            reader.tree,
        )


def check_copies(reader: Reader, law: Distribution, copies: Mapping[str, str]) -> None:
    """Require that a variable whose seen copy is the cause has no effect where it is missing."""
    for name, indicator in copies.items():
        seen, value = reader.nodes[indicator].seen, components(reader.nodes[name])
        missing = {symbol(indicator): sympy.Integer(1 - seen)}
        there = (argument.xreplace(missing) for argument in law.arguments.values())
        if any(x.has(*value) and rewrite.expand_mul(x).has(*value) for x in there):
            x, r = quoted(name), quoted(indicator)
            gate = r if seen else f"(1 - {r})"
            raise reader.error(
                f"The cause is the seen copy {name}*, so the formula may not depend on {name} "
                f"where it is missing. In arithmetic, write {gate}*{x}. In a regression that "
                f"does not name {indicator}, ~ {x} stands for the copy.",
                reader.used[name],
            )


def check_function_names(spec: Spec) -> None:
    taken = {"i", "offset", *map(str.lower, FUNCTIONS)}
    for name in spec.functions:
        if name.lower() in taken or name in spec.nodes or name in spec.groups:
            raise InputError(f"`functions` names {name}, which has a meaning already. Rename it.")
        if quoted(name) != name:
            raise InputError(f'`functions` lists plain names, such as "h", and {name} is not one.')


def check_calls(reader: Reader, first: dict[str, Call]) -> None:
    """Require that each unknown function is used in one way. `first` gains its first use."""
    for call in reader.calls:
        if first.setdefault(call.name, call).is_open != call.is_open:
            raise reader.error(
                f"{call.name} has other arguments elsewhere. Each use needs as many, and those "
                "with levels in the same places.",
                call.tree,
            )


def check_comparisons(reader: Reader, law: Distribution, laws: Mapping[str, Distribution]) -> None:
    """Require that a comparison of a share splits its values in two."""
    shares = [name for name in reader.used if name in laws and laws[name].is_share]
    tests = sympy.Tuple(*law.arguments.values()).atoms(sympy.Rel) if shares else ()
    for name in shares:
        for test in (test for test in tests if test.has(symbol(name))):
            if not (test.lhs == symbol(name) and test.rhs.is_Rational and 0 < test.rhs < 1):
                raise reader.error(
                    f"{name} lies between 0 and 1, so compare it with a number between them, as "
                    f"in ({quoted(name)} > 1/2).",
                    reader.used[name],
                )
