"""What `draw`, `report` and `prove` need: the obstruction, the verdicts and the remedies."""

import contextlib
import json
from typing import TYPE_CHECKING

from symident import budget
from symident.document.blocks import Block, Folded, Heading, Paragraph, Verbatim
from symident.document.described import HTML_WIDTH
from symident.errors import InputError, LimitError, UnsettledError
from symident.graphical import implications
from symident.model import sources
from symident.model.question import Question
from symident.model.spec import Spec
from symident.model.writing import to_toml
from symident.records import Obstruction
from symident.report import notes
from symident.results import Result
from symident.verdicts import Verdict

if TYPE_CHECKING:
    from symident.proofs.proof import Proof

_SECONDS_TO_MARK = 5.0


def report_page(spec: Spec, queries: tuple[str, ...], seconds: float) -> str:
    """Return the page of `Model.report`, allowing `seconds` for each query."""
    from symident.document import html
    from symident.report.model import describe
    from symident.suggest.advice import suggest
    from symident.suggest.results import remedies

    questions = [Question.read(spec, text) for text in queries]
    marks = None
    sections: list[Block] = []
    for question in questions:
        with budget.allow(seconds):
            answer = suggest(question)
        result, title = answer.result, answer.result.subject
        marks = marks or obstruction_of(question, result)
        if question.query.keyword:
            title = title[0].upper() + title[1:]
        sections += [Heading(title), *result.document(HTML_WIDTH), *_proof_section(result)]
        if not result.settled:
            sections += [Heading("Suggestions: what would fix it?", 3), *remedies(answer)]
    opening = [
        notes.paragraphs(notes.opening(spec.notes)),
        *describe(spec, marks),
        Folded("The model file", [Verbatim(to_toml(spec, queries))]),
    ]
    return html.page(spec.title or "Identification report", opening + sections)


def _proof_section(result: Result) -> list[Block]:
    if result.verdict == Verdict.UNDECIDED:
        return []
    try:
        proof = result.prove()
    except UnsettledError as error:
        return [Paragraph(f"No proof could be written. {error}")]
    cited = [Folded("The lemmas", proof.lemmas)] if proof.lemmas else []
    return [Heading("Proof", 3), *proof.model, *proof.argument, Paragraph(proof.checked), *cited]


def prove_saved(source: str, lemma_proofs: bool, timeout: float | None) -> "Proof":
    """Return the proof of a saved result, which rechecks it."""
    from symident.recheck import in_own_words

    try:
        result = Result.from_dict(json.loads(sources.read_text(source)))
    except (ValueError, RecursionError):
        raise InputError(
            "This is not the JSON of one result. Save one with `symident check MODEL --json`."
        ) from None
    with budget.allow(budget.seconds(timeout)):
        proof = result.prove(lemma_proofs)
        own = in_own_words(result)
        return proof if own is result else own.prove(lemma_proofs)


def obstruction_of(question: Question, result: Result | None = None) -> Obstruction | None:
    """Return the obstruction that bears on a query, unless something gets around it."""
    from symident.identify import planner

    in_graph = implications.obstruction(question.spec, question.query)
    if in_graph and not implications.is_to_blame(question, in_graph):
        in_graph = None
    if in_graph and result is None:
        with contextlib.suppress(LimitError), budget.allow(_SECONDS_TO_MARK):
            result = planner.check(question, 0)
    if result is None:
        return in_graph
    return None if result.settled else result.obstruction or in_graph
