"""The edits that the literature offers for data that are missing not at random. See `edits`.

Each brings a design or an assumption that is no single edge: a refreshment sample (Hirano, Imbens,
Ridder and Rubin 2001), a follow-up (Hansen and Hurwitz 1946), a callback (Alho 1990), an instrument
for response (Sun and others 2018), no self-censoring (Sadinle and Reiter 2017), or a sensitivity
parameter (Scharfstein, Rotnitzky and Robins 1999).
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from symident.errors import InputError
from symident.model import query_text
from symident.model.document import from_document
from symident.model.graph_syntax import write_name
from symident.model.names import listing, quoted
from symident.model.nodes import Node, numbered
from symident.model.query_reader import statements
from symident.model.spec import Mechanism, Spec
from symident.model.writing import arcs
from symident.suggest import written
from symident.suggest.edits import Edited, keeping_values, new_name, regressors
from symident.suggest.results import Change


def refresh(variable: str, indicator: str, spec: Spec) -> Edited:
    """Know a variable's margin, and let it act on the log odds apart from the other causes."""
    node, others = spec.nodes[indicator], _other_causes(spec, indicator, variable)
    if not others:
        raise InputError("With no other cause, this is a known margin.")
    if all(spec.nodes[name].levels for name in node.parents):
        family, functions = f"~ {'*'.join(map(quoted, others))} + {quoted(variable)}", []
    else:
        functions = [new_name(spec, "h"), new_name(spec, "k")]
        family = f"expit({_call(functions[0], others)} + {_call(functions[1], [variable])})"
    margin = f"P({quoted(variable)})"
    nodes = {indicator: replace(node, family=f"Bernoulli({family})")}
    return _with(spec, nodes, [margin], functions), Change(
        "refresh",
        f"Draw a refreshment sample of {variable}, and take {indicator} to be additive",
        f"A new random sample with nothing missing gives {margin}. In the log odds that "
        f"{written.seen(node)}, {variable} does not interact with {_either(others)}.",
    )


def follow_up(indicator: str, spec: Spec) -> Edited:
    """Seek out a random share of the nonrespondents. The old indicator is the first attempt."""
    node = spec.nodes[indicator]
    first, nodes = _first_attempt(spec, node)
    nodes[indicator] = replace(node, parents=(first,), family="")
    certain = f"P({spec.term(indicator, node.seen)} | {quoted(first)}={node.seen}) = 1"
    return _with(spec, nodes, [certain]), Change(
        "callback",
        f"Follow up a random share of those who lack {listing(node.indicates)}",
        f"All who are picked then answer, with the values that they had at first. "
        f"{quoted(first)}={node.seen} marks who answered at first.",
    )


def call_back(variable: str, spec: Spec) -> Edited:
    """Record which of two attempts got the answer, with one slope on the variable for both."""
    node = spec.nodes[spec.indicator_of[variable]]
    others = _other_causes(spec, node.name, variable)
    if node.seen != 1 or any(node.name in each.parents for each in spec.nodes.values()):
        raise InputError(f"Other nodes would have to say which attempt at {variable} they follow.")
    first, nodes = _first_attempt(spec, node)
    slope = f"{new_name(spec, 'b')}*{quoted(variable)}"
    levels = [new_name(spec, f"{'h' if others else 'a'}_{k}") for k in ("first", "second")]
    early, late = (f"expit({_call(name, others)} + {slope})" for name in levels)
    nodes[first] = replace(nodes[first], family=f"Bernoulli({early})")
    family = f"Bernoulli({quoted(first)} + (1 - {quoted(first)})*{late})"
    nodes[node.name] = replace(node, parents=(*node.parents, first), family=family)
    return _with(spec, nodes, functions=levels if others else ()), Change(
        "callback",
        f"Call back once for {variable}, and record who answered at first as {first}",
        f"At both attempts, the log odds of an answer are linear in {variable} with the same "
        f"slope{_whatever(others)}.",
    )


def add_instrument(indicator: str, spec: Spec) -> Edited:
    """Add a binary cause of an indicator alone, which interacts with no other."""
    node, name = spec.nodes[indicator], new_name(spec, "Z")
    causes = regressors(spec, node)
    assumption = (
        f"{name}, such as a randomised incentive, is always seen and is independent of the "
        f"variables. It shifts the {'predictor of whether' if node.family else 'log odds that'} "
        f"{written.seen(node)} by one amount{_whatever(causes)}."
    )
    if node.family:
        text = query_text.tidy(node.family)
        formula = next(query_text.parse(text).find_data("formula"), None)
        if formula is None:
            raise InputError(f"The family of {indicator} has no terms to add to.")
        family = f"{text[: formula.meta.end_pos]} + {name}{text[formula.meta.end_pos :]}"
    else:
        linear = [each for each in causes if not spec.nodes[each].levels]
        crossed = "*".join(quoted(each) for each in causes if each not in linear)
        family = f"Bernoulli(~ {' + '.join(filter(None, [crossed, *map(quoted, linear), name]))})"
        if linear:
            assumption += f" Those log odds are linear in {listing(linear, len(linear))}"
            assumption += f", and no interaction involves {_either(linear)}." if causes[1:] else "."
    nodes = {
        name: Node(name, "variable", (), numbered(2)),
        indicator: replace(node, parents=(*node.parents, name), family=family),
    }
    text = f"Add an instrument for response with 2 levels: {name} -> {write_name(indicator)}"
    return _with(spec, nodes), Change("instrument", text, assumption)


