"""Classify every graph of one size, count the verdicts, and keep each line as it comes."""

import itertools
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import nullcontext
from functools import partial

from symident import budget
from symident.atlases import graphs
from symident.atlases.entries import QUERIES, Entry, classify
from symident.atlases.journal import Journal, opened
from symident.atlases.summary import KINDS, Atlas, kind
from symident.errors import InputError, LimitError
from symident.outputs import Target
from symident.results import Verdict
from symident.sweep import Runner

MAX_VARIABLES = 4
MAX_LEVELS = 4


def atlas(
    variables: int,
    out: Target | None = None,
    *,
    levels: int = 2,
    evidence: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
    force: bool = False,
    timeout: float | None = budget.DEFAULT_TIMEOUT,
    progress: budget.Progress | None = None,
) -> Atlas:
    """Classify every graph on this many variables, up to renaming, and count the verdicts.

    Parameters
    ----------
    variables : int
        From 1 to 4.
    out : path, optional
        A file that gets a line of JSON for each graph. If it holds the start of the same run, the
        run goes on from there.
    levels : int
        The number of levels of each variable.
    evidence : bool
        Whether each line holds its formula or counterexample.
    jobs, scheduler, progress : optional
        As for `Model.fit`.
    force : bool
        Whether to start again if `out` exists.
    timeout : float or None
        The seconds allowed for one verdict.

    Examples
    --------
    >>> atlas(1).full["not-identified"]
    1
    """
    runner, seconds = Runner(jobs, scheduler), budget.seconds(timeout)
    for name, number, least, most in (
        ("variables", variables, 1, MAX_VARIABLES),
        ("levels", levels, 2, MAX_LEVELS),
    ):
        if not isinstance(number, int) or number < least:
            raise InputError(f"The number of {name} must be a whole number, {least} or more.")
        if number > most:
            raise LimitError(f"The atlas goes up to {most} {name}, which is the limit.")
    if evidence and out is None:
        raise InputError("The evidence needs a file to go in. Name one with --out.")

    def fits(entry: Entry) -> bool:
        return (
            isinstance(entry.get("unique"), dict)
            and all(entry.get(q) in list(Verdict) and q in entry["unique"] for q in QUERIES)
            and (entry.get("levels"), "evidence" in entry) == (levels, evidence)
        )

    def entries(journal: Journal | None) -> Iterator[Entry]:
        classes = graphs.classes(variables)
        current, done = (yield from _recalled(journal, classes, fits)) if journal else ([], 0)
        # A class that was cut short is worked out whole, so that its lines are the same.
        waiting = itertools.chain([current] if current else [], classes)
        for lines in runner.answers(partial(classify, levels, evidence, seconds), waiting):
            fresh, done = lines[done:], 0
            if journal:
                journal.append(fresh)
            yield from fresh

    total, late, refused = graphs.count(variables), 0, 0
    counts = {query: Counter(dict.fromkeys(KINDS, 0)) for query in QUERIES}
    file = nullcontext() if out is None else opened(out, force)
    with budget.allow(budget.seconds(None), progress), file as journal:
        for entry in budget.track("Classifying graphs", entries(journal), total):
            late += bool(entry.get("timed_out"))
            refused += "error" in entry
            for query in QUERIES:
                counts[query][kind(entry[query], entry["unique"][query])] += 1
    return Atlas(
        variables, levels, total, dict(counts["target"]), dict(counts["full"]), late, refused
    )


def _recalled(
    journal: Journal, classes: Iterator[list[str]], fits: Callable[[Entry], bool]
) -> Generator[Entry, None, tuple[list[str], int]]:
    """Yield the stored entries. Return the class that they stop in, and how many of it are done."""
    for members in classes:
        for done, graph in enumerate(members):
            entry = journal.recall({"graph": graph})
            if entry is None:
                return members, done
            if not fits(entry):
                raise journal.foreign()
            yield entry
    journal.recall(None)
    return [], 0
