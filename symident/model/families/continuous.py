"""The families that have a density."""

import itertools
from collections.abc import Sequence

import numpy as np
import sympy
from sympy import E, Expr, S, gamma, pi
from sympy.polys.matrices import DomainMatrix

from symident.errors import InputError, LimitError
from symident.model.families.discrete import bernoulli
from symident.model.families.distribution import (
    Arguments,
    Distribution,
    Floats,
    Powers,
    special,
    stats,
)
from symident.model.functions import complement, indicator

MAX_DIMENSION = 30
MAX_COVARIANCE_DIGITS = 30
MAX_SYMBOLIC_COVARIANCE = 10
"""The most distinct parameters in a covariance matrix that is not diagonal."""

_TINY, _ALMOST_ONE = 1e-300, 1 - 2.0**-53
"""A share is kept from rounding to 0 or 1, where it has no density."""


def exponential(rate: Expr) -> Distribution:
    return gamma_family(S.One, rate)


def gamma_family(shape: Expr, rate: Expr | None = None, mean: Expr | None = None) -> Distribution:
    given = {"rate": rate} if mean is None else {"mean": mean}
    rate = shape / mean if rate is None else rate

    def scale(a: Arguments) -> Floats:
        return a["mean"] / a["shape"] if "mean" in a else 1 / a["rate"]

    return Distribution(
        lambda x: [(rate, shape), (x[0], shape - 1), (E, -rate * x[0]), (gamma(shape), -1)],
        {"shape": shape, **given},
        [shape / rate],
        {"the shape": shape, **{f"the {name}": value for name, value in given.items()}},
        kind="positive",
        quantile=lambda u, a: [stats().gamma.ppf(u[0], a["shape"]) * scale(a)],
        shapes=[shape],
        variance=[shape / rate**2],
        cdf=lambda x, a: stats().gamma.cdf(x / scale(a), a["shape"]),
    )


def two_part(positive: Expr, mean: Expr, shape: Expr) -> Distribution:
    switch, amount = bernoulli(positive), gamma_family(shape, mean=mean)

    def powers(x: Sequence[Expr]) -> Powers:
        on = indicator(x[0] > 0)
        return switch.powers([on]) + [(base, on * e) for base, e in amount.powers(x) if on != 0]

    return Distribution(
        powers,
        {**switch.arguments, **amount.arguments},
        [positive * mean],
        {**switch.positive, **amount.positive},
        [(0,)],
        "positive",
        amount.quantile,
        variance=[positive * mean**2 * (1 + 1 / shape - positive)],
        cdf=amount.cdf,
    )


def weibull(shape: Expr, scale: Expr) -> Distribution:
    def powers(x: Sequence[Expr]) -> Powers:
        hazard = sympy.exp(shape * (sympy.log(x[0]) - sympy.log(scale))) if x[0] != 0 else S.Zero
        return [(shape, 1), (scale, -shape), (x[0], shape - 1), (E, -hazard)]

    first, second = gamma(1 + 1 / shape), gamma(1 + 2 / shape)
    return Distribution(
        powers,
        {"shape": shape, "scale": scale},
        [scale * first],
        {"the shape": shape, "the scale": scale},
        kind="positive",
        quantile=lambda u, a: [a["scale"] * (-np.log1p(-u[0])) ** (1 / a["shape"])],
        variance=[scale**2 * (second - first**2)],
        cdf=lambda x, a: -np.expm1(-((x / a["scale"]) ** a["shape"])),
    )


def log_normal(meanlog: Expr, var: Expr) -> Distribution:
    of_log, mean = normal(meanlog, var), sympy.exp(meanlog + var / 2)
    return Distribution(
        lambda x: [*of_log.powers([sympy.log(x[0])]), (x[0], -1)],
        {"meanlog": meanlog, "var": var},
        [mean],
        of_log.positive,
        kind="positive",
        quantile=lambda u, a: [np.exp(a["meanlog"] + special().ndtri(u[0]) * a["var"] ** 0.5)],
        from_normal=lambda u: [sympy.exp(meanlog + sympy.sqrt(var) * u[0])],
        variance=[mean**2 * (sympy.exp(var) - 1)],
        cdf=lambda x, a: special().ndtr((np.log(x) - a["meanlog"]) / a["var"] ** 0.5),
    )


def beta(mean: Expr, precision: Expr) -> Distribution:
    first, second = mean * precision, complement(mean) * precision

    def shapes(a: Arguments) -> tuple[Floats, Floats]:
        return a["mean"] * a["precision"], (1 - a["mean"]) * a["precision"]

    return Distribution(
        lambda x: [
            (x[0], first - 1),
            (1 - x[0], second - 1),
            (gamma(precision), 1),
            (gamma(first), -1),
            (gamma(second), -1),
        ],
        {"mean": mean, "precision": precision},
        [mean],
        {"the mean": mean, "one minus the mean": complement(mean), "the precision": precision},
        kind="positive",
        quantile=lambda u, a: [stats().beta.ppf(u[0], *shapes(a)).clip(_TINY, _ALMOST_ONE)],
        shapes=[first, second],
        variance=[mean * complement(mean) / (1 + precision)],
        cdf=lambda x, a: stats().beta.cdf(x, *shapes(a)),
        is_share=True,
    )


