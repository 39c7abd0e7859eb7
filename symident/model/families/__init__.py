"""The distribution families. Each is written once, and serves the symbolic and numeric sides."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import sympy
from sympy import Expr

from symident.model.families import continuous, discrete
from symident.model.families.continuous import normal
from symident.model.families.discrete import bernoulli, categorical, softmax
from symident.model.families.distribution import Distribution, Powers
from symident.model.functions import Phi, expit

__all__ = [
    "FAMILIES",
    "LINKS",
    "Definitions",
    "Distribution",
    "Family",
    "Powers",
    "bernoulli",
    "categorical",
    "definitions",
    "normal",
    "softmax",
]

LINKS: Mapping[str, Callable[[Expr], Expr]] = {
    "logit": expit,
    "probit": Phi,
    "cloglog": lambda x: 1 - sympy.exp(-sympy.exp(x)),
    "log": sympy.exp,
    "identity": lambda x: x,
    "inverse": lambda x: 1 / x,
}
"""Each link's inverse."""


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
        The arguments, between spaces, that a regression may leave out. Each is then a parameter.
    is_number : bool
        Whether its finitely many values are one number in a regression, and not a factor.
    cuts : str
        The list that takes the place of a regression's intercept. ``levels=`` gives its length, and
        `build` is handed the regression's predictor and its inverse `link`.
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
    cuts: str = ""


def _forms(*texts: str) -> tuple[frozenset[str], ...]:
    return tuple(frozenset(text.split()) for text in texts)


FAMILIES = {
    "Bernoulli": Family(bernoulli, "Bernoulli(p)", ("p",), _forms("p"), {"p": "logit"}),
    "Binomial": Family(
        discrete.binomial,
        "Binomial(n, p)",
        ("n", "p"),
        _forms("n p"),
        {"p": "logit"},
        is_number=True,
    ),
    "Categorical": Family(
        categorical,
        "Categorical([p0, p1, 1-p0-p1]) or Categorical(~ T, levels=3)",
        ("p",),
        _forms("p"),
        lists={"p": 1},
    ),
    "Ordinal": Family(
        discrete.ordinal,
        "Ordinal(~ X, levels=4) or Ordinal(b*X, cuts=[c1, c2, c3])",
        ("predictor",),
        _forms("predictor cuts"),
        {"predictor": "logit"},
        lists={"cuts": 1},
        cuts="cuts",
    ),
    "Poisson": Family(
        discrete.poisson, "Poisson(rate)", ("rate",), _forms("rate"), {"rate": "log"}
    ),
    "NegativeBinomial": Family(
        discrete.negative_binomial,
        "NegativeBinomial(mean=m, size=k)",
        ("mean",),
        _forms("mean size"),
        {"mean": "log", "size": "log"},
        dispersion="size",
    ),
    "Exponential": Family(
        continuous.exponential, "Exponential(rate)", ("rate",), _forms("rate"), {"rate": "log"}
    ),
    "Gamma": Family(
        continuous.gamma_family,
        "Gamma(shape=k, rate=r) or Gamma(shape=k, mean=m)",
        (),
        _forms("shape rate", "shape mean"),
        dict.fromkeys(("mean", "rate", "shape"), "log"),
        dispersion="shape",
    ),
    "Weibull": Family(
        continuous.weibull,
        "Weibull(shape=k, scale=s)",
        (),
        _forms("shape scale"),
        {"scale": "log", "shape": "log"},
        dispersion="shape",
    ),
    "LogNormal": Family(
        continuous.log_normal,
        "LogNormal(meanlog, var=v)",
        ("meanlog",),
        _forms("meanlog var"),
        {"meanlog": "identity", "var": "log"},
        dispersion="var",
    ),
    "Beta": Family(
        continuous.beta,
        "Beta(mean=m, precision=k)",
        (),
        _forms("mean precision"),
        {"mean": "logit", "precision": "log"},
        dispersion="precision",
    ),
    "StudentT": Family(
        continuous.student_t,
        "StudentT(mean, scale=s, df=k)",
        ("mean",),
        _forms("mean scale df"),
        {"mean": "identity", "scale": "log"},
        dispersion="scale df",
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
        continuous.two_part,
        "TwoPart(positive=p, mean=m, shape=k)",
        (),
        _forms("positive mean shape"),
        {"positive": "logit", "mean": "log", "shape": "log"},
        dispersion="shape",
    ),
    "Multinomial": Family(
        discrete.multinomial,
        "Multinomial(n, [p1, p2, 1-p1-p2])",
        ("n", "p"),
        _forms("n p"),
        lists={"p": 1},
        vector=True,
    ),
    "MultivariateNormal": Family(
        continuous.multivariate_normal,
        "MultivariateNormal([m1, m2], cov=[[v1, c], [c, v2]])",
        ("mean",),
        _forms("mean cov"),
        lists={"mean": 1, "cov": 2},
        vector=True,
    ),
}


Definitions = tuple[Callable[..., Distribution], ...]


def definitions() -> Definitions:
    """Return what the families' names mean, for the key of a cache. A user may define one again."""
    return tuple(family.build for family in FAMILIES.values())