def assume_no_self_censoring(spec: Spec) -> Edited:
    """Put the named mechanism in the place of all that the graph says of the indicators."""
    gone = {name for name, ends in arcs(spec).items() if not {*ends}.isdisjoint(spec.indicators)}
    nodes = {
        name: replace(node, parents=tuple(p for p in node.parents if p not in gone))
        for name, node in spec.nodes.items()
        if name not in gone
    }
    for name in spec.indicators:
        nodes[name] = replace(nodes[name], parents=(), copies=(), undrawn=())
    mechanism = Mechanism("no-self-censoring", "no-self-censoring")
    edited = replace(spec, nodes=nodes, mechanism=mechanism, undirected=())
    return keeping_values(spec, from_document(edited.to_document()), spec.indicators), Change(
        "no-self-censoring",
        "Assume no self-censoring, in place of the edges into the indicators",
        "Whether a variable is seen does not depend on its own value, given all the other "
        "variables and whether they are seen.",
    )


def shift(variable: str, given: Sequence[str], spec: Spec) -> Edited:
    """Let the unseen mean be the seen one plus a known number, in each stratum."""
    node, delta = spec.nodes[spec.indicator_of[variable]], new_name(spec, "delta")
    unseen, seen = (
        f"E[{quoted(variable)} | {', '.join([*map(quoted, given), spec.term(node.name, level)])}]"
        for level in (1 - node.seen, node.seen)
    )
    ranged = replace(spec, intervals={**spec.intervals, delta: "(-inf, inf)"})
    return _with(ranged, {}, [f"{unseen} = {seen} + {delta}", delta]), Change(
        "sensitivity",
        f"Fix a shift {delta} in the mean of {variable}",
        f"The missing values of {variable} average {delta} more than the seen ones"
        f"{_whatever(given)}. {_to_vary(delta)}",
    )


def tilt(variable: str, indicator: str, spec: Spec) -> Edited:
    """Know a variable's slope in the log odds, and leave the other causes free."""
    node, others = spec.nodes[indicator], _other_causes(spec, indicator, variable)
    rest, gamma = new_name(spec, "h" if others else "a"), new_name(spec, "gamma")
    family = f"Bernoulli(expit({_call(rest, others)} + {gamma}*{quoted(variable)}))"
    nodes = {indicator: replace(node, family=family)}
    has_labels = spec.nodes[variable].levels and not spec.nodes[variable].numbers
    step = "step up the levels of" if has_labels else "unit of"
    return _with(spec, nodes, [gamma], [rest] if others else []), Change(
        "sensitivity",
        f"Fix a tilt {gamma} of {indicator} by {variable}",
        f"Each {step} {variable} adds {gamma} to the log odds of {spec.term(indicator, 1)}"
        f"{' among those not yet lost' if spec.forcers(indicator) else ''}"
        f"{_whatever(others)}. {_to_vary(gamma)}",
    )


def _other_causes(spec: Spec, indicator: str, variable: str) -> list[str]:
    node = spec.nodes[indicator]
    if node.family or variable not in node.parents:
        raise InputError(f"{indicator} has no free table with {variable} in it.")
    return [name for name in regressors(spec, node) if name != variable]


def _first_attempt(spec: Spec, indicator: Node) -> tuple[str, dict[str, Node]]:
    """Return a new variable with an indicator's causes and effects, and the nodes that change."""
    children = [node for node in spec.nodes.values() if indicator.name in node.parents]
    is_named = any(indicator.name in each.nodes for each in statements(spec).values())
    if is_named or any(node.family or node.every_zero or node.undrawn for node in children):
        raise InputError(f"What the model says of {indicator.name} would change its meaning.")
    first = new_name(spec, f"R1_{indicator.indicates[0]}")
    nodes = {
        first: Node(first, "variable", indicator.parents, numbered(2), family=indicator.family)
    }
    for node in children:
        parents = tuple(first if name == indicator.name else name for name in node.parents)
        nodes[node.name] = replace(node, parents=parents)
    return first, nodes


def _with(
    spec: Spec,
    nodes: Mapping[str, Node],
    known: Sequence[str] = (),
    functions: Sequence[str] = (),
) -> Spec:
    """Return the model with some nodes added or replaced, and more statements and functions."""
    edited = replace(
        spec,
        nodes={**spec.nodes, **nodes},
        known=tuple(dict.fromkeys([*spec.known, *known])),
        functions=(*spec.functions, *functions),
    )
    return keeping_values(spec, from_document(edited.to_document()))


def _call(function: str, arguments: Sequence[str]) -> str:
    """Write an unknown function, which with no arguments is a parameter."""
    return f"{function}({', '.join(map(quoted, arguments))})" if arguments else function


def _either(names: Sequence[str]) -> str:
    return " or ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _whatever(names: Sequence[str]) -> str:
    return f", at every value of {listing(names, len(names))}" if names else ""


def _to_vary(parameter: str) -> str:
    return f"Vary it with `fit --grid {parameter}=-1,0,1`."
