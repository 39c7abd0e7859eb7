"""Check that two laws of a model with families fit the same data, by exact symbolic integration.

Densities are compared as expressions. Equal means that rewriting proves their difference zero;
different means that a ball around it excludes zero at some point. Anything else is unsettled.
What neither law gives is unrestricted, and is taken to be the same in both.
"""

import contextlib
import itertools
from collections.abc import Collection, Iterator, Mapping

import sympy
from sympy import Expr

from symident.algebra.analytic import BALLS, Point, ball
from symident.algebra.closed_forms import is_zero
from symident.algebra.spans import is_nonzero
from symident.certificates import texts
from symident.checker.families import censoring, closed_values, designs, revealed
from symident.checker.families.densities import State
from symident.checker.families.domain import cuts_in
from symident.checker.families.family_laws import GivenLaw
from symident.checker.families.labels import matching_states
from symident.checker.families.observables import UNDERSTOOD, Observable
from symident.checker.findings import Basis, Grade, WrongError
from symident.checker.separation import ancestors
from symident.checker.tables import pairs
from symident.errors import InputError, UnsettledError
from symident.model import expressions as ex
from symident.model.constructs import Construct, require, understands, used
from symident.model.document import from_document
from symident.model.functions import write
from symident.model.queries import Query
from symident.model.query_reader import read_knowledge
from symident.model.question import Question
from symident.model.relabellings import Labels
from symident.model.spec import SampleDesign, Spec
from symident.records import Counterexample

_MEANING = ("nodes", "known", "samples", "mechanism", "undirected")
_WITNESSES = 4
_FEW, _MANY = 6, 400
"""How many points are tried for a difference; the more if comparisons may confine it."""

Values = Mapping[str, object]
Place = tuple[str, Expr, Expr]


@understands(UNDERSTOOD)
def check(question: Question, pair: Counterexample) -> Basis:
    """Check a pair of laws, and each value that is listed with it."""
    if pair.model is not None:
        own, part = from_document(pair.model), from_document(question.spec.to_document())
        if any(getattr(own, key) != getattr(part, key) for key in _MEANING):
            raise WrongError("the pair's model is not the part of the result's that is left.")
    places = _compared(question, pair.first, pair.second, labels=pair.relabelled)
    differing = {place: x for place, *x in places}
    if not differing:
        raise WrongError(f"{question.query.text} was not seen to differ between the two laws.")
    for label, saved in pair.values.items():
        is_there = label in differing and len(saved) == 2
        if not is_there or not all(map(_is_listed, saved, differing[label])):
            raise WrongError(f"the two values of {label} are listed wrongly.", label)
    label, (first, second) = next(iter(differing.items()))
    spec, query, using = question.spec, question.query, question.using
    how = pairs.conclusion(spec, query, label, write(first), write(second), using)
    return Basis(Grade.EXACT, how)


def compare(
    question: Question,
    first: Values,
    second: Values,
    second_spec: Spec | None = None,
    labels: Labels | None = None,
) -> dict[str, list[str]]:
    """Raise `WrongError` unless two laws share their evidence. Return where a query differs.

    `second_spec` is the second law's own copy of the model, if it was typed in separately. With
    `labels`, the second law must be the first with those labels for the classes of latents.
    """
    differing = itertools.islice(
        _compared(question, first, second, second_spec, labels), _WITNESSES
    )
    return {place: [write(one), write(other)] for place, one, other in differing}


def targets_differ(first: Spec, second: Spec) -> bool:
    """Raise `WrongError` unless two models share an observed law. Compare their target densities.

    True is a proof, and False proves nothing.
    """
    a, b = GivenLaw(first, first.values, "first"), GivenLaw(second, second.values, "second")
    _require_same_observed_law(a, b)
    _require_equations(a, b)
    variables = first.variables
    # An unrestricted law of variables alone is one positive factor of both densities.
    shared = {name for name in a.unrestricted if {name, *a.parents[name]} <= set(variables)}
    nodes = [ancestors(law.parents, variables) - shared for law in (a, b)]
    states = a.states(variables, {})
    return any(_differ(a, a.margin(state, nodes[0]), b.margin(state, nodes[1])) for state in states)


