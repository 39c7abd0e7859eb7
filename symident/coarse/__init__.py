"""Coarse categorical data: weak and strong coarsening at random (car), after Jaeger (2005).

What is recorded of a true state is a set that holds it. A set is a collection of states, or text
such as "w1|w2"; "*" is every state. Results name sets by tuples. A law is a mapping from states to
numbers, or a sequence in their order. An assumption is "none", "weak" or "strong".

Input
    Data({set: count}, states)        `states`, `observed`, `total`
    Coarsening(law, {state: {set: probability}})
    Family({state: expression}, {parameter: "[0, 1]"})      `law(values)`
    read_data(table)                  `Data` from a file or frame: sets, or missing cells
    load(source, data)                a `Problem`: `data`, `family`, `laws`, `coarsenings`,
                                      `published`, `to_toml()`; `example_names()` lists examples
    from_model(model, data)           a `Problem` from a categorical missingness model

One law and table, decided exactly
    c.weak_car(), c.strong_car(), c.fair_evidence()         a `Check`: `holds`, `violations`
    c.make_strong()                   a `Repair`: `repaired`, or the proof in `state`, `forced`
    c.law, c.table, c.entry(state, set), c.observed_law()
    distinctness(states or family, assumption)              `holds`, `reason`, `witness`

Likelihoods, each a `Value`: `exact` (a fraction or None), `log`, `error`, float(), str()
    face_value(data, law), observed_likelihood(data, c), saturated_likelihood(data)
    profile(data, law, assumption)
    factor(data, support)             a `Factor`: `value`, `table`, `multipliers`, `exact`

The saturated model
    compatibility(data, law, assumption)                    `holds`, `coarsening`, `scores`
    strong_maximum(data), weak_maximum(data, within)        a `Maximum`: `law`, `exact`, `unique`
    weak_maxima(data)                 a `Maximum` for each support that has one
    em(data, start), em_step(data, law)
    Polytope(data)                    `vertices()`, `vertex(ordering)`, `bounds(event)`, `in`

Parametric models
    fit(data, family)                 a `Fit`: the `Estimate`s `strong`, `weak`, `unrestricted`
                                      and `by_support`, and the likelihood-ratio `statistics`
    car_test(data, family, assumption)                      `statistic`, `p_value`

All of it
    analyse(problem or data)          an `Analysis`: `answer`, `verdict`, `to_dict()`, `plot()`

The paper's Figures 2 and 3 are `simplex_figure(data, laws)` and `surface_figure(data, family)` in
`symident.views.coarse_figures`.
"""

from typing import TYPE_CHECKING, Any

from symident.lazy import fetch

if TYPE_CHECKING:
    from symident.coarse.analysis import Analysis, analyse
    from symident.coarse.car import Check, Coarsening, Repair, Violation
    from symident.coarse.compatible import Compatibility, compatibility
    from symident.coarse.convert import from_model
    from symident.coarse.data import Data
    from symident.coarse.dempster import Polytope
    from symident.coarse.distinct import Distinctness, distinctness
    from symident.coarse.family import Family
    from symident.coarse.files import Problem, example_names
    from symident.coarse.frames import read_data
    from symident.coarse.likelihood import (
        Factor,
        em,
        em_step,
        face_value,
        factor,
        observed_likelihood,
        profile,
        saturated_likelihood,
    )
    from symident.coarse.loading import load
    from symident.coarse.maxima import Maximum, strong_maximum, weak_maxima, weak_maximum
    from symident.coarse.parametric import Estimate, Fit, fit
    from symident.coarse.ratio import CarTest, car_test
    from symident.coarse.values import Value

__all__ = [
    "Analysis", "CarTest", "Check", "Coarsening", "Compatibility", "Data", "Distinctness",
    "Estimate", "Factor", "Family", "Fit", "Maximum", "Polytope", "Problem", "Repair", "Value",
    "Violation", "analyse", "car_test", "compatibility", "distinctness", "em", "em_step",
    "example_names", "face_value", "factor", "fit", "from_model", "load", "observed_likelihood",
    "profile", "read_data", "saturated_likelihood", "strong_maximum", "weak_maxima", "weak_maximum",
]  # fmt: skip

_MODULES = {
    "analysis": "Analysis analyse",
    "car": "Check Coarsening Repair Violation",
    "compatible": "Compatibility compatibility",
    "convert": "from_model",
    "data": "Data",
    "dempster": "Polytope",
    "distinct": "Distinctness distinctness",
    "family": "Family",
    "files": "Problem example_names",
    "frames": "read_data",
    "likelihood": "Factor em em_step face_value factor observed_likelihood profile "
    "saturated_likelihood",
    "loading": "load",
    "maxima": "Maximum strong_maximum weak_maxima weak_maximum",
    "parametric": "Estimate Fit fit",
    "ratio": "CarTest car_test",
    "values": "Value",
}


def __getattr__(name: str) -> Any:
    # The exact checks need none of scipy, sympy and pandas, so each loads on first use.
    return fetch(__name__, _MODULES, name)


def __dir__() -> list[str]:
    return list(__all__)
