"""The distribution families. Each is written once, and serves the symbolic and numeric sides.

A density is a list of (base, exponent) pairs, so that it and its logarithm come from one formula.
"""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import sympy
from sympy import E, S, factorial, gamma, pi
from sympy.polys.matrices import DomainMatrix

from symident.errors import InputError, LimitError
from symident.model.functions import Phi, complement, expit, indicator
from symident.model.levels import MAX_LEVELS

MAX_DIMENSION = 30
MAX_SUPPORT = 2_000
MAX_COVARIANCE_DIGITS = 30
MAX_SYMBOLIC_COVARIANCE = 10
"""The most distinct parameters in a covariance matrix that is not diagonal."""

Powers = list[tuple[Any, Any]]
Kind = Literal["real", "positive", "count"]
"""The values of a variable that has infinitely many."""

LINKS: Mapping[str, Callable[[Any], Any]] = {
    "logit": expit,
    "probit": Phi,
    "cloglog": lambda x: 1 - sympy.exp(-sympy.exp(x)),
    "log": sympy.exp,
    "identity": lambda x: x,
    "inverse": lambda x: 1 / x,
}
"""Each link's inverse."""


@dataclass(frozen=True, eq=False)
class Distribution:
    """One node's law given its parents, with expressions in their symbols and the parameters."""

    powers: Callable[[Sequence[Any]], Powers]
    """From the node's value, a component at a time, to its density."""
    arguments: Mapping[str, Any]
    """Expressions that determine the law, and that it determines."""
    mean: Sequence[Any]
    positive: Mapping[str, Any] = field(default_factory=dict)
    """What must be positive, under the words for it."""
    points: Sequence[tuple[int, ...]] = ()
    """The values that have a probability of their own, if they are finitely many."""
    kind: Kind | None = None
    """The other values, if there are any."""
    quantile: Callable[[Any, Mapping[str, Any]], list[Any]] | None = None
    """From uniform numbers (a row per component) and the arguments' values, to those others."""
    normal: bool = False
    variance: Sequence[Any] = ()
    """The variance, or a vector's covariances on and above the diagonal, row by row.

    This and `cdf` only save time: a scalar family without them has them from its quantiles.
    """
    cdf: Callable[[Any, Mapping[str, Any]], Any] | None = None
    """The inverse of `quantile`, for a scalar."""

    @property
    def standard_deviation(self) -> sympy.Expr:
        """The root of a scalar's variance. Where that is a positive square, it is the base."""
        for candidate in self.positive.values():
            if candidate**2 == self.variance[0]:
                return candidate
        return sympy.sqrt(self.variance[0])

    def is_exponential_in(self, parent: Any) -> bool:
        """Say whether a scalar's log density is A(parent) y + B(parent) + C(y) at its value y."""
        y = sympy.Dummy(positive=True)
        slope = sympy.Add(*(sympy.diff(e * sympy.log(base), y) for base, e in self.powers([y])))
        return not sympy.expand(slope.diff(y)).has(parent)

    @property
    def has_zero(self) -> bool:
        """Whether a scalar's 0 has a probability, or a density that is neither 0 nor infinite."""
        factors = [(S(base), S(power)) for base, power in self.powers([S.Zero]) if power != 0]
        return not any(base == 0 or (base * power).has(S.NaN, sympy.zoo) for base, power in factors)


def bernoulli(p: Any) -> Distribution:
    return binomial(S.One, p)


def binomial(n: Any, p: Any) -> Distribution:
    trials = _trials(n)
    return Distribution(
        lambda x: [
            (p, x[0]),
            (complement(p), n - x[0]),
            *[(sympy.binomial(n, x[0]), 1)] * (trials > 1),
        ],
        {"p": p},
        [n * p],
        {"the probability": p, "one minus the probability": complement(p)},
        [(k,) for k in range(trials + 1)],
    )


def categorical(p: Sequence[Any]) -> Distribution:
    return Distribution(
        lambda x: [(q, indicator(sympy.Eq(x[0], k))) for k, q in enumerate(p)],
        _ratios(p),
        [sum(k * q for k, q in enumerate(p))],
        _simplex(p),
        [(k,) for k in range(len(p))],
    )


