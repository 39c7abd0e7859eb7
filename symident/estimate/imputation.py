"""Multiple imputation under MAR, for comparison: chained equations from statsmodels.

Each variable that can be missing is imputed by predictive mean matching on the main effects of
all the others, so every imputed value is one that was seen. The fits are pooled by Rubin's rules.
"""

import math
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from symident import budget
from symident.data.sample import Sample
from symident.errors import InputError, LimitError
from symident.estimate.estimates import LEVEL, Estimate, Estimates
from symident.estimate.numeric import Numeric
from symident.extras import need

IMPUTATIONS = 10
MAX_UNITS = 1_000_000

_BURN_IN, _SPACING, _DONORS = 5, 2, 5


def completed(model: Numeric, sample: Sample, seed: Any) -> Iterator[Sample]:
    """Yield copies of a sample with every variable filled in."""
    mice = need("statsmodels.imputation.mice", "impute", "Multiple imputation")
    import pandas as pd

    spec = model.spec
    if (sample.counts % 1).any():
        raise InputError("Multiple imputation needs counts that are whole numbers.")
    if sample.counts.sum() > MAX_UNITS:
        raise LimitError(f"Multiple imputation takes at most {MAX_UNITS:,} units.")
    if any(spec.nodes[name].dimension for name in spec.indicator_of):
        raise InputError("Multiple imputation cannot fill in a vector. Use the method ignorable.")
    sample = sample.take(np.repeat(np.arange(len(sample.counts)), sample.counts.astype(int)))
    sample = replace(sample, counts=np.ones(len(sample.counts)))
    values = model.values_of(sample)
    # The library reads column names as formulas, so it never sees the user's.
    columns = [(name, c) for name in spec.variables for c in model.columns(name)]
    frame = pd.DataFrame({f"v{k}": values[column] for k, (_, column) in enumerate(columns)})
    terms = {
        f"v{k}": f"C(v{k})" if 2 < len(spec.nodes[name].levels) <= 12 else f"v{k}"
        for k, (name, _) in enumerate(columns)
    }
    # Among donors that tie, the library always takes the same few. Noise spreads its choice.
    rng = np.random.default_rng(seed).spawn(1)[0]
    frame["noise"], terms["noise"] = rng.normal(size=len(frame)), "noise"
    if sample.weights is not None:
        frame["weight"], terms["weight"] = sample.weights, "weight"
    gaps = {f"v{k}": name for k, (name, c) in enumerate(columns) if np.isnan(values[c]).any()}
    chain = mice.MICEData(frame, k_pmm=_DONORS, rng=rng)
    for own in gaps:
        others = " + ".join(term for column, term in terms.items() if column != own)
        chain.set_imputer(own, others, k_pmm=_DONORS)
    for count in range(IMPUTATIONS):
        budget.check()
        chain.data["noise"] = rng.normal(size=len(frame))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            chain.update_all((_SPACING if count else _BURN_IN) if len(gaps) > 1 else 1)
        filled = {name: chain.data[own].to_numpy(copy=True) for own, name in gaps.items()}
        yield replace(sample, values={**sample.values, **filled})


def pooled(fits: list[Estimates]) -> Estimates:
    """Return the mean of the estimates, with the variance within and between them."""
    points = np.array([[own.estimate for own in fit.values.values()] for fit in fits])
    within = np.mean([fit.covariance for fit in fits], axis=0)
    between = (1 + 1 / len(fits)) * np.atleast_2d(np.cov(points.T))
    values = {}
    for k, (name, mean) in enumerate(
        zip(fits[0].values, points.mean(axis=0).tolist(), strict=True)
    ):
        variance = within[k, k] + between[k, k]
        values[name] = Estimate(mean)
        if variance > 0:
            df = (len(fits) - 1) / max(between[k, k] / variance, 1e-6) ** 2
            reach = float(special.stdtrit(df, (1 + LEVEL) / 2)) * math.sqrt(variance)
            values[name] = Estimate(mean, math.sqrt(variance), mean - reach, mean + reach)
    return Estimates(
        "mi",
        values,
        within + between,
        errors=f"Rubin's rules on {len(fits)} imputations",
        converged=all(fit.converged for fit in fits),
        notes=tuple(dict.fromkeys(note for fit in fits for note in fit.notes))[:3],
    )
