"""Tell an argument that weights by response probabilities with known odds ratios."""

from symident.certificates.arguments import ByKnownTilts
from symident.document.blocks import Paragraph, Text
from symident.model.question import Question
from symident.proofs.draft import Draft


def tell(draft: Draft, question: Question, argument: ByKnownTilts) -> None:
    """The question is the draft's, less any nodes set aside."""
    spec, notation, draft.everywhere = question.spec, draft.notation, True
    nodes = [spec.nodes[name] for name in argument.indicators]
    lemma, blocks = draft.cite("known-log-odds"), []
    source = draft.factorisation + (f" and {draft.knowledge}" if spec.has_statements else "")
    for node in nodes:
        name, chance = notation.nodes([node.name]), notation.law([node.name], node.parents)
        text: Text = "The parents of ", name, " are always seen, so the data show ", chance, "."
        if hidden := [parent for parent in node.parents if parent in node.indicates]:
            text = (
                (f"By {source}, the terms in ", notation.listing(hidden), " of the log odds of "),
                (name, " are known, and any other parent is always seen. "),
                (f"By {draft.positivity} and {lemma}, the data determine ", chance, "."),
            )
        blocks.append(Paragraph(text))
    draft.step("the response probabilities", *blocks)
    held = {*question.query.nodes, *(parent for node in nodes for parent in node.parents)}
    units, law = notation.seen(argument.indicators), notation.law(held.union(argument.indicators))
    closing = f" by those probabilities. By the second part of {lemma}, this gives "
    text = "Divide the law of the units with ", units, closing, law, ", and so the query."
    draft.step("weighting", Paragraph(text))