def _compared(
    question: Question,
    first: Values,
    second: Values,
    second_spec: Spec | None = None,
    labels: Labels | None = None,
) -> Iterator[Place]:
    using = question.using
    a = GivenLaw(question.spec, first, "first", needs_mechanism=not using)
    b = GivenLaw(second_spec or question.spec, second, "second", needs_mechanism=not using)
    for name, state, image in matching_states(a, labels) if labels else ():
        if not _equal(a, a.density(name, state), b.density(name, image)):
            raise WrongError(f"the second law of {name} is not the first relabelled.", name)
    if using:
        laws = (revealed.by_conditional(law, using.targets, using.given) for law in (a, b))
        for place, one, other in _places(*laws):
            if not _equal(a, one, other):
                raise WrongError(f"the two laws differ on {place}.", place)
    elif not labels:
        _require_same_observed_law(a, b)
    _require_equations(a, b)
    for known in question.knowledge.quantities:
        _require_same_known(a, b, known)
    if not all(censoring.means_exist(law, question.query, by_size=True) for law in (a, b)):
        raise UnsettledError("a mean in the query was not shown to be finite.")
    linked = any(node.family != b.spec.nodes[name].family for name, node in a.spec.nodes.items())
    wanted = (revealed.by_query(law, question.query, linked) for law in (a, b))
    return (place for place in _places(*wanted) if _differ(a, *place[1:]))


def _places(first: Mapping[str, Observable], second: Mapping[str, Observable]) -> Iterator[Place]:
    """Yield each cell of two lists of functions. A log law is taken against its first target."""
    if [(k, f.cells) for k, f in first.items()] != [(k, f.cells) for k, f in second.items()]:
        raise UnsettledError("the two models write this quantity in different forms.")
    for title, left in first.items():
        moved = [name for scope in left.scopes for name in left.nodes if name not in scope]
        others = {x: sympy.Symbol(f"_{x}", **x.assumptions0) for x in left.variables}
        base = {n: tuple(x.xreplace(others) for x in left.model.cases(n)[0]) for n in moved}
        for cell in left.cells:
            one, other = (
                f.at(cell) - (f.at({**cell, **base}) if moved else 0) for f in (left, second[title])
            )
            levels = (n for n in left.nodes if cell[n][0].is_number)
            at = ", ".join(f"{n}={','.join(map(str, cell[n]))}" for n in levels)
            yield f"{title} at {at}" if at else title, one, other


def _is_listed(saved: object, value: Expr) -> bool:
    names = {x.name: x for x in value.free_symbols}
    return saved == write(value) or is_zero(texts.read(str(saved), names) - value)


def _require_same_known(a: GivenLaw, b: GivenLaw, known: Query) -> None:
    """Compare a known quantity, or failing that the laws of all the nodes behind it."""
    with contextlib.suppress(UnsettledError):
        functions = [revealed.by_query(law, known, linked=True) for law in (a, b)]
        for place, one, other in _places(*functions):
            if not _equal(a, one, other):
                fault = f"{known.text} is known, but it differs between the two laws."
                raise WrongError(fault, place)
        return
    leaves = [leaf for _, cell in known.cells for leaf in ex.leaves(cell)]
    behind = {name for leaf in leaves for name in closed_values.nodes_behind(a, leaf)}
    behind.update(a.bearing(known.law))
    named = [leaf for leaf in leaves if isinstance(leaf, ex.Parameter)]
    sides = [[closed_values.value(law, leaf) for law in (a, b)] for leaf in named]
    for name in behind.difference(a.unrestricted):
        states = a.states([name, *a.parents[name]], {})
        sides += [[law.density(name, state) for law in (a, b)] for state in states]
    if not all(_equal(a, *side) for side in sides):
        raise UnsettledError(f"{known.text} has no closed form in which to compare it.")


def _require_equations(a: GivenLaw, b: GivenLaw) -> None:
    for law in a, b:
        require(used(law.spec), UNDERSTOOD, "a pair of families", UnsettledError)
        knowledge = read_knowledge(law.spec)
        for inequality in knowledge.inequalities:
            margin = ball(closed_values.value(law, inequality.excess))
            if not (margin > 0 or (margin.is_zero() and not inequality.is_strict)):
                fault = WrongError if margin <= 0 else UnsettledError
                raise fault(f"the {law.which} law was not seen to satisfy {inequality.text}.")
        for text, difference in knowledge.equations:
            if not _equal(law, closed_values.value(law, difference), sympy.S.Zero):
                raise WrongError(f"the {law.which} law does not satisfy {text}.", text)


def _require_same_supports(a: GivenLaw, b: GivenLaw) -> None:
    """Require the same values of each variable, and that one law can serve what is unrestricted."""

    def unrestricted(law: GivenLaw, name: str) -> object:
        if name not in law.unrestricted:
            return None
        return {parent: set(law.cases(parent)) for parent in law.parents[name]}

    for name in a.unrestricted + b.unrestricted:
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


