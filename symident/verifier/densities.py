"""Check that two laws of a model with families fit the same data, by exact symbolic integration.

Densities are compared as expressions. Equal means that rewriting proves their difference zero;
different means that a ball around it excludes zero at some point. Anything else is unsettled.
"""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import sympy

from symident.algebra.analytic import BALLS, Point
from symident.algebra.closed_forms import is_zero
from symident.algebra.spans import is_nonzero
from symident.checker.findings import WrongError
from symident.errors import InputError, UnsettledError
from symident.law.closed_form import latents, patterns, quantities, samples
from symident.law.closed_form.blocks import Block, Subject, conditional_block
from symident.law.closed_form.joint import ClosedFormLaw, State
from symident.model import query_text
from symident.model.arguments import Reader
from symident.model.declarations import read_values
from symident.model.families import categorical
from symident.model.functions import write
from symident.model.names import probability, quoted, unspaced
from symident.model.queries import Query
from symident.model.query_reader import read_knowledge
from symident.model.question import Question
from symident.model.spec import Spec

_WITNESSES = 4


def compare(
    question: Question,
    first: Mapping[str, object],
    second: Mapping[str, object],
    second_spec: Spec | None = None,
) -> dict[str, list[str]]:
    """Raise `WrongError` unless two laws share their evidence. Return where a query differs.

    `second_spec` is the second law's own copy of the model, if it was typed in separately.
    """
    query, using = question.query, question.using
    a = read_law(question.spec, first, "first", needs_mechanism=not using)
    b = read_law(second_spec or question.spec, second, "second", needs_mechanism=not using)
    if using:
        blocks = [[conditional_block(law, using.targets, using.given)] for law in (a, b)]
        for place, _ in _differences(blocks[0], blocks[1]):
            raise WrongError(f"the two laws differ on {place}.", place)
    else:
        _require_same_observed_law(a, b)
    _require_equations(a, b)
    for known in question.knowledge.quantities:
        _require_same_known(a, b, known)
    wanted = [quantities.quantity(law, query) for law in (a, b)]
    if not wanted[0].determines_parts:
        raise UnsettledError(f"{query.text} has no closed form in which to compare it.")
    differing = _differences(wanted[0].blocks, wanted[1].blocks, prove=False)
    return {
        place: [*map(write, values)] for place, values in itertools.islice(differing, _WITNESSES)
    }


def targets_differ(first: Spec, second: Spec) -> bool:
    """Raise `WrongError` unless two models share an observed law. Compare their target densities.

    True is a proof, and False proves nothing.
    """
    a, b = read_law(first, first.values, "first"), read_law(second, second.values, "second")
    _require_same_observed_law(a, b)
    _require_equations(a, b)
    variables = first.variables
    # An unrestricted law of variables alone is one positive factor of both densities.
    shared = {name for name in a.nuisance if {name, *a.parents[name]} <= set(variables)}
    nodes = [set(law.ancestors(variables)) - shared for law in (a, b)]
    return any(
        _certainly_differ(a.margin(state, nodes[0]), b.margin(state, nodes[1]))
        for state in a.states(variables)
    )


def read_parameters(
    joint: ClosedFormLaw, values: Mapping[str, object], where: str
) -> dict[sympy.Symbol, sympy.Expr]:
    """Return the value of every parameter. Names of response probabilities are passed over."""
    given = read_values((s.name for s in joint.declared), values, where)
    for s in joint.declared:
        if s.name not in given:
            raise InputError(f'{where} gives no value for {s}. Add "{s}" = "1/2", say.')
    return {s: given[s.name] for s in joint.declared}


def read_law(
    spec: Spec, values: Mapping[str, object], which: str, needs_mechanism: bool = True
) -> ClosedFormLaw:
    """Return the model with numbers for its parameters and expressions for its free indicators."""
    spec, values = _with_variables_given(spec, values)
    general = ClosedFormLaw(spec, mechanisms=False)
    assert general.domain
    parameters = read_parameters(general, values, f"The {which} law")
    if broken := general.domain.violated(parameters):
        raise WrongError(f"in the {which} law, {broken} is not positive.")
    law = ClosedFormLaw(spec, False, parameters)
    rules: dict[str, list[tuple[State, sympy.Expr]]] = {}
    names = {unspaced(s.name) for s in parameters}
    for key, value in values.items():
        if unspaced(key) not in names:
            name, state, expr = _read_rule(law, str(key), str(value))
            rules.setdefault(name, []).append((state, expr))
    for name in spec.indicators if needs_mechanism else ():
        if name in law.nuisance:
            law.overrides[name] = partial(_apply, law, name, rules.get(name, []), which=which)
    try:
        assert law.domain
    except InputError as error:
        raise WrongError(f"the {which} law is not valid. {error}") from None
    return law