def student_t(mean: Expr, scale: Expr, df: Expr) -> Distribution:
    """`mean` is the centre. It is the mean only where there is one, with `df` above 1."""
    return Distribution(
        lambda x: [
            (gamma((df + 1) / 2), 1),
            (gamma(df / 2), -1),
            (pi, -S.Half),
            (df, df / 2),
            (scale, df),
            (df * scale**2 + (x[0] - mean) ** 2, -(df + 1) / 2),
        ],
        {"mean": mean, "scale": scale, "df": df},
        [mean],
        {"the scale": scale, "the number of degrees of freedom": df},
        kind="real",
        quantile=lambda u, a: [a["mean"] + a["scale"] * stats().t.ppf(u[0], a["df"])],
        variance=[scale**2 * df / (df - 2)] if df.is_Rational and df > 2 else [],
        cdf=lambda x, a: stats().t.cdf((x - a["mean"]) / a["scale"], a["df"]),
        tail_index=df,
    )


def normal(mean: Expr, var: Expr | None = None, sd: Expr | None = None) -> Distribution:
    spread = {"var": var} if sd is None else {"sd": sd}
    variance: Expr = var if sd is None else sd**2
    return Distribution(
        lambda x: [
            (2 * pi, -S.Half),
            (variance, -S.Half),
            (E, -((x[0] - mean) ** 2) / (2 * variance)),
        ],
        {"mean": mean, **spread},
        [mean],
        {"the variance": var} if sd is None else {"the standard deviation": sd},
        kind="real",
        quantile=lambda u, a: [
            a["mean"] + special().ndtri(u[0]) * (a["sd"] if "sd" in a else a["var"] ** 0.5)
        ],
        normal=True,
        from_normal=lambda u: [mean + (sympy.sqrt(var) if sd is None else sd) * u[0]],
        variance=[variance],
    )


def multivariate_normal(mean: Sequence[Expr], cov: Sequence[Sequence[Expr]]) -> Distribution:
    size = len(mean)
    if size > MAX_DIMENSION:
        raise LimitError(f"A vector may have at most {MAX_DIMENSION} components.")
    if len(cov) != size or any(len(row) != size for row in cov):
        raise InputError(f"The mean has {size} components, so cov must be {size} lists of {size}.")
    matrix = sympy.Matrix(cov)
    if not (matrix - matrix.T).expand().is_zero_matrix:
        raise InputError("The covariance matrix must be symmetric.")
    if not matrix.is_diagonal() and len(matrix.free_symbols) > MAX_SYMBOLIC_COVARIANCE:
        raise LimitError(
            f"A covariance matrix may hold at most {MAX_SYMBOLIC_COVARIANCE} parameters unless it "
            "is diagonal. Give numbers for the entries that are known."
        )
    if any(max(abs(r.p), r.q) >= 10**MAX_COVARIANCE_DIGITS for r in matrix.atoms(sympy.Rational)):
        raise LimitError(
            f"A number in a covariance may have at most {MAX_COVARIANCE_DIGITS} digits."
        )
    exact = DomainMatrix.from_Matrix(matrix).to_field()
    minors = [S.One, *(exact.domain.to_sympy(exact[:k, :k].det()) for k in range(1, size + 1))]
    if 0 in minors:
        raise InputError(
            "The covariance matrix must be positive definite, and this one is singular."
        )
    pivots = [sympy.factor(b / a) for a, b in itertools.pairwise(minors)]
    precision = exact.inv().to_Matrix()
    pairs = list(itertools.combinations_with_replacement(range(size), 2))

    def powers(x: Sequence[Expr]) -> Powers:
        gaps = [value - centre for value, centre in zip(x, mean, strict=True)]
        terms = (sympy.Mul(precision[i, j] / (1 + (i == j)), gaps[i], gaps[j]) for i, j in pairs)
        return [(2 * pi, -size * S.Half), *((p, -S.Half) for p in pivots), (E, -sympy.Add(*terms))]

    def from_normal(u: Sequence[Expr]) -> list[Expr]:
        lower = matrix.LDLdecomposition(hermitian=False)[0].applyfunc(sympy.factor)
        shifts = lower * sympy.Matrix([sympy.sqrt(p) * x for p, x in zip(pivots, u, strict=True)])
        return [centre + shift for centre, shift in zip(mean, shifts, strict=True)]

    def quantile(u: Floats, a: Arguments) -> list[Floats]:
        entries = [
            [a[f"cov[{min(i, j) + 1},{max(i, j) + 1}]"] + 0 * u[0] for j in range(size)]
            for i in range(size)
        ]
        roots = np.linalg.cholesky(np.moveaxis(np.array(entries), -1, 0))
        shifts = np.einsum("nij,jn->in", roots, special().ndtri(u))
        return [a[f"mean[{i + 1}]"] + shifts[i] for i in range(size)]

    return Distribution(
        powers,
        {f"mean[{i + 1}]": m for i, m in enumerate(mean)}
        | {f"cov[{i + 1},{j + 1}]": matrix[i, j] for i, j in pairs},
        mean,
        {
            f"the variance of component {k + 1}, given those before it,": p
            for k, p in enumerate(pivots)
        },
        kind="real",
        quantile=quantile,
        normal=True,
        from_normal=from_normal,
        variance=[matrix[i, j] for i, j in pairs],
    )
