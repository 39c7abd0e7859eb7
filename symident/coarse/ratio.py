"""The likelihood-ratio test of car, within a parametric model, against any coarsening.

The statistic is not chi-squared: the alternative is not identified, and the null may lie on a
boundary. So its law is simulated from the fitted null: the estimate, and the table l[U] that
attains c, with what is left of each row going to the state alone. Each replicate is fitted afresh,
boundary supports included.

By default the simulation stops at the tenth replicate that reaches the observed statistic, and the
p-value is ten over the number drawn. That sequential rule is valid, and quick when p is large.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

import numpy as np

from symident.coarse import likelihood, parametric
from symident.coarse.data import Data
from symident.coarse.family import Family
from symident.coarse.local_maxima import TIE
from symident.coarse.parametric import Estimate, Fit, StrataSearch
from symident.coarse.space import Members
from symident.errors import InputError, LimitError, OutOfTimeError
from symident.numerics.arrays import Floats
from symident.sweep import Runner

REPLICATES = 199
MAX_REPLICATES = 1_000_000
MAX_RESOLVED = 10**9
"""With more units, a statistic that was rounded to 0 may be above 0.02."""

_FEWEST = 19
_ENOUGH = 10
_STARTS = 2


@dataclass(frozen=True)
class CarTest:
    """A test of strong or weak car.

    Attributes
    ----------
    assumption : str
    statistic : float
        Twice the log of the likelihood ratio.
    p_value : float or None
        None if there could be no test.
    replicates : int
        The number drawn.
    note : str
        Why there was no test, or why it stopped early.
    """

    assumption: str
    statistic: float
    p_value: float | None
    replicates: int
    note: str = ""

    @property
    def standard_error(self) -> float | None:
        """The Monte Carlo error of the p-value."""
        p = self.p_value
        return None if p is None else math.sqrt(p * (1 - p) / max(1, self.replicates))


def car_test(
    data: Data,
    family: Family,
    assumption: str = "strong",
    *,
    replicates: int | None = None,
    seed: int = 0,
    jobs: int = 1,
    scheduler: str | None = None,
    fitted: Fit | None = None,
) -> CarTest:
    """Test strong or weak car by a parametric bootstrap.

    Parameters
    ----------
    data : Data
    family : Family
    assumption : {"strong", "weak"}
    replicates : int, optional
        The number to draw. By default up to 199, stopping once the p-value is plainly large.
    seed : int
    jobs : int
        The number of processes.
    scheduler : str, optional
        The address of a Dask scheduler to run them on.
    fitted : Fit, optional
        The result of `fit`, to save fitting again.
    """
    if assumption not in ("weak", "strong"):
        raise InputError(f'The assumption to test is "weak" or "strong", not {assumption!r}.')
    most = REPLICATES if replicates is None else replicates
    if most < 0 or seed < 0:
        raise InputError("The number of replicates and the seed cannot be negative.")
    if most > MAX_REPLICATES:
        raise LimitError(f"The limit is {MAX_REPLICATES:,} replicates.")
    runner = Runner(jobs, scheduler)
    data = parametric.on_states(data, family)
    fitted = fitted or parametric.fit(data, family)
    statistic = fitted.statistics[assumption]
    estimate = fitted.weak if assumption == "weak" else fitted.strong
    if not statistic:
        if data.total > MAX_RESOLVED and not (estimate.exact and estimate.is_global):
            return CarTest(assumption, 0.0, None, 0, "past 10^9 units, rounding can hide a misfit")
        return CarTest(assumption, 0.0, 1.0, 0)
    if any(count.denominator > 1 for count in data.counts):
        return CarTest(assumption, statistic, None, 0, "the counts are not whole numbers")
    drawn, reached, note = 0, 0, "" if most else "no replicate was asked for"
    try:
        chances = _chances(data, estimate, assumption)
        point = np.array(list(estimate.values.values()), dtype=float)
        work = partial(_replicate, family, assumption, point, chances, int(data.total), seed)
        for value in runner.map(f"Testing {assumption} car", work, range(most), most):
            drawn += 1
            reached += value >= statistic * (1 - 1e-7)
            if replicates is None and reached == _ENOUGH:
                return CarTest(assumption, statistic, reached / drawn, drawn)
    except OutOfTimeError:
        note = "the time allowed ran out"
    if drawn < _FEWEST and not reached:
        note = note or f"it takes {_FEWEST} replicates to reject at 5%"
        return CarTest(assumption, statistic, None, drawn, note)
    return CarTest(assumption, statistic, (reached + 1) / (drawn + 1), drawn, note)


def _chances(data: Data, estimate: Estimate, assumption: str) -> dict[Members, float]:
    """Return the probability of recording each set, under the fitted null."""
    table = likelihood.factor(data, estimate.support if assumption == "weak" else "*").table
    p = np.array(list(estimate.law.values()), dtype=float)
    left = p.copy()
    chances: dict[Members, float] = {}
    for members, entry in zip(data.sets, table.values(), strict=True):
        parts = float(entry) * p[list(members)]
        chances[members] = parts.sum()
        left[list(members)] -= parts
    for w in np.flatnonzero(left > 1e-12).tolist():
        chances[w,] = chances.get((w,), 0) + left[w]
    return chances


def _replicate(
    family: Family,
    assumption: str,
    point: Floats,
    chances: dict[Members, float],
    size: int,
    seed: int,
    index: int,
) -> float:
    shares = np.array(list(chances.values()))
    counts = np.random.default_rng([seed, index]).multinomial(size, shares / shares.sum())
    data = Data.of(family.space, zip(chances, map(Fraction, counts.tolist()), strict=True))
    search = StrataSearch(data, family, _STARTS, [point])
    maxima = search.best_of_strata if assumption == "weak" else search.maxima(family.whole)
    best = min(maxima, key=lambda maximum: search.loss(maximum, assumption))
    loss = search.loss(best, assumption)
    return 0.0 if loss < TIE else search.statistic(loss, search.unrestricted([best]).loss)
