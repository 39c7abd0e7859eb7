"""Proofs that the data give a query one value, or isolated ones, in a model with families."""

from collections.abc import Collection

from flint import ctx

from symident.algebra.spans import PRECISION
from symident.certificates import steps
from symident.certificates.families import BySolving, Evidence, NodeLaw
from symident.checker.families.closed_values import nodes_behind
from symident.checker.families.family_ranks import Ranks
from symident.document.blocks import Math, Paragraph, Text, joined
from symident.model.expressions import Causal, Mediated, Parameter, Prob, leaves
from symident.model.functions import symbol
from symident.model.question import Question
from symident.proofs import proposition, refutations
from symident.proofs.draft import Draft
from symident.proofs.notation import in_prose
from symident.proofs.observables import Sources
from symident.proofs.solution_text import SolutionText
from symident.proofs.steps import tell_steps
from symident.verdicts import Verdict


def solve(draft: Draft, question: Question, argument: BySolving) -> None:
    """Prove a positive verdict. The question is the draft's, less any nodes set aside."""
    with ctx.workprec(PRECISION):
        sources = Sources(draft, question, argument.evidence)
        is_sure = draft.result.verdict == Verdict.IDENTIFIED
        if is_sure and question.query.keyword == "target" and sources.data.has_tails:
            refutations.tails(draft, question.spec)
            return
        solution = SolutionText(sources, argument)
        solution.tell()
        _query(sources, argument.evidence, solution.found, "what is found")


def isolate(draft: Draft, question: Question, evidence: Evidence) -> None:
    """Prove `local`."""
    with ctx.workprec(PRECISION):
        sources = Sources(draft, question, evidence)
        rank, count = len(Ranks(sources.data).lower()), len(sources.data.domain.parameters)
    name, names = symbol("h"), list[Text]()
    while name.name in (*question.spec.nodes, *question.spec.parameters):
        name = symbol(f"{name}h")
    for function in evidence.functions:
        if isinstance(function, NodeLaw):
            names.append(sources.node_law(function))
        elif value := sources.value(function):
            names.append(value)
        else:
            called = Math(f"{name}{len(names) + 1}")
            draft.step(sources.title(function), *sources.introduction(function, called))
            names.append(called)
    if any(isinstance(f, NodeLaw) and f.source == "tails" for f in evidence.functions):
        refutations.tails(draft, question.spec)
    text: Text = "So the evidence determines ", in_prose([*dict.fromkeys(names)])
    if any(function.scopes for function in sources.data.functions):
        text = text, ", from which differences remove the unknown functions"
    text = text, f". These values are analytic in the {count} free parameters, and in ball "
    text = text, f"arithmetic their Jacobian has a minor of size {rank} that is not 0."
    if rank < count:
        text = text, " That is its generic rank, and the gradients of what the query needs do not"
        text = text, " raise it, as computed at a random point modulo a prime."
    fixed = "the parameters" if rank == count else "what the query needs"
    text = text, f" By {draft.cite('local-rank')}, at almost every law the evidence leaves {fixed}"
    draft.step("the rank", Paragraph((text, " only isolated values.")))
    every = [s.name for s in sources.data.domain.parameters] if rank == count else []
    _query(sources, evidence, every, "those values")
    refutations.twin(draft)


def _query(sources: Sources, evidence: Evidence, solved: Collection[str], found: str) -> None:
    """Go from the parameters to the query, unless it is written in them."""
    draft, data, spec = sources.draft, sources.data, sources.spec
    query, asked = data.question.query, proposition.subject(draft)
    parts = [leaf for _, cell in query.cells for leaf in leaves(cell)]
    is_direct = not query.law and all(isinstance(leaf, Parameter) for leaf in parts)
    if draft.steps and (is_direct or (query.keyword == "parameters" and spec.parameters)):
        return
    terms = (leaf for leaf in parts if isinstance(leaf, Prob | Causal | Mediated))
    behind = {*data.model.bearing(query.law)}.union(*(nodes_behind(data.model, x) for x in terms))

    def is_given(node: str, seen: Collection[str] = ()) -> bool:
        laws = () if node in data.model.unrestricted else data.node_law(node, seen).values()
        is_solved = all(s.name in solved for law in laws for s in law.parameters)
        return (node not in data.model.unrestricted and is_solved) or data.is_found(node, seen)

    sentences: list[Text] = []
    needed = spec.variables if evidence.closing else behind.intersection(spec.variables)
    if not (data.question.using or spec.latents or all(map(is_given, needed))):
        if all(is_given(r, spec.indicators) for r in spec.indicators):
            sentences.append(
                "We now have each indicator's chance of a response in a complete case. Dividing "
                "the complete cases' density by their product gives the target law."
            )
        elif data.has_tails:
            sentences.append(f"The target law is determined by {sources.by_tails}.")
    if evidence.closing:
        sentences.append(f"The steps below take the target law from {found}.")
        draft.step("the target law", Paragraph(joined(sentences, " ")))
        tell_steps(draft, [*map(steps.from_document, evidence.closing)])
        sentences = []
    sentences.append(
        (f"By {draft.factorisation}, ", asked, f" is a function of {found} and what is observed.")
    )
    if draft.steps:
        draft.steps[-1][1].append(Paragraph(joined(sentences, " ")))
    else:
        draft.step("the query", Paragraph(joined(sentences, " ")))
