"""Recheck a saved result: its counterexample, or the steps of its formula."""

from dataclasses import replace

import numpy as np

from symident import budget
from symident.algebra.network import Network
from symident.algebra.rings import Residues
from symident.errors import InputError, UnsettledError
from symident.formula import steps
from symident.formula.ledger import Ledger, Need
from symident.formula.steps import Algebraic, Conditional, Product, Step
from symident.formula.trial import Trial
from symident.formula.words import Writer
from symident.model.document import from_document
from symident.model.queries import Query, read_knowledge, read_query
from symident.model.spec import Spec
from symident.model.tables import Layout
from symident.results import Counterexample, Result, Verdict
from symident.verifier import laws, pairs
from symident.verifier.laws import WrongError

_TRIALS = 2


def check_result(result: Result) -> str:
    """Return what a result's evidence proves. Raise `WrongError` or `UnsettledError` otherwise."""
    spec = from_document(result.model)
    if not isinstance(result.using, str | None):
        raise InputError("The result is damaged: its `using` is not text.")
    spec = replace(spec, using=result.using or "")
    query = read_query(spec, result.query)
    positive = result.verdict in (Verdict.IDENTIFIED, Verdict.GENERIC)
    if result.counterexample is not None:
        message = (_check_densities if spec.is_parametric else _check_pair)(
            spec, query, result.counterexample
        )
        if result.verdict == Verdict.IDENTIFIED:
            raise WrongError(f"the result says identified, but {message}")
        if not positive:
            return message
    if not positive:
        raise UnsettledError(f"this {result.verdict} result holds no pair or formula to recheck.")
    if result.verdict == Verdict.IDENTIFIED or spec.is_parametric:
        raise UnsettledError(
            "this rests on a theorem, or on equations that only `check` can solve again."
        )
    return _check_formula(spec, query, result)


def _check_densities(spec: Spec, query: Query, pair: Counterexample) -> str:
    from symident.verifier import densities

    found = densities.compare(spec, pair.first, spec, pair.second, query)
    if not found:
        raise WrongError(f"{query.text} is the same under the two laws, so they refute nothing.")
    for label, saved in pair.values.items():
        if not laws.same(saved, found.get(label, ["none"])):
            raise WrongError(f"the two values of {label} are listed wrongly.", label)
    return pairs.conclusion(spec, query, next(iter(found)), *next(iter(found.values())))


def _check_pair(spec: Spec, query: Query, pair: Counterexample) -> str:
    layout = Layout(spec)
    entries = pair.second
    if pair.exact is not True:
        if pair.algebraic is None:
            raise UnsettledError("the second law is given by intervals alone, with no exact form.")
        entries = laws.read_algebraic(pair.algebraic)
        for key in [*entries, *pair.second]:
            if key not in entries or not laws.same(
                pair.second.get(key), laws.written(entries[key])
            ):
                raise WrongError(f"the interval for {key} is not that of its exact value.", key)
    first = laws.read_law(layout, pair.first, "first")
    second = laws.read_law(layout, entries, "second")
    pairs.require_same_evidence(first, second, read_knowledge(spec))
    differing = pairs.differences(first, second, query)
    if not differing:
        raise WrongError(f"{query.text} is the same under the two laws, so they refute nothing.")
    observed = pairs.observed_law(first) if pair.observed else {}
    for cell, saved in pair.observed.items():
        if saved != observed.get(cell):
            raise WrongError(f"the observed cell {cell} is listed wrongly.", cell)
    for label, saved in pair.values.items():
        cells = read_query(spec, label, allow_latents=True).cells
        computed = [pairs.value_of(law, expr) for _, expr in cells for law in (first, second)]
        listed = saved if isinstance(saved, list | tuple) else []
        if len(listed) != len(computed) or not all(map(laws.same, listed, computed)):
            raise WrongError(f"the two values of {label} are listed wrongly.", label)
    label, expr = next(iter(differing.items()))
    return pairs.refutation(first, second, query, label, expr)


def _check_formula(spec: Spec, query: Query, result: Result) -> str:
    formula = [steps.from_document(step) for step in result.steps]
    if any(isinstance(step, Algebraic) for step in formula):
        raise UnsettledError(
            "part of this formula was found by an algebraic search, which only `check` can repeat."
        )
    if read_knowledge(spec).equations:
        raise UnsettledError("a formula under known equations can be rechecked only by `check`.")
    layout = Layout(spec.with_stand_ins())
    rng = np.random.default_rng()
    for _ in range(_TRIALS):
        ledger = Ledger(layout.spec)
        ring = Residues.random(rng)
        trial = Trial(ledger, Network(layout.tables, ring, ring.draw(rng, layout.size)))
        for number, step in enumerate(budget.track("Running the formula", formula), 1):
            if not _well_formed(layout, ledger, step) or ledger.support(step) is None:
                raise WrongError(f"step {number} uses something that is neither seen nor found.")
            if isinstance(step, steps.Response | steps.Mixture):
                axes = {name.removesuffix("*") for name in ledger.hidden(step) + step.shadows}
                if not axes.isdisjoint(spec.undeclared):
                    raise WrongError(f"step {number} needs levels that the model does not declare.")
            if not isinstance(step, Product | Algebraic):
                if not trial.holds(step, rng):
                    raise WrongError(f"step {number} gives a wrong value on a random law.")
                if not isinstance(step, Conditional) and trial.deficit(step):
                    raise WrongError(f"the equations of step {number} have no unique solution.")
            ledger.add(step)
        wanted = [Need(query.law)] if query.law else query.parts
        if any(ledger.covering(part) is None for part in wanted):
            raise WrongError(f"the steps do not lead to {query.text}.")
    if Writer(ledger).text(formula, query.text) != (result.formula, result.conditions):
        raise UnsettledError(
            "the steps are right, but the formula or conditions are not their wording."
        )
    checked = f"on {_TRIALS} random laws, in exact modular arithmetic"
    if spec.undeclared:
        checked += ", with two levels standing in for each undeclared state space"
    return (
        f"the formula's steps use only the observed law and give the true {query.text} {checked}. "
        "The rank was not rechecked."
    )


def _well_formed(layout: Layout, ledger: Ledger, step: Step) -> bool:
    spec = layout.spec
    allowed = {
        "targets": spec.variables,
        "given": spec.variables,
        "nodes": spec.variables + spec.indicators,
        "shadows": spec.variables + (layout.observed if isinstance(step, steps.Response) else ()),
    }
    groups = {k: (v,) if isinstance(v, str) else v for k, v in vars(step).items()}
    distinct = [n for k, v in groups.items() if k != "weights" for n in v]
    if isinstance(step, steps.Response | steps.Mixture) and step.indicator in spec.indicators:
        distinct += [p for p in ledger.parents[step.indicator] if p in spec.variables]
    return (
        all(set(names) <= set(allowed.get(key, spec.indicators)) for key, names in groups.items())
        and len(set(distinct)) == len(distinct)
        and groups.get("targets") != ()
    )