def _with_variables_given(
    spec: Spec, values: Mapping[str, object]
) -> tuple[Spec, Mapping[str, object]]:
    """Take in the entries such as "P(Y=1|X)" = "1/2 + (X > 0)/8" of unrestricted variables.

    Return the special case in which they are families, with no open latent, and the other values.
    """
    special, rest = latents.without_open_latents(spec), dict(values)
    distributions = dict(spec.distributions)
    for name in set(ClosedFormLaw(special).nuisance).intersection(spec.variables):
        node = special.nodes[name]
        keys = [
            probability([spec.term(name, level)], map(quoted, node.parents), gap="")
            for level in range(1, len(node.levels))
        ]
        if keys and all(key in rest for key in keys):
            entries = [_read_formula(special, name, key, str(rest.pop(key))) for key in keys]
            law = categorical([1 - sympy.Add(*entries), *entries])
            arguments = {f"p[{level}]": entry for level, entry in enumerate(entries, 1)}
            distributions[name] = replace(law, arguments=arguments)
    if len(rest) == len(values):
        return spec, values
    return replace(special, distributions=distributions), rest


def _read_formula(spec: Spec, name: str, key: str, text: str) -> sympy.Expr:
    reader = Reader(text, spec.nodes)
    expr = reader.value(reader.tree)
    if reader.parameters or not set(reader.used) <= set(spec.nodes[name].parents):
        raise WrongError(f"{key} depends on something that is not a parent of {name}.", key)
    return expr


def _read_rule(law: ClosedFormLaw, key: str, value: str) -> tuple[str, State, sympy.Expr]:
    """Read a response probability such as "P(R_Y=1|X,R_X=0)" = "exp(-X^2)/2"."""
    spec, text = law.spec, query_text.tidy(key)
    tree = query_text.parse(text)
    terms = query_text.arguments_of(tree) if tree.data == "call" else []
    words = [
        [query_text.word(text, side) for side in (t.children[::2] if t.data == "relation" else [t])]
        for t in terms
    ]
    node = spec.nodes.get(words[0][0]) if words else None
    if (
        node is None
        or node.name not in spec.indicators
        or node.name in spec.distributions
        or words[0][1:] != [str(node.seen)]
    ):
        raise InputError(
            f"{key} is neither a parameter nor the probability that a free indicator says seen."
        )
    state = {}
    for name, *level in words[1:]:
        if name not in node.parents or (level and level[0] not in spec.nodes[name].levels):
            raise InputError(
                f"In {key}, give only parents of {node.name}, with their levels if any."
            )
        if level:
            state[name] = (sympy.Integer(spec.nodes[name].levels.index(level[0])),)
    return node.name, state, _read_formula(spec, node.name, key, value)


def _apply(
    law: ClosedFormLaw, name: str, rules: list[tuple[State, sympy.Expr]], state: State, which: str
) -> sympy.Expr:
    matching = [
        expr for fixed, expr in rules if all(state[n] == level for n, level in fixed.items())
    ]
    if len(matching) != 1:
        raise InputError(
            f"The {which} law must give the response probability of {name} once for each level "
            "of its parents."
        )
    return law.at(matching[0], law.of_parents(name, state))


def _require_same_known(a: ClosedFormLaw, b: ClosedFormLaw, known: Query) -> None:
    """Compare a known quantity, with the response probabilities that each law gives for itself."""
    first, second = (quantities.quantity(law, known) for law in (a, b))
    blocks = [
        quantity.blocks + [_response(law, n) for n in quantity.unrestricted if n in law.overrides]
        for law, quantity in ((a, first), (b, second))
    ]
    for place, _ in _differences(blocks[0], blocks[1]):
        if not first.determines_parts:
            raise UnsettledError(f"{known.text} has no closed form in which to compare it.")
        raise WrongError(f"{known.text} is known, but it differs between the two laws.", place)


def _response(law: ClosedFormLaw, name: str) -> Block:
    parents, seen = law.parents[name], law.seen([name])

    def chance(state: State) -> sympy.Expr:
        return (
            law.density(name, {**state, **seen}) if law.can_respond(name, state) else sympy.S.Zero
        )

    return Block(law, Subject("response", (name,), parents), parents, chance)


def _require_equations(a: ClosedFormLaw, b: ClosedFormLaw) -> None:
    for law, which in ((a, "first"), (b, "second")):
        for text, difference in read_knowledge(law.spec).equations:
            if not _equal(law.value(difference), sympy.S.Zero):
                raise WrongError(f"the {which} law does not satisfy {text}.", text)


