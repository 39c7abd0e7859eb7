"""What a proof starts from: the model, what is seen of it, and the numbered assumptions."""

import re

from symident.certificates import terms
from symident.conditions import Condition
from symident.document.blocks import (
    Block,
    Display,
    Figure,
    Items,
    Math,
    Paragraph,
    Text,
    joined,
)
from symident.model.expressions import Term
from symident.model.names import listing
from symident.model.question import Question
from symident.model.spec import Spec, numbered
from symident.model.writing import bidirected
from symident.proofs.draft import Draft, labelled
from symident.proofs.notation import Notation, elided, ended, in_prose, runs
from symident.report import pictures
from symident.report.diagram import lay_out

_MOST_DRAWN = 24
"""A graph with more nodes cannot be read on a page. Its factorisation says the same."""


def picture(spec: Spec) -> list[Block]:
    if len(spec.nodes) > _MOST_DRAWN:
        return []
    diagram = lay_out(spec)
    tikz, mermaid = pictures.tikz_for_page(diagram), pictures.mermaid(diagram)
    return [Figure(svg=pictures.svg(diagram), tikz=tikz, mermaid=mermaid)]


def model(question: Question) -> Paragraph:
    """Say what the nodes' values are, and what the data show."""
    spec = question.spec
    notation = Notation(spec)
    sentences = [*_state_spaces(notation), *_indicators(notation)]
    if latents := list(spec.latents):
        sentences.append((notation.listing(latents), f" {_is(latents)} never seen."))
    if arcs := bidirected(spec):
        latent, ends = next(iter(arcs.items()))
        edge = "A latent such as ", notation.nodes([latent]), " is the edge between "
        sentences.append((edge, notation.listing(ends), " that has two arrowheads."))
    if question.using:
        sentences.append(("The only evidence is ", Math(question.using.text), "."))
    elif spec.indicators:
        sentences.append("The observed law is that of the indicators and the values that are seen.")
    if any(not spec.nodes[name].levels for name in spec.nodes):
        sentences.append(
            ("For a continuous variable, ", Math("P"), " is a density and a sum is an integral.")
        )
    if question.query.counted:
        sentences.append("In arithmetic, labels count 0, 1, 2, ... in order.")
    return Paragraph(joined(sentences, " "))


def _is(names: list[str]) -> str:
    return "are" if len(names) > 1 else "is"


def _state_spaces(notation: Notation) -> list[Text]:
    spec = notation.spec
    groups: dict[str, list[str]] = {}
    for name in spec.variables + spec.latents:
        if name not in spec.distributions:
            groups.setdefault(_state_space(spec, name), []).append(name)
    clauses = [
        (notation.listing(names), f" {_is(names)} {space}") for space, names in groups.items()
    ]
    return [(joined(clauses, "; "), ".")] if clauses else []


def _state_space(spec: Spec, name: str) -> str:
    levels = spec.nodes[name].levels
    if not levels:
        return "continuous" if spec.is_continuous(name) else "on any state space"
    labels = "" if levels == numbered(len(levels)) else f" ({listing(levels, 12)})"
    return ("binary" if len(levels) == 2 else f"categorical with {len(levels)} levels") + labels


def _indicators(notation: Notation) -> list[Text]:
    spec = notation.spec
    if not spec.indicators:
        return ["No variable can be missing."]
    clauses: list[Text] = []
    for name in elided(spec.indicators, lambda r: _meaning(spec, r), ""):
        hidden = list(spec.nodes[name].indicates) if name else []
        clause = notation.listing(hidden), f" {_is(hidden)} seen when "
        clauses.append((clause, notation.seen([name])) if name else "...")
    sentences: list[Text] = [(in_prose(clauses), ".")]
    if always := [name for name in spec.variables if name not in spec.indicator_of]:
        sentences.append((notation.listing(always), f" {_is(always)} always seen."))
    return sentences


def _meaning(spec: Spec, indicator: str) -> tuple[str, ...]:
    node = spec.nodes[indicator]
    return (indicator, "on" if node.seen else "off", *node.indicates)


