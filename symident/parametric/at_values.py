"""Test the rank at the model's `[values]`, and say what standard errors to expect there."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from symident.algebra.closed_forms import is_zero
from symident.densities.domain import Values
from symident.densities.joint import Joint
from symident.errors import InputError
from symident.formula.words import Writer
from symident.model.names import listing
from symident.parametric.problem import Problem
from symident.parametric.ranks import Ranks
from symident.results import Result, Verdict
from symident.verifier import densities


def read_point(joint: Joint) -> Values:
    """Return the values of the free parameters, having checked that they are a law of the model."""
    if not joint.spec.values:
        raise InputError('--at-values needs a [values] table in the model file, such as b = "1/2".')
    values = densities.read_parameters(joint, joint.spec.values, "[values]")
    for s, expr in joint.fixed.items():
        if not is_zero(values[s] - expr.xreplace(values)):
            raise InputError(f"The value of {s} under [values] contradicts the known equations.")
    values = {s: values[s] for s in joint.parameters}
    if broken := joint.domain.violated(values):
        raise InputError(f"At these [values], {broken} is not positive. Correct them.")
    return values


def stages(problem: Problem, values: Values, result: Result, sample_size: int) -> Iterator[Result]:
    joint = problem.joint
    # A step with a condition holds at almost every law, and perhaps not at this one.
    writer = Writer(problem.evidence.systems.ledger)
    reached = problem.evidence.blocks
    blocks = [
        b
        for b in problem.blocks
        if not any(map(writer.conditions, writer.ledger.with_support(reached.get(b, ()))))
    ]
    generic = Ranks.at(problem.truth, problem.rng).plus(blocks)
    ranks = Ranks.at(values, problem.rng, generic=False).plus(blocks)
    whole = problem.evidence.complete or ranks.is_full
    report: dict[str, Any] = {
        "rank": ranks.rank if whole else None,
        "generic_rank": result.rank,
        "generic_verdict": result.verdict,
    }
    result = replace(
        result,
        rank=report["rank"],
        at_values=report,
        scope=f"{result.scope}; the rank is at the given values",
    )
    if len(ranks.lower) < len(generic.lower):
        movable = [s.name for s in ranks.movable() if s not in generic.movable()]
        drop = (
            f"falls from {len(generic.lower)} to {ranks.rank}"
            if ranks.rank is not None
            else "could not be shown to hold"
        )
        part = "" if whole else " of the part of the observed law that was compiled"
        yield replace(
            result,
            verdict=Verdict.UNDECIDED,
            unique=None,
            formula=None,
            conditions=(),
            exceptional=(),
            counterexample=None,
            functional_form=None,
            notes=joint.spec.notes,
        ).noting(
            f"At these values the rank{part} {drop}, so the verdict for almost every law ({result.verdict}) does not "
            f"apply. To first order it cannot see some changes in {listing(movable) or 'the parameters'}."
        )
        return
    yield result
    if not ranks.is_full or joint.spec.using:
        return
    if joint.nuisance or len(problem.known) < len(problem.given):
        reason = (
            f"a family for {listing(joint.nuisance)}"
            if joint.nuisance
            else "all that is known to be parameters"
        )
        yield result.noting(f"Standard errors need {reason}.")
        return
    from symident.parametric.information import standard_errors

    unknown = [s for s in values if s not in problem.known]
    errors = standard_errors(joint, values, unknown, sample_size) if unknown else {}
    weak = [s.name for s in unknown if errors[s.name] > max(1, abs(values[s]))]
    result = replace(
        result,
        at_values=report | {"sample_size": sample_size, "standard_errors": errors, "weak": weak},
    )
    warning = f"Weakly identified: with {sample_size:,} units, expect standard errors above 1, and above the value itself, for {listing(weak)}."
    yield result.noting(warning) if weak else result
