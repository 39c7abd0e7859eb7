"""The distribution families. Each is written once, and serves the symbolic and numeric sides.

A density is a list of (base, exponent) pairs, so that it and its logarithm come from one formula.
"""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from types import ModuleType
from typing import Literal

import numpy as np
import sympy
from numpy.typing import NDArray
from sympy import E, Expr, S, factorial, gamma, pi
from sympy.polys.matrices import DomainMatrix

from symident.errors import InputError, LimitError
from symident.model.functions import Phi, complement, expit, indicator
from symident.model.levels import MAX_LEVELS

MAX_DIMENSION = 30
MAX_SUPPORT = 2_000
MAX_COVARIANCE_DIGITS = 30
MAX_SYMBOLIC_COVARIANCE = 10
"""The most distinct parameters in a covariance matrix that is not diagonal."""

Floats = NDArray[np.float64]
Arguments = Mapping[str, Floats]
"""The value of each argument, in each row."""
Powers = list[tuple[Expr, Expr]]
Kind = Literal["real", "positive", "count"]
"""The values of a variable that has infinitely many."""

LINKS: Mapping[str, Callable[[Expr], Expr]] = {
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
    """One node's law given its parents, with expressions in their symbols and the parameters.

    All that the package knows of a family is here. No other code knows its name, or the names of
    its arguments.

    Attributes
    ----------
    powers : callable
        From the node's value, a list of components, to its density as (base, exponent) pairs.
    arguments : mapping of str to sympy.Expr
        Expressions that determine the law, and that it determines.
    mean : sequence of sympy.Expr
        The mean of each component.
    positive : mapping of str to sympy.Expr
        What must be positive, under the words for it.
    points : sequence of tuple of int
        The values that have a probability of their own, if they are finitely many. A finite
        scalar's are 0, 1, 2 and so on. A scalar that also has a `kind` may have the one point 0.
    kind : {"real", "positive", "count"}, optional
        The other values, if there are any.
    quantile : callable, optional
        From uniform numbers (a row for each component) and the arguments' values, to those others.
    normal : bool
        Whether it is the normal law with this `mean` and `variance`.
    variance : sequence of sympy.Expr
        The variance, or a vector's covariances on and above the diagonal, row by row. A scalar
        that is not normal may leave it out: it then comes from the quantiles, more slowly.
    cdf : callable, optional
        The inverse of `quantile`, for a scalar. It only saves time.
    lattice : callable, optional
        For a count: from the arguments' values and a level of accuracy, to the first of the values
        that hold its mass, their span, and a step at which they stand for the rest. It only saves
        time.
    name : str
        The family's name as the model writes it, for prose. It is filled in when a model is read.
    build : callable, optional
        What that name meant then, since a user may define it again. It is filled in too.
    """

    powers: Callable[[Sequence[Expr]], Powers]
    arguments: Mapping[str, Expr]
    mean: Sequence[Expr]
    positive: Mapping[str, Expr] = field(default_factory=dict)
    points: Sequence[tuple[int, ...]] = ()
    kind: Kind | None = None
    quantile: Callable[[Floats, Arguments], list[Floats]] | None = None
    normal: bool = False
    variance: Sequence[Expr] = ()
    cdf: Callable[[Floats, Arguments], Floats] | None = None
    lattice: Callable[[Arguments, int], tuple[Floats, Floats, Floats]] | None = None
    name: str = ""
    build: Callable[..., "Distribution"] | None = None

    def mass(self, value: int | Expr) -> Expr:
        """Return the probability of one value of a scalar."""
        return sympy.Mul(*itertools.starmap(sympy.Pow, self.powers([S(value)])))

    @cached_property
    def chance(self) -> Expr | None:
        """The probability of 1 if the only other value is 0; or of not being 0, if it is mixed."""
        if self.points and self.kind:
            return complement(self.mass(0))
        if self.kind or sorted(self.points) != [(0,), (1,)]:
            return None
        rest = self.mass(0)
        return complement(rest) if isinstance(rest, expit | Phi) else self.mass(1)

    @property
    def logits(self) -> list[Expr] | None:
        """In a logistic law of a finite scalar, the log odds of each level against the first."""
        if self.kind or len(self.points[0]) > 1:
            return None
        if isinstance(self.chance, expit):
            return [self.chance.args[0]]
        odds = [self.mass(k) / self.mass(0) for k in range(1, len(self.points))]
        return [x.exp for x in odds] if all(isinstance(x, sympy.exp) for x in odds) else None

    @property
    def standard_deviation(self) -> Expr:
        """The root of a scalar's variance. Where that is a positive square, it is the base."""
        for candidate in self.positive.values():
            if candidate**2 == self.variance[0]:
                return candidate
        return sympy.sqrt(self.variance[0])

    def is_exponential_in(self, parent: Expr) -> bool:
        """Say whether a scalar's log density is A(parent) y + B(parent) + C(y) at its value y."""
        y = sympy.Dummy(positive=True)
        slope = sympy.Add(*(sympy.diff(e * sympy.log(base), y) for base, e in self.powers([y])))
        return not sympy.expand(slope.diff(y)).has(parent)

    @property
    def has_zero(self) -> bool:
        """Whether a scalar's 0 has a probability, or a density that is neither 0 nor infinite."""
        factors = [(S(base), S(power)) for base, power in self.powers([S.Zero]) if power != 0]
        return not any(base == 0 or (base * power).has(S.NaN, sympy.zoo) for base, power in factors)


def bernoulli(p: Expr) -> Distribution:
    return binomial(S.One, p)


def binomial(n: Expr, p: Expr) -> Distribution:
    trials = _trials(n)

    def powers(x: Sequence[Expr]) -> Powers:
        one_order = [(p, x[0]), (complement(p), n - x[0])]
        return one_order if trials == 1 else [*one_order, (sympy.binomial(n, x[0]), 1)]

    return Distribution(
        powers,
        {"p": p},
        [n * p],
        {"the probability": p, "one minus the probability": complement(p)},
        [(k,) for k in range(trials + 1)],
    )


def categorical(p: Sequence[Expr]) -> Distribution:
    return Distribution(
        lambda x: [(q, indicator(sympy.Eq(x[0], k))) for k, q in enumerate(p)],
        _ratios(p),
        [sum(k * q for k, q in enumerate(p))],
        _simplex(p),
        [(k,) for k in range(len(p))],
    )


def softmax(predictors: Sequence[Expr]) -> list[Expr]:
    """Return the probabilities whose log odds against the first are these."""
    weights = [S.One, *map(sympy.exp, predictors)]
    total = sympy.Add(*weights)
    return [weight / total for weight in weights]


def multinomial(n: Expr, p: Sequence[Expr]) -> Distribution:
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


def poisson(rate: Expr) -> Distribution:
    return Distribution(
        lambda x: [(rate, x[0]), (E, -rate), (gamma(x[0] + 1), -1)],
        {"rate": rate},
        [rate],
        {"the rate": rate},
        kind="count",
        quantile=lambda u, a: [_poisson_quantile(u[0], a["rate"])],
        variance=[rate],
        lattice=_poisson_lattice,
    )


def _poisson_lattice(arguments: Arguments, level: int) -> tuple[Floats, Floats, Floats]:
    """With a large rate the law is so smooth that evenly spaced values stand for the rest."""
    rate = np.nan_to_num(arguments["rate"]).clip(0, 1e15)
    reach = (6 + 2 * level) * np.sqrt(rate)
    low = np.floor(np.maximum(rate - reach, 0))
    span = rate + reach + 6 + 3 * level - low
    return low, span, np.maximum(np.minimum(span // (40 * 2**level), np.sqrt(rate) // 2), 1)


def _poisson_quantile(chance: Floats, rate: Floats) -> Floats:
    """At an infinite rate there is none, though some versions of scipy give 0."""
    return np.where(np.isfinite(rate), _stats().poisson.ppf(chance, rate), np.nan)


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
        quantile=lambda u, a: [_stats().gamma.ppf(u[0], a["shape"]) * scale(a)],
        variance=[shape / rate**2],
        cdf=lambda x, a: _stats().gamma.cdf(x / scale(a), a["shape"]),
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
            a["mean"] + _stats().norm.ppf(u[0]) * (a["sd"] if "sd" in a else a["var"] ** 0.5)
        ],
        normal=True,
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
        terms = (
            precision[i, j] * (x[i] - mean[i]) * (x[j] - mean[j]) / (1 + (i == j)) for i, j in pairs
        )
        return [(2 * pi, -size * S.Half), *((p, -S.Half) for p in pivots), (E, -sympy.Add(*terms))]

    def quantile(u: Floats, a: Arguments) -> list[Floats]:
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
    """How a family is written in a model.

    Attributes
    ----------
    build : callable
        From the arguments, by name, to a `Distribution`.
    usage : str
        An example, for messages.
    positional : tuple of str
        The arguments that need no name, in order.
    forms : tuple of frozenset of str
        The sets of arguments that it accepts.
    links : mapping of str to str
        The usual link of each argument that may be a regression. The first is the main one.
    lists : mapping of str to int
        How deep each argument's lists go. A regression in place of a list, with ``levels=``, is a
        multinomial logit.
    vector : bool
        Whether its values are vectors.
    dispersion : str
        The argument that a regression may leave out, and that then is a parameter of its own.
    is_number : bool
        Whether its finitely many values are one number in a regression, and not a factor.
    """

    build: Callable[..., Distribution]
    usage: str
    positional: tuple[str, ...]
    forms: tuple[frozenset[str], ...]
    links: Mapping[str, str] = field(default_factory=dict)
    lists: Mapping[str, int] = field(default_factory=dict)
    vector: bool = False
    dispersion: str = ""
    is_number: bool = False


def _forms(*texts: str) -> tuple[frozenset[str], ...]:
    return tuple(frozenset(text.split()) for text in texts)


FAMILIES = {
    "Bernoulli": Family(bernoulli, "Bernoulli(p)", ("p",), _forms("p"), {"p": "logit"}),
    "Binomial": Family(
        binomial, "Binomial(n, p)", ("n", "p"), _forms("n p"), {"p": "logit"}, is_number=True
    ),
    "Categorical": Family(
        categorical,
        "Categorical([p0, p1, 1-p0-p1]) or Categorical(~ T, levels=3)",
        ("p",),
        _forms("p"),
        lists={"p": 1},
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
        dispersion="shape",
    ),
    "Normal": Family(
        normal,
        "Normal(mean, var=v) or Normal(mean, sd=s)",
        ("mean",),
        _forms("mean var", "mean sd"),
        {"mean": "identity", "var": "log", "sd": "log"},
        dispersion="var",
    ),
    "TwoPart": Family(
        two_part,
        "TwoPart(positive=p, mean=m, shape=k)",
        (),
        _forms("positive mean shape"),
        {"positive": "logit", "mean": "log", "shape": "log"},
        dispersion="shape",
    ),
    "Multinomial": Family(
        multinomial,
        "Multinomial(n, [p1, p2, 1-p1-p2])",
        ("n", "p"),
        _forms("n p"),
        lists={"p": 1},
        vector=True,
    ),
    "MultivariateNormal": Family(
        multivariate_normal,
        "MultivariateNormal([m1, m2], cov=[[v1, c], [c, v2]])",
        ("mean",),
        _forms("mean cov"),
        lists={"mean": 1, "cov": 2},
        vector=True,
    ),
}


def _trials(n: Expr) -> int:
    if not n.is_Integer or n < 1:
        raise InputError("The number of trials must be written as a whole number, 1 or more.")
    if n >= MAX_LEVELS:
        raise LimitError(f"The number of trials must be below {MAX_LEVELS}.")
    return int(n)


def _simplex(p: Sequence[Expr]) -> dict[str, Expr]:
    if len(p) < 2 or not _sums_to_one(p):
        raise InputError("Give two or more probabilities that sum to 1, as in [p0, p1, 1-p0-p1].")
    return {f"probability {k + 1} of the list": q for k, q in enumerate(p)}


def _sums_to_one(p: Sequence[Expr]) -> bool:
    tops, bottoms = zip(*map(sympy.fraction, p), strict=True)
    if len(set(bottoms)) == 1 and sympy.Add(*tops) == bottoms[0]:  # A softmax, for one.
        return True
    return bool(
        sympy.expand(sympy.numer(sympy.together(sympy.Add(*p, -1).rewrite(sympy.exp)))) == 0
    )


def _ratios(p: Sequence[Expr]) -> dict[str, Expr]:
    """Return the ratios to the first probability if they are simpler, as a softmax's are."""
    ratios = {f"p[{k}]/p[0]": q / p[0] for k, q in enumerate(p) if k}
    if not any(ratio.has(sympy.Pow) for ratio in ratios.values()):
        return ratios
    return {f"p[{k}]": q for k, q in enumerate(p)}


def _stats() -> ModuleType:
    return import_module("scipy.stats")


Definitions = tuple[Callable[..., Distribution], ...]


def definitions() -> Definitions:
    """Return what the families' names mean, for the key of a cache. A user may define one again."""
    return tuple(family.build for family in FAMILIES.values())
