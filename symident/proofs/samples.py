"""The proofs of verdicts on models with several samples."""

from collections.abc import Sequence

from symident.certificates import steps, terms
from symident.certificates.arguments import ByIdleKernel
from symident.certificates.steps import Identity
from symident.checker.graph.samples import SampleLedger
from symident.document.blocks import Block, Display, Items, Paragraph, Text
from symident.model.expressions import Term
from symident.model.names import listing
from symident.model.question import Question
from symident.model.spec import SampleDesign, Spec
from symident.proofs import do_calculus, proposition
from symident.proofs.draft import Draft
from symident.proofs.notation import ended, in_prose
from symident.verdicts import Verdict


def tell(draft: Draft) -> None:
    """Tell each line of the formula, and where the laws that it reads come from."""
    ledger, asked = SampleLedger(draft.question), proposition.subject(draft)
    draft.everywhere = True
    first = len(draft.steps)
    for step in map(steps.from_document, draft.result.steps):
        assert isinstance(step, Identity)
        sources = _sources(draft, ledger, [*terms.terms(step.right)], first)
        draft.step(draft.notation.tree(step.left), *_line(draft, step), Paragraph(sources))
        ledger.add(step)
    closing: Text = _sources(draft, ledger, ledger.asked() or [], first), " That gives ", asked, "."
    if (constant := draft.question.query.constant) is not None:
        draft.step("the query", Paragraph(("At every law, ", asked, f" is {constant}.")))
    elif draft.result.steps:
        draft.steps[-1][1].append(Paragraph(("What is shown or found now gives ", asked, ".")))
    else:
        draft.step("the query", Paragraph(closing))


def one_law(draft: Draft, spec: Spec) -> None:
    """Pass from the samples to the one observed law of every variable."""
    if draft.result.verdict == Verdict.NOT_IDENTIFIED:
        text = (
            "Suppose that one sample saw every variable of every unit. No sample is an experiment, "
            "or selects by a value that may be missing, so its law would give each of theirs. "
            "Below, it is the observed law."
        )
    elif whole := next(filter(spec.is_whole_but_for_selectors, spec.samples), None):
        text = (
            f"Sum out {listing(spec.selectors)}, on which no other node and no statement depends. "
            f"Sample {whole.name} sees every other variable of every unit. Below, it is the "
            "observed law. The others can only leave the query fewer values."
        )
    else:
        text = (
            f"Sample {next(filter(spec.is_whole, spec.samples)).name} sees every variable of every "
            "unit. Below, it is the observed law. The others can only leave the query fewer values."
        )
    draft.step("one sample", Paragraph(text))


def idle_kernel(draft: Draft, question: Question, argument: ByIdleKernel) -> None:
    """Prove `not-identified`. The question is the draft's, less any nodes set aside."""
    spec, notation, variable = question.spec, draft.notation, argument.variable
    kernel = notation.law([variable], spec.nodes[variable].parents)
    reason: Text = "No sample's law holds the kernel ", kernel, ". "
    if argument.selector:
        selector = notation.nodes([argument.selector])
        reason = (
            ("Only the samples that ", selector, " selects hold the kernel ", kernel),
            (", and each node of that kernel is a parent of ", selector, ". "),
        )
    text: Text = (
        (
            reason,
            f"So by {draft.cite('idle-kernel')}, it can change while the samples stay. ",
        ),
        ("The derivative of ", proposition.subject(draft), " in its entries is not 0 at one law "),
        "with the fewest levels, by exact arithmetic. The lemma carries that to almost every law.",
    )
    draft.step("an idle kernel", Paragraph(text))
    if spec.undeclared:
        opened = notation.listing(spec.undeclared)
        draft.state_spaces = (
            "for any finite state spaces of ",
            opened,
            " that hold the values named",
        )


def _line(draft: Draft, step: Identity) -> list[Block]:
    notation, left, right = draft.notation, step.left, step.right
    formula = Display([ended(notation.equation(left, right), ".")])
    if left.symbol == "OR":
        lemma = draft.cite("kept-odds")
        selecting = notation.listing(terms.named(right).difference(left.nodes))
        opening = "The graph lets ", selecting, " select by one side at a time. So by ", lemma, ","
        return [Paragraph(opening), formula]
    lemma = draft.cite("samples")
    moves = do_calculus.moves(draft.question.spec, step)
    if moves is None:
        cancelling = (
            f"Expand each probability below by {draft.factorisation}. The factors that sum to 1 "
            f"drop out, equal terms cancel, and the same is left on both sides. So by {lemma},"
        )
        return [Paragraph(cancelling), formula]
    if not moves:
        return [Paragraph("By the chain rule,"), formula]
    closing = "So" if isinstance(right, Term) else "So with the chain rule,"
    reasons = Items([_move(draft, move) for move in moves], "bullet")
    return [Paragraph(f"By {lemma}:"), reasons, Paragraph(closing), formula]


def _move(draft: Draft, move: do_calculus.Move) -> Text:
    notation, claim = draft.notation, move.claim
    cuts: list[Text] = [
        (f"the edges {side} ", notation.listing(nodes))
        for side, nodes in (("into", claim.weights), ("out of", claim.treatments))
        if nodes
    ]
    where: Text = (" without ", in_prose(cuts)) if cuts else ""
    holds = notation.independence(claim.left, claim.right, claim.given)
    equation = notation.equation(move.before, move.after)
    return equation, f" by rule {move.rule}, as the graph", where, " gives ", holds, "."


def _sources(draft: Draft, ledger: SampleLedger, laws: Sequence[Term], first: int) -> Text:
    clauses: list[Text] = []
    for law in dict.fromkeys(laws):
        places = [
            f"sample {origin.name}"
            if isinstance(origin, SampleDesign)
            else f"Step {first + origin}"
            if isinstance(origin, int)
            else draft.knowledge
            for origin in ledger.origins(law)
        ]
        clauses.append((draft.notation.tree(law), f" from {listing(dict.fromkeys(places))}"))
    return ("We have ", in_prose(clauses), ".") if clauses else ""
