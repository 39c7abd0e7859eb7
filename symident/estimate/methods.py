"""The methods of `fit`: which ones a model justifies, and which is the default."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial

import numpy as np

from symident.errors import InputError, UnjustifiedError, did_you_mean
from symident.estimate import justification, precheck
from symident.estimate.calibration.moments import ByEquations
from symident.estimate.criss_cross.gee import Gee
from symident.estimate.criss_cross.pairwise import Pairwise
from symident.estimate.criss_cross.regression import Regression
from symident.estimate.derived import ROUTES, Derived
from symident.estimate.influence import Influence
from symident.estimate.likelihood import constraints, mle
from symident.estimate.means import MeanEquations
from symident.estimate.precheck import Precheck, result
from symident.estimate.shifts import Shifted
from symident.estimate.weighted import Weighted
from symident.estimate.weights import weighting_known
from symident.law.base import totals_in
from symident.law.quadrature.expectations import cells, region_of
from symident.law.quadrature.joint import numeric, obstacle
from symident.model.constructs import Construct, in_words, used
from symident.model.names import listing
from symident.model.queries import Query
from symident.model.query_reader import read_knowledge
from symident.model.spec import Spec
from symident.results import Verdict

WEIGHTED: Mapping[str, Callable[[Spec, Sequence[Query]], Weighted]] = {
    "pairwise": Pairwise,
    "gee": Gee,
    "optimal-gee": partial(Gee, method="optimal-gee"),
    "eif": Influence,
    "means": MeanEquations,
}

_HARMLESS = Construct.RESTRICTION | Construct.INEQUALITY | Construct.OUTLINE
"""What a weighted estimator may leave unused. It is right for every law of the larger DAG."""
_UNDERSTOOD = {
    "pairwise": _HARMLESS | Construct.FREE_PARAMETER | Construct.SAMPLES,
    "eif": _HARMLESS | Construct.FREE_PARAMETER,
    "means": ~Construct.SAMPLES,
}


def named(method: str) -> str:
    """Return a method's name as `fit` spells it."""
    name = str(method).strip().lower().replace("_", "-")
    name = "multiple-imputation" if name == "mi" else name
    choices = dict.fromkeys([*mle.METHODS, *WEIGHTED, *ROUTES])
    if name not in choices:
        hint = did_you_mean(name, choices) or f" There are {listing(choices, 20)}."
        raise InputError(f"There is no method {method}.{hint}")
    return name


def is_weighted(
    spec: Spec, method: str, queries: Sequence[Query], seconds: float = math.inf
) -> bool:
    """Say whether `weighted` runs a method, and no likelihood. `seconds` is for each check.

    Where dropping units can bias the law, it may still leave a query as it is.
    """
    if method != "complete-case":
        return method not in mle.METHODS
    if not justification.selected(spec) and not no_likelihood(spec, method):
        return False
    return _reason(spec, method, queries, seconds) is None


def weighted(
    spec: Spec, method: str, queries: Sequence[Query], seconds: float = math.inf
) -> Weighted:
    """Return an estimator, or raise `UnjustifiedError` with the reason. It is kept for reuse."""
    return _weighted(spec, method, tuple(queries), seconds)


@lru_cache(maxsize=64)
def _weighted(spec: Spec, method: str, queries: tuple[Query, ...], seconds: float) -> Weighted:
    if method in ROUTES:
        return Derived(spec, queries, method, seconds)
    if method == "means" and read_knowledge(spec).outlines:
        return Derived(spec, queries, method, seconds, [Shifted])
    understood = _UNDERSTOOD.get(method, _HARMLESS)
    if justification.are_surely_seen(spec):
        understood |= Construct.ZERO
    for query in queries:
        if beyond := used(spec, query) & ~understood:
            raise UnjustifiedError(f"its derivation does not allow for {in_words(beyond)}")
    with np.errstate(all="ignore"):
        return WEIGHTED[method](spec, queries)


def no_likelihood(spec: Spec, method: str = "mle") -> str | None:
    """Say why a method has no likelihood to maximise in a model, or return None if it has one."""
    is_comparison = mle.leaves_out_mechanism(spec, method)
    if is_comparison and (reason := justification.inseparable(spec)):
        return reason
    if method == "multiple-imputation" and spec.samples:
        return "it fills in one sample that sees every variable"
    if reason := obstacle(spec, is_comparison):
        return reason
    if not spec.has_statements:
        return None
    told = justification.without_mechanism(spec) if is_comparison else spec
    return constraints.obstacle(numeric(spec, is_comparison), told)