def multinomial(n: Any, p: Sequence[Any]) -> Distribution:
    trials = _trials(n)
    if math.comb(trials + len(p) - 1, trials) > MAX_SUPPORT:
        raise LimitError(
            f"This multinomial has more than {MAX_SUPPORT:,} values, which is the limit."
        )
    draws = itertools.combinations_with_replacement(reversed(range(len(p))), trials)
    return Distribution(
        lambda x: [(factorial(n), 1), *zip(p, x, strict=True), *((factorial(k), -1) for k in x)],
        _ratios(p),
        [n * q for q in p],
        _simplex(p),
        [tuple(map(draw.count, range(len(p)))) for draw in draws],
    )


def poisson(rate: Any) -> Distribution:
    return Distribution(
        lambda x: [(rate, x[0]), (E, -rate), (gamma(x[0] + 1), -1)],
        {"rate": rate},
        [rate],
        {"the rate": rate},
        kind="count",
        quantile=lambda u, a: [_poisson_quantile(u[0], a["rate"])],
        variance=[rate],
    )


def _poisson_quantile(chance: Any, rate: Any) -> Any:
    """At an infinite rate there is none, though some versions of scipy give 0."""
    import numpy as np

    return np.where(np.isfinite(rate), _stats().poisson.ppf(chance, rate), np.nan)


def exponential(rate: Any) -> Distribution:
    return gamma_family(S.One, rate)


def gamma_family(shape: Any, rate: Any = None, mean: Any = None) -> Distribution:
    given = {"rate": rate} if mean is None else {"mean": mean}
    rate = shape / mean if rate is None else rate

    def scale(a: Mapping[str, Any]) -> Any:
        return a["mean"] / a["shape"] if "mean" in a else 1 / a["rate"]

    return Distribution(
        lambda x: [(rate, shape), (x[0], shape - 1), (E, -rate * x[0]), (gamma(shape), -1)],
        {"shape": shape, **given},
        [shape / rate],
        {"the shape": shape, **{f"the {name}": value for name, value in given.items()}},
        kind="positive",
        quantile=lambda u, a: [_stats().gamma.ppf(u[0], a["shape"]) * scale(a)],
        variance=[shape / rate**2],
        cdf=lambda x, a: _stats().gamma.cdf(x / scale(a), a["shape"]),
    )


def two_part(positive: Any, mean: Any, shape: Any) -> Distribution:
    switch, amount = bernoulli(positive), gamma_family(shape, mean=mean)

    def powers(x: Sequence[Any]) -> Powers:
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


def normal(mean: Any, var: Any = None, sd: Any = None) -> Distribution:
    spread = {"var": var} if sd is None else {"sd": sd}
    var = sd**2 if var is None else var
    return Distribution(
        lambda x: [(2 * pi, -S.Half), (var, -S.Half), (E, -((x[0] - mean) ** 2) / (2 * var))],
        {"mean": mean, **spread},
        [mean],
        {"the variance": var} if sd is None else {"the standard deviation": sd},
        kind="real",
        quantile=lambda u, a: [
            a["mean"] + _stats().norm.ppf(u[0]) * (a["sd"] if "sd" in a else a["var"] ** 0.5)
        ],
        normal=True,
        variance=[var],
    )


def multivariate_normal(mean: Sequence[Any], cov: Sequence[Sequence[Any]]) -> Distribution:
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

    def powers(x: Sequence[Any]) -> Powers:
        terms = (
            precision[i, j] * (x[i] - mean[i]) * (x[j] - mean[j]) / (1 + (i == j)) for i, j in pairs
        )
        return [(2 * pi, -size * S.Half), *((p, -S.Half) for p in pivots), (E, -sympy.Add(*terms))]

    def quantile(u: Any, a: Mapping[str, Any]) -> list[Any]:
        import numpy as np

        entries = [
            [a[f"cov[{min(i, j) + 1},{max(i, j) + 1}]"] + 0 * u[0] for j in range(size)]
            for i in range(size)
        ]
        roots = np.linalg.cholesky(np.moveaxis(np.array(entries), -1, 0))
        shifts = np.einsum("nij,jn->in", roots, _stats().norm.ppf(u))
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
        variance=[matrix[i, j] for i, j in pairs],
    )