def _require_same_observed_law(a: GivenLaw, b: GivenLaw) -> None:
    _require_same_supports(a, b)
    if Construct.SAMPLES in used(a.spec) | used(b.spec):
        if a.spec.samples != b.spec.samples or a.spec.indicator_of != b.spec.indicator_of:
            raise InputError("The two models must have the same samples and indicators.")
        for sample in a.spec.samples:
            _require_same_sample(a, b, sample)
        return
    first, second = (
        {_shown(law.spec, p): p for p in law.states(law.spec.indicators, {})} for law in (a, b)
    )
    for one, other, which in ((first, second, "first"), (second, first, "second")):
        for pattern in (one[shown] for shown in one if shown not in other):
            place = _place(pattern)
            raise WrongError(f"only the {which} model has the pattern {place}.", place)
    *others, always = sorted(first, key=len, reverse=True)
    # The patterns sum to the law of what is always seen, so that may stand in for the last of them.
    is_least = all(always <= shown for shown in others)
    last = (always, {}, {}) if is_least else (always, first[always], second[always])
    for shown, left, right in [*((s, first[s], second[s]) for s in others), last]:
        nodes = [_written(a, left, shown), _written(b, right, shown)]
        for values in a.states(a.spec.ordered(shown), {}):
            state = {**left, **values}
            if left == right and _same_integrand(a, b, nodes, state):
                continue
            if not _equal(a, a.margin(state, nodes[0]), b.margin({**right, **values}, nodes[1])):
                place = _place(state)
                raise WrongError(
                    f"the observed densities first differ where {place or 'nothing is fixed'}.",
                    place,
                )


def _require_same_sample(a: GivenLaw, b: GivenLaw, sample: SampleDesign) -> None:
    """Equal densities are enough. Else each is divided by its chance of being selected."""
    listed = [*designs.patterns(a, sample)]
    if listed != [*designs.patterns(b, sample)]:
        raise WrongError(f"the two models have different patterns in sample {sample.name}.")
    cells = []
    for pattern, shown in listed:
        named = {*pattern, *shown}
        shared = {
            n
            for n in a.unrestricted
            if designs.is_surveyed(a.spec, n) and named >= {n, *a.parents[n]}
        }
        nodes = [[*designs.behind(law.spec, sample, named) - shared] for law in (a, b)]
        cells += [(state, nodes) for state in a.states(shown, pattern)]
    if all(_same_integrand(a, b, nodes, state) for state, nodes in cells):
        return
    for state, nodes in cells:
        first = a.margin(state, nodes[0]) * designs.chance(b, sample, state)
        if not _equal(a, first, b.margin(state, nodes[1]) * designs.chance(a, sample, state)):
            place = _place(state)
            where = f" where {place}" if place else ""
            raise WrongError(f"the densities of sample {sample.name} differ{where}.", place)


def _place(state: State) -> str:
    return ",".join(
        f"{name}={values[0] if len(values) == 1 else values}"
        for name, values in state.items()
        if not values[0].is_Symbol
    )


def _same_integrand(a: GivenLaw, b: GivenLaw, nodes: list[list[str]], state: State) -> bool:
    """Say whether two densities agree before anything hidden is summed, which spares the sum."""
    if set(nodes[0]) != set(nodes[1]) or any(a.cases(name) != b.cases(name) for name in nodes[0]):
        return False
    written = [name for name in nodes[0] if name not in a.unrestricted]
    for full in a.states(a.spec.ordered(nodes[0]), state):
        pairs = [(a.density(name, full), b.density(name, full)) for name in written]
        left, right = (
            sympy.Mul(*(pair[k] for pair in pairs if pair[0] != pair[1])) for k in (0, 1)
        )
        if _differ(a, left, right, _FEW) or not is_zero(left - right):
            return False
    return True


def _shown(spec: Spec, pattern: State) -> frozenset[str]:
    hidden = (x for x, r in spec.indicator_of.items() if pattern[r] != (spec.nodes[r].seen,))
    return frozenset(spec.variables).difference(hidden)


def _written(law: GivenLaw, pattern: State, shown: Collection[str]) -> list[str]:
    """Return the nodes whose densities enter a pattern's. Others sum to one, or are covariates."""
    choosing = [name for name in pattern if law.has_choice(name, pattern)]
    return [*law.spec.ordered(ancestors(law.parents, [*shown, *choosing]) - law.covariates)]


def _equal(law: GivenLaw, a: Expr, b: Expr) -> bool:
    if not _differ(law, a, b, _FEW) and is_zero(a - b):
        return True
    if _differ(law, a, b):
        return False
    raise UnsettledError(
        "two expressions agree wherever they were tried, but could not be proved equal."
    )


def _differ(law: GivenLaw, a: Expr, b: Expr, tries: int = _MANY) -> bool:
    """Return True if two expressions certainly differ at some values of the variables."""
    if a == b:
        return False
    variables, cuts = a.free_symbols | b.free_symbols, cuts_in([a, b])
    for _ in range(min(tries, _MANY if cuts else 1 + 24 * len(variables))):
        point = Point(BALLS, law.domain.places(variables, cuts))
        if is_nonzero(point.value(a) - point.value(b)):
            return True
    return False
