"""The lines of the atlas for one class of Markov equivalent graphs."""

from collections.abc import Sequence
from typing import Any

from symident import budget
from symident.errors import SymidentError
from symident.identify import planner
from symident.model.document import from_document
from symident.model.levels import with_levels
from symident.model.question import Question
from symident.results import Result, Verdict

QUERIES = ("target", "full")

Entry = dict[str, Any]


def classify(levels: int, evidence: bool, seconds: float, graphs: Sequence[str]) -> list[Entry]:
    """Return an entry for each graph. Without evidence, the first graph answers for its class."""
    if evidence and len(graphs) > 1:
        return [entry for graph in graphs for entry in classify(levels, True, seconds, [graph])]
    extra: Entry = {}
    try:
        results = (_checks if evidence else _verdicts)(graphs[0], levels, seconds)
    except SymidentError as error:  # One graph must not hold up the rest for good.
        results = {query: Result(query, Verdict.UNDECIDED, "") for query in QUERIES}
        extra["error"] = str(error)
    if evidence:
        extra["evidence"] = {query: result.to_dict() for query, result in results.items()}
    return [_entry(graph, levels, results) | extra for graph in graphs]


def _checks(graph: str, levels: int, seconds: float) -> dict[str, Result]:
    results = {}
    for query in QUERIES:
        with budget.allow(seconds):
            results[query] = planner.check(_question(graph, levels, query), 0)
    return results


def _verdicts(graph: str, levels: int, seconds: float) -> dict[str, Result]:
    """Stop each check at its verdict. The target law is a margin of the full law."""
    with budget.allow(seconds):
        full = planner.verdict(
            _question(graph, levels, "full"), lambda result: result.unique is not None
        )

    def enough(result: Result) -> bool:
        return result.unique is not None or (bool(full.unique) and result.verdict == Verdict.LOCAL)

    with budget.allow(seconds):
        target = planner.verdict(_question(graph, levels, "target"), enough)
    return {"target": full if full.unique and not target.unique else target, "full": full}


def _question(graph: str, levels: int, query: str) -> Question:
    return Question.read(with_levels(from_document({"graph": graph}), levels), query)


def _entry(graph: str, levels: int, results: dict[str, Result]) -> Entry:
    return {
        "graph": graph,
        **{query: results[query].verdict.value for query in QUERIES},
        "unique": {query: results[query].unique for query in QUERIES},
        "levels": levels,
        "timed_out": any(r.timed_out and r.unique is None for r in results.values()),
    }