@dataclass(frozen=True)
class Family:
    build: Callable[..., Distribution]
    usage: str
    positional: tuple[str, ...]
    forms: tuple[frozenset[str], ...]
    """The sets of arguments that it accepts."""
    links: Mapping[str, str] = field(default_factory=dict)
    """The usual link of each argument that may be a regression."""
    lists: Mapping[str, int] = field(default_factory=dict)
    """How deep each argument's lists go."""
    vector: bool = False


def _forms(*texts: str) -> tuple[frozenset[str], ...]:
    return tuple(frozenset(text.split()) for text in texts)


FAMILIES = {
    "Bernoulli": Family(bernoulli, "Bernoulli(p)", ("p",), _forms("p"), {"p": "logit"}),
    "Binomial": Family(binomial, "Binomial(n, p)", ("n", "p"), _forms("n p"), {"p": "logit"}),
    "Categorical": Family(
        categorical,
        "Categorical([p0, p1, 1-p0-p1]) or Categorical(~ T, levels=3)",
        ("p",),
        _forms("p"),
        {},
        {"p": 1},
    ),
    "Poisson": Family(poisson, "Poisson(rate)", ("rate",), _forms("rate"), {"rate": "log"}),
    "Exponential": Family(
        exponential, "Exponential(rate)", ("rate",), _forms("rate"), {"rate": "log"}
    ),
    "Gamma": Family(
        gamma_family,
        "Gamma(shape=k, rate=r) or Gamma(shape=k, mean=m)",
        (),
        _forms("shape rate", "shape mean"),
        dict.fromkeys(("mean", "rate", "shape"), "log"),
    ),
    "Normal": Family(
        normal,
        "Normal(mean, var=v) or Normal(mean, sd=s)",
        ("mean",),
        _forms("mean var", "mean sd"),
        {"mean": "identity", "var": "log", "sd": "log"},
    ),
    "TwoPart": Family(
        two_part,
        "TwoPart(positive=p, mean=m, shape=k)",
        (),
        _forms("positive mean shape"),
        {"positive": "logit", "mean": "log", "shape": "log"},
    ),
    "Multinomial": Family(
        multinomial,
        "Multinomial(n, [p1, p2, 1-p1-p2])",
        ("n", "p"),
        _forms("n p"),
        {},
        {"p": 1},
        True,
    ),
    "MultivariateNormal": Family(
        multivariate_normal,
        "MultivariateNormal([m1, m2], cov=[[v1, c], [c, v2]])",
        ("mean",),
        _forms("mean cov"),
        {},
        {"mean": 1, "cov": 2},
        True,
    ),
}


def _trials(n: Any) -> int:
    if not n.is_Integer or n < 1:
        raise InputError("The number of trials must be written as a whole number, 1 or more.")
    if n >= MAX_LEVELS:
        raise LimitError(f"The number of trials must be below {MAX_LEVELS}.")
    return int(n)


def _simplex(p: Sequence[Any]) -> dict[str, Any]:
    if len(p) < 2 or not _sums_to_one(p):
        raise InputError("Give two or more probabilities that sum to 1, as in [p0, p1, 1-p0-p1].")
    return {f"probability {k + 1} of the list": q for k, q in enumerate(p)}


def _sums_to_one(p: Sequence[Any]) -> bool:
    tops, bottoms = zip(*map(sympy.fraction, p), strict=True)
    if len(set(bottoms)) == 1 and sympy.Add(*tops) == bottoms[0]:  # A softmax, for one.
        return True
    return bool(
        sympy.expand(sympy.numer(sympy.together(sympy.Add(*p, -1).rewrite(sympy.exp)))) == 0
    )


def _ratios(p: Sequence[Any]) -> dict[str, Any]:
    """Return the ratios to the first probability if they are simpler, as a softmax's are."""
    ratios = {f"p[{k}]/p[0]": q / p[0] for k, q in enumerate(p) if k}
    if not any(ratio.has(sympy.Pow) for ratio in ratios.values()):
        return ratios
    return {f"p[{k}]": q for k, q in enumerate(p)}


def _stats() -> Any:
    from scipy import stats

    return stats


Definitions = tuple[Callable[..., Distribution], ...]


def definitions() -> Definitions:
    """Return what the families' names mean, for the key of a cache. A user may define one again."""
    return tuple(family.build for family in FAMILIES.values())
