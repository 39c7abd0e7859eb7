"""`atlas`: the verdict on every graph of one size."""

from symident import budget
from symident.api.base import DEFAULT_TIMEOUT
from symident.atlases.summary import Atlas
from symident.outputs import Target
from symident.sweep import Runner


def atlas(
    variables: int,
    out: Target | None = None,
    *,
    levels: int = 2,
    evidence: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
    force: bool = False,
    timeout: float | None = DEFAULT_TIMEOUT,
    progress: budget.Progress | None = None,
) -> Atlas:
    """Classify every graph on this many variables, up to renaming, and count the verdicts.

    `out` gets a line of JSON for each graph. If it holds the start of the same run, the run goes
    on from there. `timeout` is for one verdict.

    >>> atlas(1).full["not-identified"]
    1
    """
    from symident.atlases.survey import survey

    runner = Runner(jobs, scheduler)
    with budget.allow(budget.seconds(None), progress):
        return survey(variables, levels, evidence, budget.seconds(timeout), runner, out, force)
