"""What `draw`, `report` and `prove` need: the obstruction, the verdicts and the remedies."""

import contextlib
import json
from typing import TYPE_CHECKING

from symident import budget
from symident.document.blocks import Block, Code, Folded, Heading, Paragraph, Strong, Verbatim
from symident.document.described import HTML_WIDTH
from symident.errors import InputError, LimitError, OutOfTimeError, UnsettledError
from symident.graphical import implications
from symident.model import sources
from symident.model.question import Question
from symident.model.spec import Spec
from symident.model.writing import to_toml
from symident.records import Obstruction
from symident.report import evidence
from symident.results import Result
from symident.verdicts import Verdict

if TYPE_CHECKING:
    from symident.api.analysis import Analysis
    from symident.proofs.proof import Proof
    from symident.suggest.results import Suggestions

_SECONDS_TO_MARK = 5.0
_NODES_SHOWN = 8
_REMEDIES_SHOWN = 3


def report_page(
    spec: Spec, queries: tuple[str, ...], seconds: float, analysis: "Analysis | None" = None
) -> str:
    """Return the page of `Model.report`, allowing `seconds` for each query."""
    from symident.document import html
    from symident.identify import planner
    from symident.report.model import describe
    from symident.suggest.advice import suggest

    questions = [Question.read(spec, text) for text in queries]
    marks, is_settled = None, []
    verdicts: list[Block] = []
    reasons: list[Block] = []
    for question in questions:
        with budget.allow(seconds):
            answer = suggest(question)
        result = answer.result
        if result.timed_out and not result.settled:  # The suggestions may have had the time.
            with budget.allow(seconds):
                again = planner.check(question)
            result = again if again.settled else result
        marks = marks or obstruction_of(question, result)
        is_settled.append(result.settled)
        title = result.subject
        if question.query.keyword:
            title = title[0].upper() + title[1:]
        verdicts += [Heading(title), *evidence.claim(result)]
        if not result.settled:
            verdicts += _remedies(answer)
        elif analysis:
            verdicts.append(analysis.summary(question.query.text))
        else:
            verdicts.append(_how_to_estimate(question, seconds))
        reasons += [
            Heading(f"Evidence on {result.subject}"),
            *evidence.details(result, HTML_WIDTH, False),
            *_proof_section(result),
        ]
    picture, *nodes = describe(spec, marks)
    model = [
        Heading("The model"),
        picture,
        *(nodes if len(spec.nodes) <= _NODES_SHOWN else [Folded("The variables", nodes)]),
        Folded("The model file", [Verbatim(to_toml(spec, queries))]),
    ]
    findings = analysis.document(is_settled) if analysis else []
    return html.page(spec.title or "Identification report", verdicts + model + findings + reasons)


def _remedies(answer: "Suggestions") -> list[Block]:
    from symident.suggest.results import remedies

    blocks = [*remedies(answer)]
    if len(answer) > _REMEDIES_SHOWN:
        shown, rest = blocks[: _REMEDIES_SHOWN + 1], blocks[_REMEDIES_SHOWN + 1 :]
        blocks = [*shown, Folded("More suggestions, and what is determined already", rest)]
    return [Heading("Suggestions: what would fix it?", 3), *blocks]


def _how_to_estimate(question: Question, seconds: float) -> Paragraph:
    """Name the method that `fit` would choose."""
    from symident.estimate.description import METHODS
    from symident.estimate.procedure import Procedure, Settings

    label, command = Strong("How to estimate it: "), Code("symident fit MODEL DATA")
    later = (
        " Levels that are read from the data may change that." if question.spec.undeclared else ""
    )
    try:
        with budget.allow(seconds / 3):
            settings = Settings(seconds=seconds / 6)
            method = Procedure(question.spec, [question.query.text], settings).method
    except OutOfTimeError:
        method = None
    except InputError as error:
        return Paragraph((label, command, f" needs more than the model gives. {error}{later}"))
    if method is None:
        return Paragraph(
            (label, "try ", command, ", which names its method or says what it lacks.")
        )
    more = " sets the estimates beside those of complete cases and of MAR."
    uses = f" uses {METHODS[method]}.{later} "
    return Paragraph((label, command, uses, Code("symident report MODEL --data DATA"), more))


def _proof_section(result: Result) -> list[Block]:
    if result.verdict == Verdict.UNDECIDED:
        return []
    try:
        proof = result.prove()
    except UnsettledError as error:
        return [Paragraph(f"No proof could be written. {error}")]
    cited = [Heading("Lemmas", 3), *proof.lemmas] if proof.lemmas else []
    return [Paragraph(proof.checked), Folded("The proof", [*proof.model, *proof.argument, *cited])]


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
