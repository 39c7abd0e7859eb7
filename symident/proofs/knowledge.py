"""The assumption that says what holds of the law besides its graph, and what is known of it."""

from symident.document.blocks import Block, Items, Math, Paragraph, Text, joined
from symident.model import prose, shorthands
from symident.model.free_parameters import parameter_range
from symident.model.queries import Query
from symident.model.question import Question
from symident.model.restrictions import NoInteraction, Restriction
from symident.model.spec import Mechanism, Pattern, Spec
from symident.proofs.notation import Notation, in_prose

_MOST_LISTED = 8
"""A shorthand that stands for more restrictions is stated in words alone."""
_BORROWED = "In each pattern, the missing values given the seen ones have the law that they have "
_AFTER_DROPOUT = "Given the earlier visits, a visit after dropout has the law that it has in those "
_MEANINGS = {
    "mar": "The chance of each pattern depends only on the values that it shows.",
    "no-self-censoring": (
        "Each indicator is independent of what it hides, given all the other variables and "
        "indicators."
    ),
    "ccmv": f"{_BORROWED}in the complete cases.",
    "acmv": f"{_AFTER_DROPOUT}who came to it.",
    "ncmv": f"{_AFTER_DROPOUT}for whom it was the last.",
}


def stated(question: Question) -> list[Block]:
    """Return the restrictions that the model's shorthands stand for, and then what is known."""
    spec, notation = question.spec, Notation(question.spec)
    blocks: list[Block] = []
    meanings, implied = _meanings(notation), shorthands.implied(spec)
    if 0 < len(implied) <= _MOST_LISTED:
        blocks.append(Paragraph(joined([*meanings, "That is:"], " ")))
        blocks.append(Items([_restriction(notation, each) for each in implied]))
    elif meanings:
        blocks.append(Paragraph(joined(meanings, " ")))
    if spec.known:
        blocks.append(Paragraph(joined(_known(question), " ")))
    return blocks


def _meanings(notation: Notation) -> list[Text]:
    spec, sentences = notation.spec, list[Text]()
    if spec.mechanism:
        sentences += _mechanism(notation, spec.mechanism)
    if spec.undirected:
        sentences.append(
            "The undirected edges make a chain graph, in the sense of Lauritzen, Wermuth and "
            "Frydenberg: given the other nodes of its factor, an indicator depends only on its "
            "neighbours and its own parents."
        )
    if any(node.copies and not node.family for node in spec.nodes.values()):
        sentences.append("What acts through its seen copy has no effect where it is missing.")
    return sentences


def _mechanism(notation: Notation, mechanism: Mechanism) -> list[Text]:
    spec = notation.spec
    if mechanism.kind == "log-linear":
        terms = [notation.vector(term) for term in mechanism.terms if len(term) > 1]
        among: Text = ("a function of each of ", in_prose(terms), ", ") if terms else ""
        return [
            "The mechanism is log-linear: the logarithm of the indicators' factor is the sum of",
            (among, "a function of each indicator alone, and one of the variables alone."),
        ]
    if mechanism.kind != "pattern graph":
        return [f"{prose.mechanism(mechanism).capitalize()}.", _MEANINGS[mechanism.kind]]
    arrows = [
        Math(f"{first} -> {second}", rf"{first} \to {second}")
        for first, second in ([_digits(spec, each) for each in arrow] for arrow in mechanism.arrows)
    ]
    order = "Write a pattern as a digit for each of ", notation.listing(spec.indicators)
    return [
        (order, ", with 1 for seen. Only the patterns of the graph ", in_prose(arrows), " occur."),
        f"{_BORROWED}in that pattern's parents, taken together.",
    ]


def _digits(spec: Spec, pattern: Pattern) -> str:
    return "".join(str(int(name in pattern)) for name in spec.indicators)


def _restriction(notation: Notation, restriction: Restriction) -> Text:
    if isinstance(restriction, NoInteraction):
        law, among = notation.law(restriction.nodes), notation.listing(restriction.among)
        return "the logarithm of ", law, " is a sum of terms, none of which holds all of ", among
    return Math(shorthands.written(notation.spec, restriction).replace(" _||_ ", " ⊥ "))


def _known(question: Question) -> list[Text]:
    spec, notation = question.spec, Notation(question.spec)
    sentences: list[Text] = []
    if known := [Math(quantity.text) for quantity in question.knowledge.quantities]:
        values, verb = ("values", "are") if known[1:] else ("value", "is")
        sentences.append((f"The {values} of ", in_prose(known), f" {verb} known."))
    statements = question.statements.values()
    if claims := [_claim(notation, each) for each in statements if each.restricts]:
        sentences.append(("It is known that ", in_prose(claims), "."))
    for name in spec.outside_families:
        if any(name in each.names for each in statements):
            is_any = parameter_range(spec, name) == (None, None)
            where = " may be any number." if is_any else f" lies in {spec.intervals[name]}."
            sentences.append(("The parameter ", Math(name), where))
    return sentences


def _claim(notation: Notation, statement: Query) -> Text:
    if statement.restriction:
        return _restriction(notation, statement.restriction)
    if not statement.ranging:
        return Math(statement.text)
    return Math(statement.text), " at each value of ", notation.listing(statement.ranging)