def assumptions(draft: Draft) -> list[Block]:
    """Return the assumptions, under the numbers that the draft gives them."""
    spec, notation = draft.question.spec, draft.notation
    blocks = [
        labelled(f"{draft.factorisation}.", _factorisation(notation)),
        labelled(f"{draft.positivity}.", [_positivity(notation)]),
    ]
    if spec.known:
        blocks.append(labelled(f"{draft.knowledge}.", [_knowledge(draft.question)]))
    conditions = draft.stated
    of_route = [condition for condition in conditions if condition.of_route]
    for run in runs([tuple(re.findall(r"\w+", each.text)) for each in conditions]):
        alike = [conditions[k] for k in run]
        if of_route and of_route[0] in alike:
            blocks.append(Paragraph(_OF_ROUTE))
        stated = [_condition(draft, condition) for condition in alike]
        if len(alike) > _MOST_ALIKE:
            stated[1:-1] = [labelled(f"{draft.assumptions(alike[1:-1])}.", [Paragraph(_ALIKE)])]
        blocks += stated
    return blocks


def _condition(draft: Draft, condition: Condition) -> Block:
    return labelled(
        f"{draft.assumption(condition)}.", [Paragraph((_worded(draft, condition), "."))]
    )


_MOST_ALIKE = 4
_ALIKE = "The same, with the numbers in the names moved by one each time."
_OF_ROUTE = (
    "What follows is needed by this proof's route through the algebra. The proposition may hold "
    "without it."
)


def _factorisation(notation: Notation) -> list[Block]:
    spec = notation.spec
    factors = terms.times(*(Term((name,), node.parents) for name, node in spec.nodes.items()))
    formula = notation.equation(Term(tuple(spec.nodes)), factors)
    blocks: list[Block] = [Paragraph("The law factorises by the graph:")]
    blocks.append(Display([ended(formula, "," if spec.distributions else ".")]))
    if not spec.distributions:
        return blocks
    blocks += [Paragraph("where"), Items([_family(notation, name) for name in spec.distributions])]
    sharing: dict[str, list[Text]] = {}
    for parameter, interval in spec.intervals.items():
        sharing.setdefault(str(interval), []).append(Math(parameter))
    closing: list[Text] = [
        (in_prose(names), f" {'lie' if names[1:] else 'lies'} in {interval}.")
        for interval, names in sharing.items()
    ]
    if spec.parameters:
        closing.append("The parameters range over the values at which these are laws.")
    if len(spec.distributions) < len(spec.nodes):
        closing.append("The other factors are unrestricted.")
    return [*blocks, Paragraph(joined(closing, " "))]


def _family(notation: Notation, name: str) -> Text:
    from symident.model.functions import write

    node, law = notation.spec.nodes[name], notation.spec.distributions[name]
    left, given = notation.nodes([name]), notation.nodes(node.parents)
    if node.parents:
        left = Math(f"{left.text} | {given.text}", rf"{left.latex} \mid {given.latex}")
    family = " ".join(node.family.split())
    if "~" in family:  # A regression formula does not name its coefficients.
        arguments = (f"{key}={write(value)}" for key, value in law.arguments.items())
        family = f"{law.name}({', '.join(arguments)})"
    return Math(f"{left.text} ~", rf"{left.latex} \sim"), " ", Math(family)


def _positivity(notation: Notation) -> Paragraph:
    spec = notation.spec
    sentence: Text = "Each factor is positive at all values of its nodes"
    if spec.with_zeros:
        visits = joined([notation.nodes([name]) if name else "..." for name in _visits(spec)])
        sentence = sentence, ", except that once one of ", visits, " is missing, so are the rest"
    return Paragraph((sentence, "."))


def _visits(spec: Spec) -> list[str]:
    return elided(spec.monotone, lambda name: (name,), "")


def _knowledge(question: Question) -> Paragraph:
    known = [Math(quantity.text) for quantity in question.knowledge.quantities]
    equations = [Math(text) for text, _ in question.knowledge.equations]
    sentences: list[Text] = []
    if known:
        values = "values of " if len(known) > 1 else "value of "
        verb = "are" if len(known) > 1 else "is"
        sentences.append((f"The {values}", in_prose(known), f" {verb} known."))
    if equations:
        sentences.append(("It is known that ", in_prose(equations), "."))
    return Paragraph(joined(sentences, " "))


def _worded(draft: Draft, condition: Condition) -> Text:
    if condition in draft.wordings:
        return draft.wordings[condition]
    if condition.expression:
        return Math(f"{condition.expression} != 0")
    first = condition.text.partition(" ")[0]
    is_prose = first.isalpha() and first not in (
        *draft.question.spec.nodes,
        *draft.question.spec.parameters,
    )
    return first.capitalize() + condition.text.removeprefix(first) if is_prose else condition.text
