"""The lines of the atlas for one class of Markov equivalent graphs."""

from collections.abc import Mapping, Sequence

from symident import budget
from symident.errors import SymidentError
from symident.identify import planner
from symident.identify.facts import Facts, TimedOut
from symident.model.document import from_document
from symident.model.levels import with_levels
from symident.model.question import Question
from symident.model.spec import Spec
from symident.results import Result, Verdict
from symident.serialize import Json

QUERIES = ("target", "full")

Entry = dict[str, Json]


def classify(levels: int, evidence: bool, seconds: float, graphs: Sequence[str]) -> list[Entry]:
    """Return an entry for each graph. Without evidence, the first graph answers for its class."""
    if evidence and len(graphs) > 1:
        return [entry for graph in graphs for entry in classify(levels, True, seconds, [graph])]
    extra: Entry = {}
    results = {query: Result(query, Verdict.UNDECIDED, "") for query in QUERIES}
    try:
        spec = with_levels(from_document({"graph": graphs[0]}), levels)
        if evidence:
            results = {query: _check(Question.read(spec, query), seconds) for query in QUERIES}
        else:
            results = _verdicts(spec, seconds)
    except SymidentError as error:  # One graph must not hold up the rest for good.
        extra["error"] = str(error)
    if evidence:
        extra["evidence"] = {query: result.to_dict() for query, result in results.items()}
    return [_entry(graph, levels, results) | extra for graph in graphs]


def _check(question: Question, seconds: float) -> Result:
    with budget.allow(seconds):
        return planner.check(question)


def _verdicts(spec: Spec, seconds: float) -> dict[str, Result]:
    """Stop each query at its verdict. The target law is a margin of the full law."""
    full = _verdict(Question.read(spec, "full"), seconds, lambda facts: facts.is_decided)

    def is_enough(facts: Facts) -> bool:
        return facts.is_decided or (bool(full.unique) and facts.verdict == Verdict.LOCAL)

    target = _verdict(Question.read(spec, "target"), seconds, is_enough)
    return {"target": full if full.unique and not target.unique else target, "full": full}


def _verdict(question: Question, seconds: float, enough: planner.Enough) -> Result:
    with budget.allow(seconds):
        facts = planner.verdict(question, enough)
    facts.refuse_if_too_large()
    return Result(
        question.query.text, facts.verdict, "", unique=facts.unique, timed_out=facts.has(TimedOut)
    )


def _entry(graph: str, levels: int, results: Mapping[str, Result]) -> Entry:
    return {
        "graph": graph,
        **{query: results[query].verdict.value for query in QUERIES},
        "unique": {query: results[query].unique for query in QUERIES},
        "levels": levels,
        "timed_out": any(each.timed_out and each.unique is None for each in results.values()),
    }