def refusal(
    spec: Spec, method: str, queries: Sequence[Query], seconds: float = math.inf
) -> str | None:
    """Say why a method cannot estimate these queries, or return None if it can."""
    if is_weighted(spec, method, queries, seconds):
        return _reason(spec, method, queries, seconds)
    lacking = no_likelihood(spec, method)
    if lacking and method == "complete-case":
        reason = _reason(spec, method, queries, seconds)
        return f"{reason}, and there is no likelihood for a comparison: {lacking}"
    return lacking


def _reason(spec: Spec, method: str, queries: Sequence[Query], seconds: float) -> str | None:
    try:
        weighted(spec, method, queries, seconds)
    except UnjustifiedError as error:
        return str(error)
    return None


def default(spec: Spec, queries: Sequence[Query], seconds: float) -> str | None:
    """Return one method for all the queries: `valid`, unless it would leave some out."""
    method = valid(spec, queries)
    if method and not _falls_short(spec, method, queries, seconds):
        return method
    return next((m for m in ROUTES if not _reason(spec, m, queries, seconds)), method)


def _falls_short(spec: Spec, method: str, queries: Sequence[Query], seconds: float) -> bool:
    """Say whether a method needs a law that it does not fit, as of X in E[Y | X=1]."""
    if method in mle.METHODS:
        model = numeric(spec, mle.leaves_out_mechanism(spec, method))
        try:
            for total in totals_in(e for q in queries for _, e in cells(spec, q) or ()):
                region_of(model, total)
        except InputError:
            return True
        return False
    if method == "means" and spec.distributions:  # It uses none, and a verdict may rest on them.
        certificates = (precheck.derivation(spec, query, seconds).certificate for query in queries)
        if any(each and isinstance(each.argument, ByEquations) for each in certificates):
            return True
    if method == "means" and weighting_known.laws(spec):
        return not all(precheck.result(spec, query, seconds).settled for query in queries)
    estimator = weighted(spec, method, queries, seconds)
    if isinstance(estimator, Regression) and not estimator.uses_model and spec.parameters:
        return any(query.keyword == "parameters" for query in queries)
    for label in estimator.numbers:
        if question := estimator.unproved(label):
            verdicts = Precheck(question, seconds)
            if verdicts.objection(verdicts.read(label)):
                return True
    return False


def for_margins(spec: Spec, method: str, queries: Sequence[Query], seconds: float) -> str | None:
    """Return a method that weights to the whole law, if this one gives it as one regression."""
    if method != "gee" or not any(query.law for query in queries):
        return None
    estimator = weighted(spec, method, queries, seconds)
    if isinstance(estimator, Regression) and estimator.has_law:
        return None
    return next((m for m in ROUTES if not _reason(spec, m, queries, seconds)), None)


def why_none(spec: Spec, queries: Sequence[Query], seconds: float) -> str:
    """Say why `default` finds no method."""
    weights, moments = (_reason(spec, method, queries, seconds) for method in ("ipw", "gmm"))
    lines = [f"There is no likelihood: {no_likelihood(spec)}.", f"Weights fail: {weights}."]
    if moments != weights:
        lines.append(f"So do moment equations: {moments}.")
    if any(result(spec, query, seconds).verdict == Verdict.UNDECIDED for query in queries):
        lines.insert(0, "It is not known to be identified.")
    return " ".join([*lines, "Declare any levels or families that are known."])


def valid(spec: Spec, queries: Sequence[Query]) -> str | None:
    """Return the likelihood if there is one, else the first method that the graph justifies."""
    has_likelihood = no_likelihood(spec) is None
    # Restrictions that make a mechanism ignorable need not be fitted, unless it is asked about.
    is_asked = any(name not in spec.variables for query in queries for name in query.nodes)
    if has_likelihood and (is_asked or not spec.indicators or not constraints.binding(spec)):
        return "mle"
    if justification.ignorable(spec) and no_likelihood(spec, "ignorable") is None:
        return "ignorable"
    if has_likelihood:
        return "mle"
    keywords = {query.keyword for query in queries if query.keyword}
    order: tuple[str, ...] = ("pairwise", "eif", "gee", "means")
    if "parameters" in keywords and spec.parameters:
        order = ("gee",)
    elif keywords:
        order = ("eif", "gee")
    return next((method for method in order if refusal(spec, method, queries) is None), None)


def comparison(spec: Spec, method: str) -> str | None:
    """Say why a method is only a comparison in this model, or return None if it is valid."""
    if method == "oracle":
        return "this uses the values that the model hides, as only a simulation can."
    if method == "complete-case" and (biased := justification.selected(spec)):
        return f"dropping incomplete units can bias the law of {listing(biased)}, and what uses it."
    if method == "ignorable" and not justification.ignorable(spec):
        if justification.is_at_random(spec):
            return "this leaves out the mechanism, which shares parameters with the variables."
        return "this assumes missing at random, which the model does not, so it may be biased."
    return None
