"""What the data determine as things stand: the margins and conditionals around a query."""

import contextlib
from collections.abc import Iterator

from symident import budget
from symident.errors import InputError
from symident.identify import planner
from symident.model.names import probability, quoted
from symident.model.question import Question
from symident.results import Result
from symident.suggest.edits import response
from symident.suggest.moves import FEW_VARIABLES
from symident.suggest.screening import Screen, is_large

MAX_QUANTITIES = 40


def candidates(question: Question, patience: float) -> Iterator[Result]:
    """Yield the result for each quantity that has a formula, unless a larger one implies it."""
    implied: set[str] = set()
    large = is_large(question.spec)
    for text, implies in budget.track(
        "Checking other quantities", quantities(question)[:MAX_QUANTITIES]
    ):
        if text in implied:
            continue
        with contextlib.suppress(InputError):
            asking = question.asking(text)
            screen = Screen(asking)
            if (not large and screen.gap) or not screen.has_formula(not large):
                continue
            if screen.assumes_answer:
                continue
            with budget.allow(patience):
                result = planner.check(asking)
            if result.settled:
                implied.update(implies)
            yield result


def quantities(question: Question) -> list[tuple[str, list[str]]]:
    """Return the quantities to try, each with the texts of those that would go without saying."""

    def law(targets: tuple[str, ...], given: tuple[str, ...] = ()) -> str:
        return probability(map(quoted, targets), map(quoted, given))

    spec = question.spec
    always = tuple(name for name in spec.variables if name not in spec.indicator_of)
    of_variables: dict[str, list[str]] = {law(always): []} if always else {}
    of_mechanism = []
    asked = question.query.nodes
    for name in sorted(spec.variables, key=lambda name: name not in asked):
        parents = tuple(p for p in spec.nodes[name].parents if p in spec.variables)
        if name not in always:
            of_variables[law((name,))] = []
        if parents and not {name, *parents} <= set(always):
            of_variables[law((name,), parents)] = []
        paired = parents if len(spec.variables) <= FEW_VARIABLES or len(asked) <= 3 else ()
        for parent in (parent for parent in paired if not {name, parent} <= set(always)):
            both = [law((name,), (parent,)), law((parent,), (name,))]
            of_variables = {
                law((parent, name)): [*both, law((name,)), law((parent,))]
            } | of_variables
            of_variables |= {text: [] for text in both}
            if {len(spec.nodes[n].levels) for n in (name, parent)} == {2}:
                of_variables[f"OR({quoted(parent)}, {quoted(name)})"] = []
    for node in (spec.nodes[name] for name in spec.indicators):
        if set(node.parents) & set(spec.indicator_of) and not set(node.parents) & set(spec.latents):
            of_mechanism.append(response(spec, node))
    parts = [
        *((name, []) for name in spec.parameters),
        *of_variables.items(),
        *((text, []) for text in of_mechanism),
    ]
    whole = [("target", list(of_variables))] if len(spec.variables) > 2 else []
    return [item for item in [*whole, *parts] if item[0] != question.query.text]
