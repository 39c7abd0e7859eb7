"""`atlas`: the verdict on every graph of one size."""

from typing import TYPE_CHECKING

from symident import budget
from symident.api.model import DEFAULT_TIMEOUT
from symident.outputs import Target

if TYPE_CHECKING:
    from symident.atlases.summary import Atlas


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
) -> "Atlas":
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
    from symident.atlases.survey import survey
    from symident.sweep import Runner

    runner = Runner(jobs, scheduler)
    with budget.allow(budget.seconds(None), progress):
        return survey(variables, levels, evidence, budget.seconds(timeout), runner, out, force)
