"""What a proof starts from: the model, what is seen of it, and the numbered assumptions."""

import re
from collections.abc import Iterator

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
from symident.model.expressions import Names, Term
from symident.model.names import listing
from symident.model.nodes import numbered
from symident.model.query_reader import read_knowledge
from symident.model.question import Question
from symident.model.spec import Spec
from symident.model.writing import bidirected
from symident.proofs import knowledge
from symident.proofs.draft import Draft, labelled
from symident.proofs.notation import Notation, elided, ended, in_prose, runs
from symident.report import pictures, tikz
from symident.report.diagram import lay_out

_MOST_DRAWN = 24
"""A graph with more nodes cannot be read on a page. Its factorisation says the same."""


def picture(spec: Spec) -> list[Block]:
    if len(spec.nodes) > _MOST_DRAWN:
        return []
    diagram = lay_out(spec)
    svg, mermaid = pictures.svg(diagram), pictures.mermaid(diagram)
    return [Figure(svg=svg, tikz=tikz.for_page(diagram), mermaid=mermaid)]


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
    for variable in spec.ordered(name for node in spec.nodes.values() for name in node.copies):
        copy, name = notation.nodes([spec.proxy_of[variable]]), notation.nodes([variable])
        sentences.append(
            (copy, " is ", name, " where that is seen, and one further value elsewhere.")
        )
    if question.using:
        sentences.append(("The only evidence is ", Math(question.using.text), "."))
    elif spec.indicators and not spec.samples:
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
        return [] if spec.samples else ["No variable can be missing."]
    clauses: list[Text] = []
    for name in elided(spec.indicators, lambda r: _meaning(spec, r), ""):
        hidden = list(spec.nodes[name].indicates) if name else []
        clause = notation.listing(hidden), f" {_is(hidden)} seen when "
        clauses.append((clause, notation.seen([name])) if name else "...")
    sentences: list[Text] = [(in_prose(clauses), ".")]
    always = [name for name in spec.variables if name not in spec.indicator_of]
    if always and not spec.samples:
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
        labelled(f"{draft.positivity}.", [_positivity(draft)]),
    ]
    if spec.has_statements:
        blocks.append(labelled(f"{draft.knowledge}.", knowledge.stated(draft.question)))
    if spec.samples:
        blocks.append(labelled(f"{draft.sampling}.", _samples(notation)))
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
    formula = notation.equation(Term(tuple(spec.nodes)), terms.times(*_factors(spec)))
    blocks: list[Block] = [Paragraph("The law factorises by the graph:")]
    blocks.append(Display([ended(formula, "," if spec.distributions else ".")]))
    blocks += _families(notation) if spec.distributions else []
    return [*blocks, *_envelope(notation)]


def _blocks(spec: Spec) -> list[Names]:
    """Return the sets of nodes that have one factor together."""
    joint = [spec.indicators] if spec.mechanism else spec.components
    return [spec.ordered(names) for names in (*spec.groups.values(), *joint) if len(names) > 1]


def _factors(spec: Spec) -> Iterator[Term]:
    block_of = {name: block for block in _blocks(spec) for name in block}
    for block in dict.fromkeys(block_of.get(name, (name,)) for name in spec.nodes):
        causes: set[str] = set()
        for node in map(spec.node, block):
            is_given_all = spec.mechanism and node.role == "indicator"
            causes.update(node.parents if is_given_all else node.drawn)
            causes.update(spec.proxy_of[name] for name in node.copies)
        yield Term(block, spec.ordered(causes.difference(block)))


def _envelope(notation: Notation) -> list[Block]:
    """Say which edges the steps allow for, besides those that are drawn."""
    spec, clauses = notation.spec, list[Text]()
    if spec.mechanism:
        clauses.append("an edge from each variable to each indicator")
    if blocks := [("(", notation.nodes(block), ")") for block in _blocks(spec)]:
        clauses.append(
            (
                "an edge to each node of a joint factor from that factor's conditions and from "
                "its earlier nodes, in the order ",
                in_prose(blocks),
            )
        )
    if any(node.copies for node in spec.nodes.values()):
        clauses.append("edges from a variable and its indicator in place of one from its seen copy")
    if not clauses:
        return []
    opening = "By the chain rule, the law then also factorises by a larger directed graph. It has "
    closing = ". These edges assume nothing. In the steps below, “the graph” is this larger one."
    return [Paragraph((opening, joined(clauses, ", and "), closing))]


def _families(notation: Notation) -> list[Block]:
    spec = notation.spec
    families = Items([_family(notation, name) for name in spec.distributions])
    sharing: dict[str, list[Text]] = {}
    for parameter, interval in spec.intervals.items():
        if parameter not in spec.outside_families:
            sharing.setdefault(str(interval), []).append(Math(parameter))
    closing: list[Text] = [
        (in_prose(names), f" {'lie' if names[1:] else 'lies'} in {interval}.")
        for interval, names in sharing.items()
    ]
    if spec.parameters:
        closing.append("The parameters range over the values at which these are laws.")
    if functions := [Math(name) for name in spec.functions]:
        unknown = "are unknown functions" if functions[1:] else "is an unknown function"
        closing.append(("Here ", in_prose(functions), f" {unknown}, with no restriction."))
    if len(spec.distributions) < len(spec.nodes):
        is_restricted = read_knowledge(spec).restrictions
        closing.append(
            f"The other factors {'have no family' if is_restricted else 'are unrestricted'}."
        )
    return [Paragraph("where"), families, Paragraph(joined(closing, " "))]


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


def _positivity(draft: Draft) -> Paragraph:
    spec, notation = draft.question.spec, draft.notation
    nodes, exceptions = spec.nodes.values(), list[Text]()
    if any(node.forced for node in nodes):
        visits = joined([notation.nodes([name]) if name else "..." for name in _visits(spec)])
        exceptions.append(("that once one of ", visits, " is missing, so are the rest"))
    if certain := [node.name for node in nodes if node.family and (node.zeros or node.is_cut_off)]:
        exceptions.append(("where the formula for ", notation.listing(certain), " makes it 0"))
    if any(node.zeros and not node.family for node in nodes):
        exceptions.append(f"at the events that {draft.knowledge} rules out")
    sentence: Text = "Each factor is positive at all values of its nodes"
    if exceptions:
        sentence = sentence, ", except ", joined(exceptions, ", and ")
    return Paragraph((sentence, "."))


def _samples(notation: Notation) -> list[Block]:
    spec, items = notation.spec, list[Text]()
    for sample in spec.samples:
        law = notation.law_among(spec.shown(sample), spec.selection(sample), sample.do)
        each = (", at each value of ", notation.listing(sample.do)) if sample.do else ""
        items.append((f"sample {sample.name}: ", law, each))
    closing: list[Text] = []
    if any(name in spec.proxied for sample in spec.samples for name in spec.shown(sample)):
        closing.append("A star marks a variable as it is recorded, with a value for “missing”.")
    if any(sample.given for sample in spec.samples):
        closing.append("A selected sample does not show how many units were left out of it.")
    if any(sample.do for sample in spec.samples):
        closing.append("An experiment sets its variables, and leaves every other factor as it is.")
    opening = Paragraph("The data show these laws of one population, and no others:")
    return [opening, Items(items), *([Paragraph(joined(closing, " "))] if closing else [])]


def _visits(spec: Spec) -> list[str]:
    return elided(spec.monotone, lambda name: (name,), "")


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
