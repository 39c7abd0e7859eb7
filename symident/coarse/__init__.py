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
"""

import lazy_loader

# The exact checks need no scipy, sympy or pandas, so each name in the stub loads on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