def _require_same_supports(a: ClosedFormLaw, b: ClosedFormLaw) -> None:
    """Require the same values of each variable, and that one law can serve what is unrestricted."""

    def unrestricted(law: ClosedFormLaw, name: str) -> object:
        if name not in law.nuisance or name in law.spec.indicators:
            return None
        return {parent: set(law.cases(parent)) for parent in law.parents[name]}

    for name in a.nuisance + b.nuisance:
        if unrestricted(a, name) != unrestricted(b, name):
            raise InputError(
                f"The two models differ on {name}. Give it a family in both, or leave it "
                "unrestricted in both, with the same parents."
            )
    for name in a.spec.variables:
        if set(a.cases(name)) != set(b.cases(name)):
            raise WrongError(
                f"{name} takes different values in the two models, so the observed laws differ.",
                name,
            )


def _require_same_observed_law(a: ClosedFormLaw, b: ClosedFormLaw) -> None:
    _require_same_supports(a, b)
    first, second = (
        {frozenset(patterns.shown_in(law, p)): p for p in law.states(law.spec.indicators)}
        for law in (a, b)
    )
    for one, other, which in ((first, second, "first"), (second, first, "second")):
        for pattern in (one[shown] for shown in one if shown not in other):
            place = _place(pattern)
            raise WrongError(f"only the {which} model has the pattern {place}.", place)
    *others, always = sorted(first, key=len, reverse=True)
    # The patterns sum to the law of what is always seen, so that may stand in for the last of them.
    for shown, left, right in [*((s, first[s], second[s]) for s in others), (always, {}, {})]:
        nodes = [patterns.written_nodes(a, left, shown), patterns.written_nodes(b, right, shown)]
        for values in a.states(a.spec.ordered(shown)):
            state = {**left, **values}
            if left == right and _same_integrand(a, b, nodes, state):
                continue
            if not _equal(a.margin(state, nodes[0]), b.margin({**right, **values}, nodes[1])):
                place = _place(state)
                raise WrongError(
                    f"the observed densities first differ where {place or 'nothing is fixed'}.",
                    place,
                )


def _place(state: State) -> str:
    return ",".join(
        f"{name}={values[0] if len(values) == 1 else values}"
        for name, values in state.items()
        if not values[0].is_Symbol
    )


def _same_integrand(
    a: ClosedFormLaw, b: ClosedFormLaw, nodes: list[list[str]], state: State
) -> bool:
    """Say whether two densities agree before anything hidden is summed, which spares the sum."""
    if set(nodes[0]) != set(nodes[1]) or any(a.cases(name) != b.cases(name) for name in nodes[0]):
        return False
    written = [name for name in nodes[0] if name not in a.nuisance or name in a.overrides]
    for full in a.states(nodes[0], state):
        pairs = [(a.density(name, full), b.density(name, full)) for name in written]
        left, right = (
            sympy.Mul(*(pair[k] for pair in pairs if pair[0] != pair[1])) for k in (0, 1)
        )
        if _certainly_differ(left, right) or not is_zero(left - right):
            return False
    return True


def _differences(
    first: list[Block], second: list[Block], prove: bool = True
) -> Iterator[tuple[str, tuple[sympy.Expr, sympy.Expr]]]:
    """Yield the places where two lists of blocks differ, with the two values there."""
    if [block.subject for block in first] != [block.subject for block in second]:
        raise UnsettledError("the two models write this quantity in different forms.")
    for left, right in zip(first, second, strict=True):
        others = {s: sympy.Dummy(**s.assumptions0) for s in left.variables}
        for names, cell in itertools.product(left.contrasts, left.table):
            a, b = (block.contrast(names, cell, {}, others) for block in (left, right))
            differ = not _equal(a, b) if prove else _certainly_differ(a, b)
            if differ:
                levels = [
                    f"{n}={','.join(map(str, c))}"
                    for n, c in zip(left.nodes, cell, strict=True)
                    if not c[0].is_Symbol
                ]
                yield " at ".join(filter(None, [left.title, ", ".join(levels)])), (a, b)


def _equal(a: sympy.Expr, b: sympy.Expr) -> bool:
    if _certainly_differ(a, b):
        return False
    if is_zero(a - b):
        return True
    raise UnsettledError(
        "two expressions agree wherever they were tried, but could not be proved equal."
    )


def _certainly_differ(a: sympy.Expr, b: sympy.Expr) -> bool:
    if a == b:
        return False
    rng, variables = np.random.default_rng(0), sorted(a.free_symbols | b.free_symbols, key=str)
    cuts = samples.thresholds([a, b], variables)
    tries = samples.tries(6, cuts) if variables else 1
    points = (Point(BALLS, samples.balls(variables, rng, cuts)) for _ in range(tries))
    return any(is_nonzero(point.value(a) - point.value(b)) for point in points)
